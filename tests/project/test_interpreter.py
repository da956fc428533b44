"""mregtest runs a project in an environment that does not have it."""

import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from support import not_on_windows

OPTIONS = ("--runs", 2, "--operators", "drop-sort")
FILES = {
    "pyproject.toml": "",
    "app.py": """
        import click

        def names(items):
            return click.JOINER.join(sorted(items))
        """,
    "test_app.py": """
        import importlib.util, subprocess, sys

        def test_in_a_child():
            code = "import app; print(app.names('ba'))"
            assert subprocess.check_output([sys.executable, "-c", code], text=True) == "a+b\\n"

        def test_nothing_else_is_lent():
            assert importlib.util.find_spec("libcst") is None

        import app
        """,
}


def with_environment(project, name):
    """The environment has its own click, which mregtest could not work with, and no pytest."""
    folder = project.write(FILES).root / name
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (packages / "click.py").write_text("JOINER = '+'")
    return folder


def test_the_environment_of_the_project_is_used_with_nothing_installed(project):
    with_environment(project, ".venv")
    result = project.run("mutate", *OPTIONS, "--full-baseline", expect=0)
    assert result.verdicts == {"names": "flagged"}
    assert {entry["verdict"] for entry in result.report["scenarios"]} == {"stable"}


def test_a_printed_command_keeps_the_python_that_was_named(project):
    with_environment(project, "other")
    project.write({"s.py": "import click, time\ndef run(): return click.JOINER, time.time()"})
    entry = project.run("replay", "s.py:run", "--runs", 2, "--python", "other", expect=1).scenario
    assert entry["causes"] == ["clock"]
    assert project.run(*shlex.split(entry["reproduce"])[1:]).scenario["causes"] == ["clock"]


def test_an_error_of_collection_is_shown(project):
    project.write(FILES).edit("app.py", "import click", "import not_installed")
    result = project.run("mutate", *OPTIONS, expect=3)
    assert "No module named 'not_installed'" in result.output and "--python" in result.output


@not_on_windows("the other Python is a shell script")
def test_another_version_or_no_python_is_a_clear_error(project):
    answer = '["/opt/py/bin/python", "/opt/py", "3.9", ".cpython-39.so", false]'
    project.write({"old": f"#!/bin/sh\necho '{answer}'", "notes.txt": ""})
    (project.root / "old").chmod(0o755)
    result = project.run("replay", "--python", "old", expect=2)
    assert "(3.9)" in result.output and "/opt/py/bin/python -m pip install" in result.output
    assert "there is no Python at" in project.run("replay", "--python", "notes.txt").output
