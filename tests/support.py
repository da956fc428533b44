"""Running the real command in a throwaway project."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
MREGTEST = [sys.executable, "-m", "mregtest"]
MOST_SECONDS = 300 if sys.platform == "linux" else 1200  # For one command.

# For the tests that choose none themselves.
ISOLATION = ["--isolation", name] if (name := os.environ.get("MREGTEST_ISOLATION")) else []
USUAL_ISOLATION = name or ("fork" if sys.platform == "linux" else "spawn")

_RUNS_SCENARIOS = {"mutate", "replay", "record", "explain", "conform", "audit", "gate"}
_WRITES_A_REPORT = {*_RUNS_SCENARIOS, "merge"}


def not_on_windows(reason):
    return pytest.mark.skipif(sys.platform == "win32", reason=reason)


@dataclass
class Result:
    code: int
    output: str
    report: dict | None

    @property
    def scenario(self):
        (only,) = self.report["scenarios"]
        return only

    @property
    def scenarios(self):
        return {entry["name"].rpartition(":")[2]: entry for entry in self.report["scenarios"]}

    @property
    def mutants(self):
        return self.report["mutants"]

    @property
    def workers(self):
        """How many workers a command with `-vv` started."""
        return len(re.findall(r"started in .* with fork point", self.output))

    @property
    def verdicts(self):
        """Verdicts by the function that holds the mutant, for functions that hold one each."""
        found = {mutant["function"]: mutant["verdict"] for mutant in self.mutants}
        assert len(found) == len(self.mutants), [mutant["diff"] for mutant in self.mutants]
        return found


def environment(**extra):
    """Test-only pytest plugins are installed here; a project loads one by asking for it."""
    inherited = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    inherited.pop("VIRTUAL_ENV", None)
    if os.name == "nt":  # Python writes to a pipe in the system's code page there.
        inherited["PYTHONIOENCODING"] = "utf-8"
    return {**inherited, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200", **extra}


@dataclass
class Project:
    root: Path

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).lstrip("\n").encode()
            path.write_bytes(content)
        return self

    def copy(self, folder):
        """Fill the project from a folder of this repository, such as `examples/link`."""
        leftovers = shutil.ignore_patterns(".mregtest", "__pycache__")
        shutil.copytree(REPOSITORY / folder, self.root, dirs_exist_ok=True, ignore=leftovers)
        return self

    def edit(self, name, old, new):
        path = self.root / name
        text = path.read_text(encoding="utf-8")
        assert old in text
        path.write_text(text.replace(old, new), encoding="utf-8")

    def git(self, *arguments):
        if not shutil.which("git"):
            pytest.skip("it needs git")
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, *arguments]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True)

    def patch(self, diff, *, reverse=False):
        """Apply a diff. Windows has no `patch`, so there a library reads it."""
        if sys.platform == "win32":
            import patch_ng

            parsed = patch_ng.fromstring(diff.encode())
            assert (parsed.revert if reverse else parsed.apply)(root=self.root), diff
        else:
            command = ["patch", "-sp1", "--binary", "--fuzz=0", *["--reverse"] * reverse]
            subprocess.run(command, cwd=self.root, input=diff.encode(), check=True)

    def commit(self):
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-qm", "change")

    def run(self, command, *arguments, expect=None, env=None):
        report = self.root.parent / "report.json"
        report.unlink(missing_ok=True)
        verb, arguments = (arguments[:1], arguments[1:]) if command == "gate" else ((), arguments)
        wanted = command in _WRITES_A_REPORT and "--json" not in arguments
        if command in _RUNS_SCENARIOS:
            arguments = (*ISOLATION, *arguments)
        done = subprocess.run(
            [
                *MREGTEST,
                command,
                *verb,
                *(["--json", report] if wanted else []),
                *map(str, arguments),
            ],
            cwd=self.root,
            env=environment(**(env or {})),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=MOST_SECONDS,
        )
        assert "fault in mregtest" not in done.stdout, done.stdout
        assert expect is None or done.returncode == expect, done.stdout
        parsed = json.loads(report.read_bytes()) if report.exists() else None
        return Result(done.returncode, done.stdout, parsed)


def files_of(root):
    """The content of each file of a project, apart from mregtest's own folder."""
    files = (path for path in root.rglob("*") if path.is_file() and ".mregtest" not in path.parts)
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def tree_of(root):
    """Each path under a folder with its mode and times, and with the content of a file or link."""

    def state(path):
        status = path.lstat()
        if path.is_symlink():
            return os.readlink(path)
        times = status.st_mtime_ns, status.st_ctime_ns
        return status.st_mode, times, path.is_file() and path.read_bytes()

    paths = (path for path in root.rglob("*") if ".mregtest" not in path.parts)
    return {path.relative_to(root).as_posix(): state(path) for path in paths}
