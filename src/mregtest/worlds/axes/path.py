"""The `path` axis: temporary directories, the names made in them, and the home directory."""

import os
import random
import site
import sys
from typing import Any

from mregtest.interpreter import real
from mregtest.interpreter.patching import after_import, assign, replace
from mregtest.worlds.axis_context import AxisContext, ByteStream
from mregtest.worlds.axis_definition import AxisDefinition, AxisHooks, Launch, Variables
from mregtest.worlds.world import Draw

NAME_LENGTH = 8
_LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789"


def name_from(data: bytes) -> str:
    """Return a file name with one letter or digit for each byte."""
    return "".join(_LETTERS[byte % len(_LETTERS)] for byte in data)


def _variables(draw: Draw | None, launch: Launch) -> Variables:
    if draw is None:
        return {}
    homes = ("HOME", "USERPROFILE") if sys.platform == "win32" else ("HOME",)
    return {
        **{name: None for name in os.environ if name.startswith("XDG_")},
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), os.path.join(launch.scratch, "tmp")),
        **dict.fromkeys(homes, os.path.join(launch.scratch, "home")),
        # Packages from `pip install --user` must still be found under the real home directory.
        "PYTHONUSERBASE": site.getuserbase(),
    }


class TemporaryNames(AxisHooks):
    """The iterator from which `tempfile` takes the names that it tries."""

    def __init__(self, context: AxisContext, draw: Draw | None) -> None:
        self._context = context
        self._is_pinned = "path" in context.world.pinned
        self._stream = ByteStream(context)
        self._streams: dict[tuple[str, str], ByteStream] = {}
        after_import("tempfile", self._patch_tempfile)

    def begin(self) -> None:
        """Choose this call's names. A later call of the same scenario gets new ones.

        With the same names, a cache that goes by path would give that call stale files.
        """
        key = self._context.lineage, self._context.call
        if self._is_pinned or key not in self._streams:
            self._streams[key] = ByteStream(self._context)
        self._stream = self._streams[key]

    def forked(self, *, by_user: bool) -> None:
        if by_user:
            self.begin()

    def __iter__(self) -> "TemporaryNames":
        return self

    def __next__(self) -> str:
        draw = self._context.consult("path")
        if draw is None:
            return name_from(real.urandom(NAME_LENGTH))
        return name_from(self._stream.take(draw, NAME_LENGTH))

    def _patch_tempfile(self, tempfile: Any) -> None:
        replace(tempfile, "_get_candidate_names", lambda: self)
        # Its other names, for test files and semaphores, are never seen and must not collide.
        assign(tempfile, "_Random", lambda: random.Random(real.urandom(16)))


AXIS = AxisDefinition(name="path", variables=_variables, install=TemporaryNames, needs_python=False)
