"""Notes who starts each thread of a test, and who gives a pool each task."""

import threading
from sys import _getframe
from typing import Any

from mregtest.runtime.patching import Function, after_import, assign, wrap
from mregtest.runtime.tracing.events import Events, Origin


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

    def wrap_submit(usual: Function) -> Function:
        def submit(executor: Any, function: Function, /, *arguments: Any, **options: Any) -> Any:
            origin = origin_here()
            task = with_origin(function, origin) if origin else function
            return usual(executor, task, *arguments, **options)

        return submit

    wrap(threading.Thread, "start", wrap_start)
    after_import(
        "concurrent.futures.thread",
        lambda module: wrap(module.ThreadPoolExecutor, "submit", wrap_submit),
    )
