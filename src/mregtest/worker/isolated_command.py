"""Brings a Python child that is started with -I, -E or -S into the world.

Such a child does not load mregtest's `sitecustomize`. Its command line is rewritten to join the
world first, and then to run what it was given.
"""

import os
import re
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

# Options that take a value end a cluster such as -ISc, and the value may follow without a space.
_OPTION = re.compile(r"-(?P<flags>[bBdEIOPqRsSuvx]*)(?:(?P<valued>[cmWX])(?P<value>.*))?", re.S)
_MAIN_MODULE = "mregtest.worker.isolated_main"
_NEEDED = ("mregtest", "blake3", "pluggy", "time_machine")


def joining_command(command: Any, path: str | None) -> Any:
    """Return a command that joins the world and then does what `command` does.

    A command that is not this interpreter with one of those flags is returned as it is. `path` is
    the PATH on which its program is looked up.
    """
    if not isinstance(command, list | tuple) or not command:
        return command
    program, *arguments = map(os.fsdecode, command)
    if not (parts := _split_command_line(arguments)) or not _is_this_python(program, path):
        return command
    options, job = parts
    specs = filter(None, map(find_spec, _NEEDED))
    folders = {
        os.path.dirname(folder)
        for spec in specs
        for folder in spec.submodule_search_locations or ()
    }
    start = (
        f"__import__('sys').path.extend({sorted(folders)!a}); "
        f"__import__({_MAIN_MODULE!r}, fromlist=['']).join_and_run({len(folders)})"
    )
    return [program, *options, "-c", start, *job]


def _is_this_python(program: str, path: str | None) -> bool:
    import shutil

    found = program if os.path.dirname(program) else shutil.which(program, path=path)
    return found is not None and os.path.realpath(found) == os.path.realpath(sys.executable)


def _split_command_line(arguments: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """Return the interpreter's options and its job, or None if it has no -I, -E or -S.

    The job is a list of "-c", "-m" or "script", then the code, module or file, then its arguments.
    """
    options, flags, rest, kind = [], "", list(arguments), "script"
    while kind == "script" and rest and rest[0].startswith("-"):
        match = _OPTION.fullmatch(rest.pop(0))
        if match is None or match[0] == "-":
            return None
        flags += match["flags"]
        if match["flags"]:
            options.append(f"-{match['flags']}")
        rest[:0] = filter(None, [match["value"]])
        if match["valued"] in ("c", "m"):
            kind = f"-{match['valued']}"
        elif match["valued"] and rest:
            options += [f"-{match['valued']}", rest.pop(0)]
    return (options, [kind, *rest]) if rest and not set("IES").isdisjoint(flags) else None
