"""Gives the plain world's answer to each call that consults one axis, unless its site is free."""

import gc
import io
import locale
import os
import sys
import threading
import time
import tracemalloc
from functools import partial
from types import FrameType
from typing import Any
from weakref import getweakrefcount

from mregtest.explain.in_worker.experiment_context import ExperimentContext
from mregtest.explain.in_worker.frames import nearest_suspect, portable, span_at, stack_of
from mregtest.explain.in_worker.origins import origin_of, origin_of_lazy_object
from mregtest.explain.in_worker.site_log import SiteLog
from mregtest.interpreter.builtin_namespace import wrap_builtin
from mregtest.interpreter.patching import Function, assign, wrap
from mregtest.worker.protocol.experiments import Interception

_READ_THE_ZONE = frozenset(
    {"astimezone", "fromtimestamp", "now", "timestamp", "today"}
    | {"asctime", "ctime", "localtime", "mktime", "strftime"}
)
_ENCODING_POSITION = 3  # Among the arguments of `open`.
_ORIGIN_FRAMES = 32


class _CallSites:
    """Notes the calls that consult the axis, and decides which of them are held.

    A site is the innermost call in suspect code.
    """

    def __init__(self, context: ExperimentContext) -> None:
        self._context = context
        self._log = SiteLog(context)

    def hold_current(self) -> bool:
        """Note the running call's site. Return True if it must get the plain world's answer."""
        frame = nearest_suspect(sys._getframe())
        if frame is None:
            return True
        span = span_at(frame.f_code, frame.f_lasti)
        key = f"{portable(frame.f_code.co_filename)}:{span}"
        stack, origin = partial(stack_of, frame), partial(origin_of_lazy_object, frame)
        return self._log.visit(key, "call", span, stack, origin) not in self._context.free

    def hold_object(self, value: object) -> bool:
        """Note the line that made an object as a site. Return True if the object must stay."""
        stack = origin_of(value)
        if not stack:
            return False
        file, line = stack[0]
        return self._log.visit(f"{file}:{line}", "object", (), stack.copy) not in self._context.free


def install(context: ExperimentContext, method: Interception) -> None:
    """Start intercepting the calls of one axis in this process."""
    sites, wanted = _CallSites(context), method.axis
    if wanted == "gc" or context.experiment.routed:
        # Recording origins would make imports many times slower.
        context.before_call.append(lambda _: tracemalloc.start(_ORIGIN_FRAMES))
        if not context.is_worker:
            tracemalloc.start(_ORIGIN_FRAMES)
    if wanted == "gc":
        _intercept_collections(sites)
    elif wanted == "locale":
        _intercept_encodings(sites)
    elif wanted == "timezone":
        _intercept_zone(sites)
    else:
        world = context.installed_world
        observe = world.observe_new_files if method.at_new_files else world.observe
        observe(lambda axis: axis == wanted and sites.hold_current())


def _intercept_collections(sites: _CallSites) -> None:
    """Keep the objects of held sites from the cycle collector, if their end could be noticed."""
    kept: list[object] = []

    def is_noticed(value: object) -> bool:
        has_finaliser = any("__del__" in vars(base) for base in type(value).__mro__)
        return has_finaliser or getweakrefcount(value) > 0

    def around_collection(phase: str, facts: dict[str, int]) -> None:
        # They are let go afterwards, so that an object in no cycle still ends when it would have.
        kept.clear()
        if phase == "start" and tracemalloc.is_tracing():
            for generation in range(facts["generation"], -1, -1):
                noticed = filter(is_noticed, gc.get_objects(generation))
                kept.extend(filter(sites.hold_object, noticed))

    gc.callbacks.append(around_collection)


def _intercept_encodings(sites: _CallSites) -> None:
    """Give UTF-8 to each held site that would use the locale's encoding."""

    def chosen(encoding: str | None) -> str | None:
        return "utf-8" if encoding in (None, "locale") and sites.hold_current() else encoding

    def opening(original: Function) -> Function:
        def open_file(*args: Any, **kwargs: Any) -> Any:
            if "b" in (args[1] if len(args) > 1 else kwargs.get("mode", "r")):
                return original(*args, **kwargs)
            if len(args) <= _ENCODING_POSITION:
                return original(*args, **{**kwargs, "encoding": chosen(kwargs.get("encoding"))})
            encoding, *rest = args[_ENCODING_POSITION:]
            return original(*args[:_ENCODING_POSITION], chosen(encoding), *rest, **kwargs)

        return open_file

    def asking(original: Function) -> Function:
        return lambda *args, **kwargs: (
            "UTF-8" if sites.hold_current() else original(*args, **kwargs)
        )

    usual = io.TextIOWrapper

    class WrapperType(type):
        """Makes `isinstance` accept the wrappers that `open` creates in C."""

        def __instancecheck__(cls, value: object) -> bool:
            return type.__instancecheck__(usual if cls is TextIOWrapper else cls, value)

    class TextIOWrapper(usual, metaclass=WrapperType):  # type: ignore[misc,valid-type]
        """A text wrapper whose default encoding is UTF-8 at a held site."""

        def __init__(self, buffer: Any, encoding: Any = None, *args: Any, **kwargs: Any) -> None:
            super().__init__(buffer, chosen(encoding), *args, **kwargs)

    assign(io, "TextIOWrapper", TextIOWrapper)
    wrap_builtin("open", opening)
    wrap(io, "open", opening)
    for name in ("getencoding", "getpreferredencoding"):
        wrap(locale, name, asking)


def _intercept_zone(sites: _CallSites) -> None:
    """Switch to UTC for the length of each held call that reads the time zone.

    It takes a profile function, since methods of C types such as `datetime` cannot be replaced.
    """
    if sys.platform == "win32":
        return

    def profile(frame: FrameType, event: str, function: Any) -> None:
        if event[:2] == "c_" and getattr(function, "__name__", None) in _READ_THE_ZONE:
            held = event == "c_call" and sites.hold_current()
            os.putenv("TZ", "UTC0" if held else os.environ.get("TZ", "UTC0"))
            time.tzset()

    threading.setprofile(profile)
    sys.setprofile(profile)
