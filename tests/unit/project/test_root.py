import pytest

from mregtest.project.pyproject import find_root


@pytest.mark.parametrize("name", ["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"])
def test_each_config_file_of_pytest_marks_a_root(project, name):
    project.write({"pyproject.toml": "", f"sub/{name}": "", "sub/tests/test_it.py": ""})
    assert find_root(project.root / "sub/tests") == (project.root / "sub").resolve()
