"""Tells from the stack whether the code under audit or the test is making a call."""

import os
from collections.abc import Container
from functools import cache
from types import FrameType
from typing import Any

from mregtest.interpreter.library_files import is_library
from mregtest.interpreter.test_files import is_test_file

# What these do on behalf of the code under audit is not its output: log records hold times and
# ids, and a module is imported only by the first test that needs it.
_NO_OUTPUT = frozenset({"logging", "loguru", "structlog", "importlib", "warnings"})


class Callers:
    """Knows the modules under audit, and so who is behind a frame."""

    def __init__(self, packages: Container[str] | None = ()) -> None:
        """An installed file holds tests only in one of these packages, or with None in any."""
        # The globals of each module under audit that has run, by the module's name.
        self.audited_modules: dict[object, dict[str, Any]] = {}
        self.only_passes_calls_on = cache(self._only_passes_calls_on)
        self._packages = packages

    def _only_passes_calls_on(self, filename: str) -> bool:
        """Return True for a library's or generated code, which does not count as a caller.

        A call from the package through a library and back into the package is not an outside call.
        """
        if filename.startswith("<"):
            return not filename.startswith("<doctest")
        inside = filename.rpartition("-packages")[2][1:]
        may_hold_tests = self._packages is None or inside.partition(os.sep)[0] in self._packages
        return is_library(filename) and not (may_hold_tests and is_test_file(inside))

    def is_audited(self, frame: FrameType) -> bool:
        namespace = frame.f_globals
        return self.audited_modules.get(namespace.get("__name__")) is namespace

    def nearest(self, frame: FrameType | None, until: FrameType | None = None) -> FrameType | None:
        """Return the nearest frame that counts as a caller, or None if none is above `until`."""
        only_passes_calls_on = self.only_passes_calls_on
        while frame is not None:
            if frame is until:
                return None
            namespace = frame.f_globals
            if self.audited_modules.get(namespace.get("__name__")) is namespace:
                break
            # Reading `f_code` raises an audit event, so the module's own file is asked first.
            file = namespace.get("__file__")
            passes = type(file) is str and only_passes_calls_on(file)
            if not passes and not only_passes_calls_on(frame.f_code.co_filename):
                break
            frame = frame.f_back
        return frame

    def is_logging_or_importing(self, frame: FrameType | None, caller: FrameType | None) -> bool:
        """Return True if a frame from this one up to its caller logs or imports."""
        while frame is not None and frame is not caller:
            if str(frame.f_globals.get("__name__")).partition(".")[0] in _NO_OUTPUT:
                return True
            frame = frame.f_back
        return False
