import re
import shutil
import subprocess

import pytest

from mregtest.project.since import changed_lines
from support import REPOSITORY


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
@pytest.mark.parametrize("name", ["nightly.yml", "pull-request.yml", "release.yml"])
def test_actionlint_accepts(name):
    workflow = REPOSITORY / "examples/workflows" / name
    done = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_pull_request_workflow_takes_only_the_pull_requests_lines(project, tmp_path):
    workflow = (REPOSITORY / "examples/workflows/pull-request.yml").read_text()
    since = re.search(r'--since "(.+?)"', workflow)[1]
    depth = re.search(r"fetch-depth: (\d+)", workflow)[1]
    project.write({"ours.py": "1\n", "theirs.py": "1\n"}).commit()
    project.git("switch", "-qc", "feature")
    project.write({"ours.py": "2\n"}).commit()
    project.git("switch", "-q", "-")
    project.write({"theirs.py": "2\n"}).commit()
    project.git("merge", "--no-ff", "--no-edit", "feature")
    clone = tmp_path / "runner"
    project.git("clone", "--depth", depth, project.root.as_uri(), clone)
    changed = changed_lines(clone, since, [clone / "ours.py", clone / "theirs.py"])
    assert list(changed) == [clone / "ours.py"]
