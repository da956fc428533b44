"""A correct project cannot tell that it runs in a copy."""

import json
import os
import subprocess
import sys
import sysconfig

from support import Project, not_on_windows, tree_of

FINDER = """
import sys
from importlib.util import spec_from_file_location

class Proxy:
    def __init__(self, loader):
        self.loader = loader

    def __getattr__(self, name):
        return getattr(self.loader, name)

class Finder:
    def find_spec(name, path=None, target=None):
        if name == "by_finder":
            spec = spec_from_file_location(name, {init!r})
            spec.loader = Proxy(spec.loader)
            return spec

sys.meta_path.append(Finder)
"""

TESTS = """
    import os, subprocess, sys
    from pathlib import Path
    import pytest
    import by_finder, by_link, by_path

    ROOT = Path(__file__).parent

    def git(*words):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
        return subprocess.check_output(["git", *identity, *words], text=True)

    @pytest.mark.parametrize("package", [by_finder, by_link, by_path], ids=lambda it: it.__name__)
    def test_installed(package):
        assert Path(package.__file__).resolve().is_relative_to(Path.cwd())
        code = f"import {package.__name__} as it; print(it.order([2, 1]), it.__file__)"
        printed = subprocess.check_output([sys.executable, "-c", code], cwd="/", text=True)
        assert printed == f"[1, 2] {package.__file__}\\n"

    def test_files():
        assert (ROOT / "build/made.txt").read_text() == "made"
        assert (ROOT / "relative").read_text() == (ROOT / "absolute").read_text() == "far"
        assert (ROOT / "../sibling/file").read_text() == "near"
        assert (ROOT / "inner").resolve() == ROOT / "build/made.txt"
        assert (ROOT / "data/huge").stat().st_size == 5 << 30
        assert os.environ["DATA"] == str(ROOT / "data")
        assert subprocess.check_output([".venv/bin/python", "-c", "print(1)"]) == b"1\\n"

    def test_git():
        assert git("status", "--porcelain") == ""
        git("diff-index", "--quiet", "HEAD")
        assert git("-C", "../module", "log", "--format=%s") == "change\\n"
        (ROOT / "data/cache").write_text("new")
        git("add", "-f", "data/cache")
        git("commit", "-qm", "by the test")
        git("reset", "-q", "--hard", "HEAD~")
    """


@not_on_windows("it makes symbolic links")
def test_the_copy_is_invisible(project, tmp_path_factory):
    far = Project(tmp_path_factory.mktemp("far")).write({"file": "far"})
    far.commit()
    repository, root = project.root, project.root / "app"
    order = "def order(items):\n    return sorted(items)\n"
    project.write(
        {
            ".gitignore": ".venv/\n.mregtest/\nbuild/\nhuge\n",
            "sibling/file": "near",
            "app/pyproject.toml": "[tool.mregtest]\npackages = ['a', 'b', 'c']",
            "app/build/made.txt": "made",
            "app/data/small": "",
            "app/a/by_finder/__init__.py": order,
            "app/b/by_link/__init__.py": order,
            "app/c/by_path/__init__.py": order,
            "app/test_app.py": TESTS,
        }
    )
    with (root / "data" / "huge").open("wb") as file:
        file.truncate(5 << 30)
    (root / "absolute").symlink_to(far.root / "file")
    (root / "relative").symlink_to(os.path.relpath(far.root / "file", root))
    (root / "inner").symlink_to(root / "build" / "made.txt")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    (site,) = root.glob(".venv/lib/*/site-packages")
    (site / "finder.py").write_text(FINDER.format(init=str(root / "a/by_finder/__init__.py")))
    (site / "by_link").symlink_to(root / "b" / "by_link")
    lines = [root / "c", sysconfig.get_path("purelib"), "import finder"]
    (site / "editable.pth").write_text("\n".join(map(str, lines)))
    project.git("init", "-q")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", far.root, "module")
    project.commit()

    def state():
        paths = (path for path in repository.rglob("*") if ".mregtest" not in path.parts)
        return {path: path.lstat().st_ctime_ns for path in paths if path != root}

    before, variables = state(), {"DATA": str(root / "data"), "PYTHONDONTWRITEBYTECODE": "1"}
    result = Project(root).run(
        "mutate", "--runs=1", "--json", far.root / "report.json", env=variables, expect=0
    )
    assert "Score 100%: 3 of 3" in result.output
    assert "Failed" not in (report := (far.root / "report.json").read_text())
    assert '"trust": "none"' not in report and "/copy/" not in report
    assert state() == before


def test_a_result_names_the_users_own_paths(project):
    project.write({"s.py": "import os\ndef run():\n    return [__file__, os.getcwd()]"})
    before = tree_of(project.root)
    project.run("record", "s.py:run", "--runs", 2, "--pin", "path", expect=0)
    (record,) = project.root.glob("replays/*.trace")
    paths = [str(project.root / "s.py"), str(project.root)]
    assert json.dumps(paths, separators=(",", ":")) in record.read_text()
    assert tree_of(project.root)["s.py"] == before["s.py"]
