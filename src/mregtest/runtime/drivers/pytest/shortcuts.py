"""Spares pytest the bookkeeping that only its reports need. Hooks and fixtures run as ever."""

import sys
from collections.abc import Callable
from functools import cache
from os import SEEK_CUR, lseek
from typing import Any

import pytest
from _pytest import fixtures, timing

from mregtest.runtime import real


def take_shortcuts(session: pytest.Session) -> None:
    # Durations are never shown, and reading the world's clock for them would move it.
    timing.time = timing.perf_counter = real.monotonic
    session.gethookproxy = cache(session.gethookproxy)  # type: ignore[method-assign,assignment]
    fixtures.getfuncargnames = _remembering(fixtures.getfuncargnames)  # type: ignore[attr-defined]
    _keep_capturing(session.config.pluginmanager.get_plugin("capturemanager"))
    for item in session.items:
        vars(item).setdefault("location", (item.nodeid.partition("::")[0], None, item.name))
        # Formatting a traceback costs more than running most tests.
        vars(item).update(repr_failure=_failed, _repr_failure_py=_failed)


def _failed(*_: object, **__: object) -> str:
    return "failed"


def _remembering(usual: Callable[..., tuple[str, ...]]) -> Callable[..., tuple[str, ...]]:
    """pytest inspects a new, empty lambda each time that a fixture asks for `request`."""

    def names(function: Any, **options: Any) -> tuple[str, ...]:
        return () if options == {"name": "request"} else usual(function, **options)

    return names


def _keep_capturing(manager: Any) -> None:
    """Capture stays on between tests, since nobody is reading the terminal."""
    capture = getattr(manager, "_global_capturing", None)
    if capture is None or not hasattr(capture.out, "targetfd"):
        return
    manager.resume_global_capture()
    descriptors = [stream.tmpfile.fileno() for stream in (capture.out, capture.err)]
    read, nothing = (
        manager.read_global_capture,
        manager.read_global_capture()._replace(out="", err=""),
    )
    streams = sys.stdout, sys.stderr

    def read_if_any() -> object:
        return read() if any(lseek(it, 0, SEEK_CUR) for it in descriptors) else nothing

    def take_back_streams(in_: bool = False) -> None:
        sys.stdout, sys.stderr = streams  # As pytest does, in case a test replaced them.

    manager.read_global_capture = read_if_any
    manager.resume_global_capture = manager.suspend_global_capture = take_back_streams
