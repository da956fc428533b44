"""The `dir-order` axis: the order in which a directory's entries are listed."""

import os
from collections.abc import Iterable
from os import fsencode
from typing import Any

from mregtest.interpreter.patching import Function, after_import, assign, wrap
from mregtest.worlds.axis_context import AxisContext, reverses
from mregtest.worlds.axis_definition import AxisDefinition
from mregtest.worlds.native import Field
from mregtest.worlds.world import Draw, World


class ScandirIterator:
    """What the patched `os.scandir` returns: an iterator over entries that were read beforehand."""

    def __init__(self, entries: Iterable[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> "ScandirIterator":
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> "ScandirIterator":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def _install(context: AxisContext, draw: Draw | None) -> None:
    if draw is None:
        return

    def wrap_listdir(original: Function) -> Function:
        def listdir(path: Any = None) -> list[Any]:
            return _ordered(original(path), context.consult("dir-order"), fsencode)

        return listdir

    def wrap_scandir(original: Function) -> Function:
        def scandir(path: Any = None) -> ScandirIterator:
            with original(path) as found:
                entries = list(found)
            return ScandirIterator(_ordered(entries, context.consult("dir-order"), _entry_name))

        return scandir

    wrap(os, "listdir", wrap_listdir)
    wrap(os, "scandir", wrap_scandir)
    after_import("glob", _patch_glob)


def _ordered(entries: list[Any], draw: Draw | None, name_of: Function) -> list[Any]:
    """Return the entries sorted, reversed or shuffled, as the draw has it."""
    if draw is None:
        return entries
    if draw.plain or reverses(draw):
        return sorted(entries, key=name_of, reverse=not draw.plain)
    return sorted(entries, key=lambda entry: draw.bytes(name_of(entry)))


def _entry_name(entry: Any) -> bytes:
    return fsencode(entry.name)


def _patch_glob(glob: Any) -> None:
    # In Python 3.13, pathlib globs through a reference taken when `glob` was imported.
    globber = getattr(glob, "_StringGlobber", None)
    if globber is not None and globber.scandir.__module__ == os.name:
        assign(globber, "scandir", staticmethod(os.scandir))


def _native(draw: Draw, world: World) -> dict[Field, int]:
    order = 0 if draw.plain else 1 if reverses(draw) else 2
    return {Field.ORDER: order, Field.ORDER_KEY: draw.number("native")}


AXIS = AxisDefinition(name="dir-order", install=_install, native=_native)
