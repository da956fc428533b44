import pytest

from support import Project


@pytest.fixture
def project(tmp_path):
    """An empty project folder in which the real `mregtest` command can be run."""
    root = tmp_path / "project"
    root.mkdir()
    return Project(root)
