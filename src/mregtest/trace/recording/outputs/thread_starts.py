"""Notes who starts each thread of a test, and who gives a pool each task."""

import threading
from sys import _getframe
from typing import Any
from weakref import WeakKeyDictionary

from mregtest.interpreter.patching import Function, after_import, assign, wrap
from mregtest.trace.recording.events import Events, Origin


def follow_threads(events: Events) -> None:
    """Give each thread that starts during a test, and each task of a pool, its `Origin`."""

    def origin_here() -> Origin | None:
        trace = events.active_trace()
        if trace is None:
            return None
        is_package = events.is_package(_getframe())
        trace.has_threads |= not is_package
        return Origin(trace, is_package)

    def with_origin(function: Function, origin: Origin) -> Function:
        def call(*arguments: Any, **options: Any) -> Any:
            earlier, events.thread.origin = events.thread.origin, origin
            try:
                return function(*arguments, **options)
            finally:
                events.thread.origin = earlier

        return call

    def wrap_start(usual: Function) -> Function:
        def start(thread: threading.Thread) -> None:
            if thread.ident is None and (origin := origin_here()):
                body = with_origin(thread.run, origin)

                def run() -> None:
                    patch.restore()
                    body()

                patch = assign(thread, "run", run)
            usual(thread)

        return start

    def wrap_init(usual: Function) -> Function:
        def initialise(item: Any, *arguments: Any) -> None:
            usual(item, *arguments)
            origins[item] = origin_here()

        return initialise

    def wrap_run(usual: Function) -> Function:
        def run(item: Any, *arguments: Any) -> None:
            origin = origins.get(item)
            (with_origin(usual, origin) if origin else usual)(item, *arguments)

        return run

    def patch_pools(module: Any) -> None:
        # The task's function is left as it is, since a pool may send it to another interpreter.
        wrap(module._WorkItem, "__init__", wrap_init)
        wrap(module._WorkItem, "run", wrap_run)

    origins: WeakKeyDictionary[Any, Origin | None] = WeakKeyDictionary()
    wrap(threading.Thread, "start", wrap_start)
    after_import("concurrent.futures.thread", patch_pools)
