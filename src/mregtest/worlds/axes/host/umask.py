"""The umask of a world, which decides the permissions of each new file."""

import os
import stat
from typing import Any

from mregtest.interpreter import audit_hook
from mregtest.interpreter.patching import Function, wrap
from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.world import Draw

_UMASKS = (0o022, 0o077, 0o002, 0o027)


def umask_of(draw: Draw) -> int:
    return draw.part("umask").pick(_UMASKS)


def intercept_new_files(context: AxisContext) -> None:
    """Make the creation of each file and folder consult the axis for its umask."""

    def before_creating(arguments: tuple[Any, ...]) -> None:
        if draw := context.consult("host"):
            os.umask(umask_of(draw))

    def on_open(arguments: tuple[Any, ...]) -> None:
        if arguments[2] & os.O_CREAT:
            before_creating(arguments)

    audit_hook.listen("open", on_open)
    audit_hook.listen("os.mkdir", before_creating)


def intercept_permissions(context: AxisContext, own: Draw) -> None:
    """Make each reading of the permissions that the world's umask gave consult the axis."""

    def wrap_stat(usual: Function) -> Function:
        def read(*arguments: Any, **options: Any) -> Any:
            found = usual(*arguments, **options)
            permissions = stat.S_IMODE(found.st_mode)
            asked = 0o777 if permissions & stat.S_IXUSR else 0o666
            draw = context.consult("host") if permissions == asked & ~umask_of(own) else None
            if draw is None:
                return found
            items, named = found.__reduce__()[1]
            mode = stat.S_IFMT(found.st_mode) | asked & ~umask_of(draw)
            return os.stat_result((mode, *items[1:]), named)

        return read

    for name in ("stat", "lstat", "fstat"):
        wrap(os, name, wrap_stat)
