"""The `dir-order` axis: the order in which a directory's entries are listed."""

import os
from collections.abc import Iterable
from os import fsencode
from typing import Any

from mregtest.model.world import Draw
from mregtest.runtime.axes.context import AxisContext, reverses
from mregtest.runtime.patching import Function, after_import, wrap


class Listing:
    """What `os.scandir` returns, over entries that were read beforehand."""

    def __init__(self, entries: Iterable[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> "Listing":
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> "Listing":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def install(context: AxisContext) -> None:
    def ordered_names(original: Function) -> Function:
        def listdir(path: Any = None) -> list[Any]:
            return _arranged(original(path), context.consult("dir-order"), fsencode)

        return listdir

    def ordered_entries(original: Function) -> Function:
        def scandir(path: Any = None) -> Listing:
            with original(path) as found:
                entries = list(found)
            draw = context.consult("dir-order")
            return Listing(_arranged(entries, draw, lambda entry: fsencode(entry.name)))

        return scandir

    wrap(os, "listdir", ordered_names)
    wrap(os, "scandir", ordered_entries)
    after_import("glob", _rebind_globber)


def _arranged(entries: list[Any], draw: Draw | None, name: Function) -> list[Any]:
    if draw is None:
        return entries
    if draw.plain or reverses(draw):
        return sorted(entries, key=name, reverse=not draw.plain)
    return sorted(entries, key=lambda entry: draw.bytes(name(entry)))


def _rebind_globber(glob: Any) -> None:
    # In Python 3.13, pathlib globs through a reference taken when `glob` was imported.
    globber: Any = getattr(glob, "_StringGlobber", None)
    if getattr(getattr(globber, "scandir", None), "__module__", None) == os.name:
        globber.scandir = staticmethod(os.scandir)
