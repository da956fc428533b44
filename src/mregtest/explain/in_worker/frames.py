"""Finds the frames of suspect code, which is all code that the user could change."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from itertools import islice
from os import fsencode
from types import CodeType, FrameType
from typing import Any

from mregtest.interpreter.library_files import OWN_FOLDER, is_suspect

_DEEPEST = 16

Stack = list[tuple[str, int]]
Tracer = Callable[[FrameType, str, Any], Any]


@cache
def portable(filename: str) -> str:
    """Return a file name in a spelling that is the same under every locale."""
    return fsencode(filename).decode(errors="surrogateescape")


def nearest_suspect(frame: FrameType | None) -> FrameType | None:
    """Return this frame or its nearest caller that runs suspect code."""
    while frame is not None and not is_suspect(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def suspect_caller(frame: FrameType | None) -> FrameType | None:
    """Like `nearest_suspect`, but return None for the work of mregtest itself and of an import."""
    while frame is not None and not is_suspect(file := frame.f_code.co_filename):
        frame = None if file.startswith((OWN_FOLDER, "<frozen importlib")) else frame.f_back
    return frame


@cache
def package_of(path: str) -> str:
    """Return the folder of a file's top-level package, or the file itself if it is in none."""
    folder = os.path.dirname(path)
    is_package = folder != path and os.path.exists(os.path.join(folder, "__init__.py"))
    return package_of(folder) if is_package else path


def stack_of(frame: FrameType | None) -> Stack:
    """Return the file and line of each suspect frame from this one outwards."""
    stack: Stack = []
    while len(stack) < _DEEPEST and (frame := nearest_suspect(frame)):
        place = (portable(frame.f_code.co_filename), frame.f_lineno or 1)
        if place not in stack[-1:]:  # A comprehension may have a frame of its own.
            stack.append(place)
        frame = frame.f_back
    return stack


@cache
def span_at(code: CodeType, offset: int) -> tuple[int, ...]:
    """Return an instruction's line, column, end line and end column, as `ast` counts them."""
    line, end_line, column, end_column = next(islice(code.co_positions(), offset // 2, None))
    return (line or 0, column or 0, end_line or 0, end_column or 0)


def trace_all_threads(tracer: Tracer | None) -> None:
    """Set the trace function of this thread and of the threads that start from now on."""
    threading.settrace(tracer)
    sys.settrace(tracer)
