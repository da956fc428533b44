"""Puts the timeouts of `select` and `selectors`, and their like on Windows, on the timeline."""

import sys
from _thread import get_ident
from collections.abc import Callable
from typing import Any

from mregtest.interpreter.patching import Function, after_import, assign, replace, wrap
from mregtest.worlds.axes.clock.timeline import Timeline, Wakeup

_SELECTORS = ("SelectSelector", "_PollLikeSelector", "EpollSelector", "KqueueSelector")
# These are `selectors.EVENT_READ` and `EVENT_WRITE`. That module may never be imported.
_READ, _WRITE = 1, 2
_INFINITE = 0xFFFFFFFF  # The timeout, in milliseconds, with which Windows waits for ever.


class DescriptorWaits:
    """The patches for waits on file descriptors. `is_virtual(timeout)` picks the waits to take."""

    def __init__(self, timeline: Timeline, is_virtual: Callable[[Any], bool]) -> None:
        self._timeline = timeline
        self._is_virtual = is_virtual
        # The contents of the `select` module from before it was patched.
        self._native: dict[str, Any] = {}

    def install(self) -> None:
        after_import("select", self._patch_select)
        after_import("selectors", self._patch_selectors)
        if sys.platform == "win32":
            after_import("asyncio.windows_events", self._patch_proactor)
            after_import("multiprocessing.connection", self._patch_handles)

    def _wait_for_files(
        self, timeout: float | None, files: Callable[[], Any], block: Function
    ) -> None:
        """Wait on the timeline for an event on the three lists that `files()` returns."""

        def has_event() -> bool:
            watched = files()
            return any(watched) and any(self._native["select"](*watched, 0))

        self._wait_for_event(timeout, has_event, block)

    def _wait_for_event(
        self, timeout: float | None, has_event: Callable[[], object], block: Function
    ) -> None:
        """Wait on the timeline until `has_event()`, which any thread may call.

        `block(seconds)` must wait for the same in real time, and consume no event.
        """
        # Events that only `block` can see, as on descriptors too high for `select`, end it too.
        seen: list[object] = []

        def ready() -> bool:
            try:
                return bool(seen or has_event())
            except (OSError, ValueError, TypeError, RuntimeError, KeyError):
                return bool(seen)

        def blocking(seconds: float | None) -> None:
            if block(seconds):
                seen.append(True)

        if not block(0):
            self._timeline.wait(timeout, ready, Wakeup(), blocking)

    def _patch_select(self, module: Any) -> None:
        self._native = dict(vars(module))
        original = module.select

        def select(readers: Any, writers: Any, errors: Any, timeout: Any = None, /) -> Any:
            if not self._is_virtual(timeout):
                return original(readers, writers, errors, timeout)
            files = (list(readers), list(writers), list(errors))
            self._wait_for_files(timeout, lambda: files, lambda left: any(original(*files, left)))
            return original(*files, 0)

        replace(module, "select", select)
        if hasattr(module, "epoll"):
            assign(module, "epoll", self._epoll_class(module.epoll))

    def _epoll_class(self, native: Any) -> type:
        waits = self

        class Epoll:
            """A proxy for `select.epoll`, for event loops that do not use `selectors`."""

            fromfd = native.fromfd

            def __init__(self, *args: Any, **kwargs: Any) -> None:
                self._epoll = native(*args, **kwargs)

            def __getattr__(self, name: str) -> Any:
                return getattr(self._epoll, name)

            def __enter__(self) -> "Epoll":
                return self

            def __exit__(self, *exception: object) -> None:
                self._epoll.close()

            def poll(self, timeout: float | None = None, maxevents: int = -1) -> Any:
                seconds = None if timeout is None or timeout < 0 else timeout
                if not waits._is_virtual(seconds):
                    return self._epoll.poll(timeout, maxevents)
                # Its events may be given only once, so the wait is on its own descriptor.
                watcher = waits._native["poll"]()
                watcher.register(self._epoll)
                waits._wait_for_files(
                    seconds,
                    lambda: ([self._epoll], [], []),
                    lambda left: watcher.poll(left and left * 1000),
                )
                return self._epoll.poll(0, maxevents)

        return Epoll

    def _patch_selectors(self, selectors: Any) -> None:
        def wrap_select(original: Function) -> Function:
            def select(selector: Any, timeout: float | None = None) -> Any:
                if not self._is_virtual(timeout):
                    return original(selector, timeout)

                def files() -> Any:
                    keys = list((selector.get_map() or {}).values())
                    readers = [key.fd for key in keys if key.events & _READ]
                    return readers, [key.fd for key in keys if key.events & _WRITE], []

                self._wait_for_files(timeout, files, lambda left: original(selector, left))
                return original(selector, 0)

            return select

        for name in _SELECTORS:
            if hasattr(selectors, name):
                wrap(getattr(selectors, name), "select", wrap_select)
        if hasattr(selectors, "EpollSelector"):
            # Its `select` is patched above, so it must not wait through the proxy as well.
            assign(selectors.EpollSelector, "_selector_cls", self._native["epoll"])

    def _patch_proactor(self, windows_events: Any) -> None:
        def wrap_select(original: Function) -> Function:
            def select(proactor: Any, timeout: float | None = None) -> Any:
                if not self._is_virtual(timeout):
                    return original(proactor, timeout)
                own_thread = get_ident()

                def block(seconds: float | None) -> bool:
                    proactor._results = original(proactor, seconds)
                    return bool(proactor._results or proactor._loop._ready)

                def has_event() -> object:
                    # To ask a completion port runs callbacks, which only the loop's thread may do.
                    return proactor._loop._ready or (get_ident() == own_thread and block(0))

                self._wait_for_event(timeout, has_event, block)
                return original(proactor, 0)

            return select

        wrap(windows_events.IocpProactor, "select", wrap_select)

    def _patch_handles(self, connection: Any) -> None:
        def wrap_wait(original: Function) -> Function:
            def wait(handles: Any, milliseconds: int) -> Any:
                timeout = None if milliseconds == _INFINITE else milliseconds / 1000
                if not self._is_virtual(timeout):
                    return original(handles, milliseconds)

                def block(seconds: float | None) -> Any:
                    return original(handles, _INFINITE if seconds is None else int(seconds * 1000))

                self._wait_for_event(timeout, lambda: block(0), block)
                return block(0)

            return wait

        wrap(connection, "_exhaustive_wait", wrap_wait)
