import shutil
import subprocess

import pytest

from support import REPOSITORY


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
@pytest.mark.parametrize("name", ["nightly.yml", "pull-request.yml"])
def test_actionlint_accepts(name):
    workflow = REPOSITORY / "examples/workflows" / name
    done = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
