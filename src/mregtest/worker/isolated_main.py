"""The start of a Python child with -I, -E or -S, whose command line `joining_command` wrote."""

import os
import runpy
import sys
from importlib.machinery import SourceFileLoader
from typing import Any

from mregtest.worker.child import join_world


def join_and_run(borrowed_folders: int) -> None:
    """Join the world and run the job in `sys.argv` as Python itself would.

    The last `borrowed_folders` entries of `sys.path` were added only so that mregtest imports.
    """
    _, kind, target, *arguments = sys.argv
    sys.argv[:] = [kind, *arguments]
    join_world(isolated_path=sys.path[:-borrowed_folders])
    main = vars(sys.modules["__main__"])
    if kind == "-c":
        exec(compile(target, "<string>", "exec"), main)
    elif kind == "-m":
        _set_first_path_entry(os.getcwd())
        _run_module(target)
    else:
        sys.argv[0] = target
        _run_script(os.path.abspath(target), main)


def _set_first_path_entry(folder: str) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = folder


def _run_module(name: str, *, alter_argv: bool = True) -> None:
    runpy._run_module_as_main(name, alter_argv)  # type: ignore[attr-defined]


def _run_script(path: str, main: dict[str, Any]) -> None:
    from pkgutil import get_importer

    if get_importer(path) is None:
        _set_first_path_entry(os.path.dirname(os.path.realpath(path)))
        main.update(__file__=path, __loader__=SourceFileLoader("__main__", path))
        exec(main["__loader__"].get_code("__main__"), main)
    else:  # A folder or an archive.
        sys.path[: int(not sys.flags.safe_path)] = [path]
        _run_module("__main__", alter_argv=False)
