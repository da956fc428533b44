"""Finds the project's Python, and starts the command again in it if mregtest runs in another.

The whole command moves, so records, cache keys and parsing all describe the project's interpreter.
"""

import json
import logging
import os
import shlex
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import NamedTuple, NoReturn

from mregtest._errors import UsageError
from mregtest.interpreter import lending
from mregtest.interpreter.library_files import STANDARD_LIBRARY

logger = logging.getLogger(__name__)

# It must run on any Python 3, so that an old one gets a clear error.
_DESCRIBE = """\
import importlib.util, json, sys, sysconfig
print(json.dumps([sys.executable, sys.prefix, "%d.%d" % sys.version_info[:2],
    sysconfig.get_config_var("EXT_SUFFIX"), bool(importlib.util.find_spec("mregtest"))]))
"""
_MAIN = "from mregtest.cli.main import main; main()"


class _Interpreter(NamedTuple):
    executable: str
    prefix: str
    version: str
    extension_suffix: str  # Compiled packages can be lent only where this is the same.
    has_mregtest: bool


def enter_project_python(named: str | None, root: Path) -> None:
    """Return if this is the project's Python. Otherwise run the command there, and never return."""
    wanted = named or _default_environment(root)
    if lending.FOLDERS or wanted is None or _is_this_environment(wanted):
        return
    python = _described(wanted)
    if _is_this_environment(python.prefix):
        return
    logger.info("the project's Python is %s", python.executable)
    if python.extension_suffix in EXTENSION_SUFFIXES:
        folders = _own_folders()
        # In the controller, mregtest's versions of its dependencies come before the project's.
        _run_in(python, ["-c", f"{lending.prelude(folders)}sys.path[:0] = {folders!a}; {_MAIN}"])
    if python.has_mregtest:
        _run_in(python, ["-m", "mregtest"])
    own = "{}.{}".format(*sys.version_info)
    raise UsageError(
        f"the project's Python, {python.executable}, is another version or build "
        f"({python.version}) than mregtest's ({own}). Install mregtest with "
        f"`{shlex.quote(python.executable)} -m pip install`, or as a tool for that version; it "
        f"needs 3.11 or newer. To use mregtest's own Python, add "
        f"--python {shlex.quote(sys.executable)}."
    )


def _default_environment(root: Path) -> str | None:
    """Return the folder of the active virtual environment, or else of the project's."""
    folders = filter(None, (os.environ.get("VIRTUAL_ENV"), str(root / ".venv")))
    return next((folder for folder in folders if Path(folder, "pyvenv.cfg").is_file()), None)


def _is_this_environment(folder: str) -> bool:
    return os.path.realpath(folder) == os.path.realpath(sys.prefix)


def _described(wanted: str) -> _Interpreter:
    """Ask an interpreter, or that of an environment's folder, what it is."""
    programs = Path(wanted, "Scripts" if os.name == "nt" else "bin")
    found = shutil.which("python", path=programs) or shutil.which(wanted)
    advice = "Give --python the path of the Python in which the project's tests pass."
    if found is None:
        raise UsageError(f"there is no Python at {wanted}. {advice}")
    try:
        command = [found, "-IB", "-c", _DESCRIBE]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        return _Interpreter(*json.loads(done.stdout.splitlines()[-1]))
    except (OSError, subprocess.CalledProcessError, ValueError, IndexError) as error:
        raise UsageError(f"{found} does not run as Python 3. {advice}") from error


def _own_folders() -> list[str]:
    """Return the folders from which this interpreter imports installed packages."""
    of_the_user = {os.getcwd(), *os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    return [
        entry
        for entry in sys.path[0 if sys.flags.safe_path else 1 :]
        if os.path.isdir(entry) and entry not in of_the_user
        if entry.endswith("-packages") or not (entry + os.sep).startswith(STANDARD_LIBRARY)
    ]


def _run_in(python: _Interpreter, start: list[str]) -> NoReturn:
    """Replace this process, with the environment's programs first on the PATH, as if active."""
    programs, path = os.path.dirname(python.executable), os.environ.get("PATH", os.defpath)
    variables = dict(os.environ)
    if not path.startswith(programs + os.pathsep):
        variables["PATH"] = programs + os.pathsep + path
    command = [python.executable, "-P", *start, *sys.argv[1:]]
    if sys.platform == "win32":  # It cannot replace a process.
        sys.exit(subprocess.call(command, env=variables))
    os.execve(python.executable, command, variables)
