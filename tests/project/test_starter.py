"""What `init` writes."""

import pytest

PACKAGE = {
    "shop/__init__.py": "def order(items):\n    return sorted(items)\n",
    "pyproject.toml": "[project]\nname = 'shop'\n",
}


def test_the_suite_that_pytest_runs_stays_on(project):
    project.write(PACKAGE).write(
        {
            "pytest.ini": "[pytest]\ntestpaths = checks\npython_files = *_check.py\n",
            "checks/shop_check.py": "def test_open(): pass",
            "manual/slow_check.py": "def test_by_hand(): assert False",
        }
    )
    project.run("init", expect=0)
    assert set(project.run("replay", "--runs", 1, expect=0).scenarios) == {"first", "test_open"}
    assert "already has" in project.run("init", expect=2).output


@pytest.mark.thorough
def test_a_project_without_tests_can_be_audited(project):
    project.write(PACKAGE).run("init", expect=0)
    result = project.run("audit", "--runs", 1, "--fail-under", 0, expect=0)
    assert set(result.scenarios) == {"first"}
