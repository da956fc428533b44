"""Reaches a Python that is started with -I, -E or -S, and so loads no `sitecustomize` of ours.

Its command line is rewritten to join the world first, and then to run what it was given.
"""

import os
import re
import runpy
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from typing import Any

# Options that take a value end a cluster such as -ISc, and the value may follow without a space.
_OPTION = re.compile(r"-(?P<flags>[bBdEIOPqRsSuvx]*)(?:(?P<valued>[cmWX])(?P<value>.*))?", re.S)
_NEEDED = ("mregtest", "blake3", "pluggy", "time_machine")


def joining_command(command: Any, path: str | None) -> Any:
    """The same command if it needs no help, or if it is not this interpreter's."""
    if not isinstance(command, list | tuple) or not command:
        return command
    program, *arguments = map(os.fsdecode, command)
    if not (parts := _split(arguments)) or not _is_this_python(program, path):
        return command
    options, job = parts
    specs = filter(None, map(find_spec, _NEEDED))
    folders = {
        os.path.dirname(it) for spec in specs for it in spec.submodule_search_locations or ()
    }
    start = (
        f"__import__('sys').path.extend({sorted(folders)!a}); "
        f"__import__({__name__!r}, fromlist=['']).join_and_run({len(folders)})"
    )
    return [program, *options, "-c", start, *job]


def _is_this_python(program: str, path: str | None) -> bool:
    import shutil

    found = program if os.path.dirname(program) else shutil.which(program, path=path)
    return found is not None and os.path.realpath(found) == os.path.realpath(sys.executable)


def _split(arguments: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """The interpreter's options, and its job as a kind, a target and that target's arguments."""
    options, flags, rest, kind = [], "", list(arguments), "script"
    while kind == "script" and rest and rest[0].startswith("-"):
        match = _OPTION.fullmatch(rest.pop(0))
        if match is None or match[0] == "-":
            return None
        flags += match["flags"]
        options += [f"-{match['flags']}"] * bool(match["flags"])
        rest[:0] = filter(None, [match["value"]])
        if match["valued"] in ("c", "m"):
            kind = f"-{match['valued']}"
        elif match["valued"] and rest:
            options += [f"-{match['valued']}", rest.pop(0)]
    return (options, [kind, *rest]) if rest and not set("IES").isdisjoint(flags) else None


def join_and_run(borrowed_folders: int) -> None:
    from mregtest.runtime.child import join_world

    _, kind, target, *arguments = sys.argv
    sys.argv[:] = [kind, *arguments]
    join_world(isolated_path=sys.path[:-borrowed_folders])
    main = vars(sys.modules["__main__"])
    if kind == "-c":
        exec(compile(target, "<string>", "exec"), main)
    elif kind == "-m":
        _lead_path_with(os.getcwd())
        _run_module(target)
    else:
        sys.argv[0] = target
        _run_script(os.path.abspath(target), main)


def _lead_path_with(folder: str) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = folder


def _run_module(name: str, *, alter_argv: bool = True) -> None:
    runpy._run_module_as_main(name, alter_argv)  # type: ignore[attr-defined]


def _run_script(path: str, main: dict[str, Any]) -> None:
    from pkgutil import get_importer

    if get_importer(path) is None:
        _lead_path_with(os.path.dirname(os.path.realpath(path)))
        main.update(__file__=path, __loader__=SourceFileLoader("__main__", path))
        exec(main["__loader__"].get_code("__main__"), main)
    else:  # A folder or an archive.
        sys.path[: int(not sys.flags.safe_path)] = [path]
        _run_module("__main__", alter_argv=False)
