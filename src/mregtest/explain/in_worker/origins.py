"""Finds where an object was made, by asking `tracemalloc` where its memory was allocated."""

import gc
import sys
import tracemalloc
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR
from itertools import dropwhile, groupby
from types import AsyncGeneratorType, FrameType, GeneratorType

from mregtest.explain.in_worker.frames import Stack, package_of, portable
from mregtest.interpreter.library_files import is_suspect

_PYTHON_3_11_HEADER = 32  # The bytes before an instance of a class that is written in Python.


def origin_of(value: object) -> Stack:
    """Return the suspect lines that made an object, or nothing if they were not recorded."""
    traceback = tracemalloc.get_object_traceback(value)
    places = [(frame.filename, frame.lineno) for frame in reversed(traceback or ())]
    if traceback is None and sys.version_info < (3, 12) and tracemalloc.is_tracing():
        import ctypes  # It is imported late because some builds lack it.

        # Python 3.11 looks such an instance up at the wrong address.
        prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_uint, ctypes.c_size_t)
        look_up = prototype(("_PyTraceMalloc_GetTraceback", ctypes.pythonapi))
        places = look_up(0, id(value) - _PYTHON_3_11_HEADER) or []
    return [(portable(file), line) for (file, line), _ in groupby(places) if is_suspect(file)]


def origin_of_lazy_object(site: FrameType) -> Stack:
    """Return where the query or generator that is now running at a site was built.

    The code that built it has often returned, and is then missing from the site's own stack.
    """
    package = package_of(site.f_code.co_filename)
    frames: list[FrameType] = []
    entry, frame = site, sys._getframe().f_back
    while frame is not None:
        frames.append(frame)
        if is_suspect(file := frame.f_code.co_filename):
            if package_of(file) != package:
                break
            entry = frame
        frame = frame.f_back
    lazy, entry_file = _generator_of(entry) or _iterable_of(entry), entry.f_code.co_filename
    if frame is not None and lazy is not None:  # Other code asked the package for the items.
        origin = origin_of(lazy)
        # A query copies itself in its own methods, which may call the hooks of other packages.
        own = [depth for depth, (file, _) in enumerate(origin, 1) if file == entry_file]
        builders = origin[max(own, default=0) :]
        return [*dropwhile(lambda place: package_of(place[0]) == package, builders)]
    generators = filter(None, map(_generator_of, frames[frames.index(entry) :: -1]))
    return next(filter(None, map(origin_of, generators)), [])


def _generator_of(frame: FrameType) -> object:
    """Return the generator that a frame belongs to, or None."""
    if frame.f_code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR):
        for found in gc.get_objects():
            if (type(found) is GeneratorType and found.gi_running and found.gi_frame is frame) or (
                type(found) is AsyncGeneratorType and found.ag_running and found.ag_frame is frame
            ):
                return found
    return None


def _iterable_of(frame: FrameType) -> object:
    """Return the iterable whose method a frame runs, if the method takes nothing else, or None."""
    code = frame.f_code
    owner = frame.f_locals.get("self") if code.co_argcount == 1 else None
    return owner if hasattr(type(owner), "__iter__") else None
