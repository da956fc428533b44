"""The pages of the manual, and a reader who follows one.

A listing whose first line is a comment with a file's name is written to that file. In a `console`
listing, each `$` line is run. It must exit with 0, or as its comment says, and print the lines that
follow it, where `...` stands for any lines.
"""

import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import MOST_SECONDS, MREGTEST, REPOSITORY, environment

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
PROGRAMS = {"mregtest": MREGTEST, "pytest": [sys.executable, "-m", "pytest", "-p", "mregtest"]}
LISTING = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
OFF_LINUX = re.compile(r"^(  not varied|warning: (This system|Address randomisation)).*\n", re.M)


@dataclass
class Page:
    path: Path

    @property
    def text(self):
        return self.path.read_text(encoding="utf-8")

    @property
    def listings(self):
        return LISTING.findall(self.text)

    @property
    def prose(self):
        return LISTING.sub("", self.text)

    def follow(self, project):
        """Do as the page says, and return the number of commands that were run."""
        count = 0
        for language, body in self.listings:
            if named := re.match(r"# (\S+\.(?:py|toml))\n", body):
                project.write({named[1]: body})
            elif language == "console":
                for step in re.split(r"^\$ ", body, flags=re.M)[1:]:
                    command, *shown = step.splitlines()
                    _check(command, shown, project.root)
                    count += 1
        return count


def _check(command, shown, folder):
    program, *words = shlex.split(command, comments=True)
    words = [sys.executable if word == "python" else word for word in words]
    done = subprocess.run(
        [*PROGRAMS[program], *words],
        cwd=folder,
        env=environment(NO_COLOR="1"),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=MOST_SECONDS,
    )
    printed = done.stdout.replace(shlex.quote(sys.executable), "python")
    if sys.platform != "linux":
        printed = OFF_LINUX.sub("", printed)
    account = f"$ {command}\n{printed}{done.stderr}"
    code = re.search(r"# exits with (\d+)$", command)
    assert done.returncode == (int(code[1]) if code else 0), account
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else re.escape(line) + r" *\n" for line in shown
    )
    assert re.fullmatch(pattern, printed), account


@pytest.fixture
def read():
    return lambda name: Page(REPOSITORY / name)


@pytest.fixture(params=PAGES, ids=lambda path: path.name)
def page(request):
    return Page(request.param)
