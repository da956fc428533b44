"""The `path` axis: temporary directories, the names made in them, and the home directory."""

import os
import random
import site
import sys
from typing import Any

from mregtest.model.world import Draw
from mregtest.runtime import real
from mregtest.runtime.axes.context import AxisContext, Stream
from mregtest.runtime.patching import after_import, replace

NAME_LENGTH = 8
_LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789"


def spelled(data: bytes) -> str:
    return "".join(_LETTERS[byte % len(_LETTERS)] for byte in data)


def variables(draw: Draw | None, scratch: str) -> dict[str, str | None]:
    if draw is None:
        return {}
    homes = ("HOME", "USERPROFILE") if sys.platform == "win32" else ("HOME",)
    return {
        **{name: None for name in os.environ if name.startswith("XDG_")},
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), os.path.join(scratch, "tmp")),
        **dict.fromkeys(homes, os.path.join(scratch, "home")),
        "PYTHONUSERBASE": site.getuserbase(),
    }


class TemporaryNames:
    """The names that `tempfile` tries."""

    def __init__(self, context: AxisContext, *, pinned: bool) -> None:
        self._context = context
        self._pinned = pinned
        self._stream = Stream(context)
        self._streams: dict[tuple[str, str], Stream] = {}
        after_import("tempfile", self._patch)

    def begin(self) -> None:
        """A later call gets new names, or caches that go by path would hand it stale files."""
        key = self._context.lineage, self._context.call
        if self._pinned or key not in self._streams:
            self._streams[key] = Stream(self._context)
        self._stream = self._streams[key]

    def __iter__(self) -> "TemporaryNames":
        return self

    def __next__(self) -> str:
        draw = self._context.consult("path")
        return spelled(self._stream.take(draw, NAME_LENGTH) if draw else real.urandom(NAME_LENGTH))

    def _patch(self, tempfile: Any) -> None:
        replace(tempfile, "_get_candidate_names", lambda: self)
        # Its other names, for probes and semaphores, are never seen and must not collide.
        tempfile._Random = lambda: random.Random(real.urandom(16))
