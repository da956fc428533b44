"""The order of `as_completed` and `imap_unordered`.

A finished result is held back while the one that this world wants first may still come. A task
can be waiting for the consumer, so the holding stops at the first sign that nothing will come.
"""

import heapq
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from mregtest.interpreter import real
from mregtest.interpreter.patching import Function, after_import, assign, wrap
from mregtest.worlds.axes.clock.timeline import Timeline
from mregtest.worlds.axis_context import AxisContext, reverses
from mregtest.worlds.world import Draw

# Tasks are reordered in blocks, as an input can be endless.
_BLOCK = 64
# A result is held back for at most this many real seconds, virtual seconds and sleeps.
_REAL_HOLD_SECONDS = 1.0
_VIRTUAL_HOLD_SECONDS = 60.0
_MOST_SLEEPS = 500


def rank(draw: Draw, ordinal: int) -> int:
    """Return the sort key, in this world, of the task submitted as `ordinal`. No two are equal."""
    block, place = divmod(ordinal, _BLOCK)
    if draw.plain:
        shuffled = 0
    else:
        shuffled = _BLOCK - place if reverses(draw) else draw.number("rank", ordinal) % 2**32
    return (block * 2**32 + shuffled) * _BLOCK + place


def in_order(draw: Draw, items: list[Any]) -> list[Any]:
    return [items[at] for at in sorted(range(len(items)), key=lambda at: rank(draw, at))]


class _ResultHolder:
    """Keeps one consumer waiting for the wanted result, and gives up for good once that fails."""

    def __init__(self, timeline: Timeline | None) -> None:
        self._timeline = timeline
        self._gave_up = False

    def hold(self, arrived: Callable[[], bool], timeout: float | None) -> None:
        if self._gave_up or arrived():
            return
        timeline = self._timeline
        # Half of a timeout is the most that the holding may use up.
        virtual = _VIRTUAL_HOLD_SECONDS if timeout is None else timeout / 2
        until = real.monotonic() + min(_REAL_HOLD_SECONDS, virtual)
        sleeps = 0
        while not arrived() and real.monotonic() < until and sleeps < _MOST_SLEEPS:
            if timeline is not None:
                timeline.take_turn()
                waking = timeline.next_waking()
                if arrived():
                    break
                if waking is not None and waking <= virtual:
                    virtual -= waking
                    sleeps += 1
                    timeline.take_turn(after=waking)
                    continue
                if timeline.is_quiet():
                    break
            real.sleep(0.0005)
        self._gave_up = not arrived()


class CompletionOrder:
    """The patches that reorder results. `submitted` gives each future's place in the call."""

    def __init__(self, context: AxisContext, submitted: Mapping[Any, int]) -> None:
        self._context = context
        self._timeline = context.timeline
        self._submitted = submitted

    def install(self) -> None:
        after_import("concurrent.futures", self._patch_futures)
        after_import("multiprocessing.pool", self._patch_pool)
        after_import(
            "asyncio", lambda module: wrap(module, "as_completed", self._wrap_async_as_completed)
        )

    def _patch_futures(self, module: Any) -> None:
        def wrap_as_completed(original: Function) -> Function:
            def as_completed(fs: Iterable[Any], timeout: float | None = None) -> Any:
                draw = self._context.consult("schedule")
                return (
                    self._reordered_futures(original, draw, fs, timeout)
                    if draw
                    else original(fs, timeout)
                )

            return as_completed

        wrap(module, "as_completed", wrap_as_completed)

    def _reordered_futures(
        self, original: Function, draw: Draw, fs: Iterable[Any], timeout: float | None
    ) -> Iterator[Any]:
        futures = sorted(dict.fromkeys(fs), key=lambda future: self._submitted.get(future, 0))
        wanted = dict.fromkeys(in_order(draw, futures))
        arrivals = original(futures, timeout)
        del futures, fs
        finished: dict[Any, None] = {}
        holder = _ResultHolder(self._timeline)
        try:
            for arrival in arrivals:
                if arrival in wanted:
                    finished[arrival] = None
                holder.hold(next(iter(wanted)).done, timeout)
                chosen = next((f for f in itertools.islice(wanted, _BLOCK) if f.done()), None)
                if chosen is None:
                    chosen = next(iter(finished))
                finished.pop(chosen, None)
                del wanted[chosen]
                yield chosen
        except TimeoutError:
            done = [future for future in wanted if future.done()]
            yield from done
            if len(done) < len(wanted):
                raise

    def _patch_pool(self, module: Any) -> None:
        completion = self

        class IMapUnorderedIterator(module.IMapUnorderedIterator):  # type: ignore[misc]
            """Picks the next result. The base class counts the results and keeps the timeouts."""

            def __init__(self, *args: Any, **kwargs: Any) -> None:
                self._draw = completion._context.consult("schedule")
                self._holder = _ResultHolder(completion._timeline)
                self._results: dict[int, Any] = {}
                self._given: set[int] = set()
                self._wanted: list[int] = []
                self._blocks = itertools.count()
                super().__init__(*args, **kwargs)

            def _set(self, i: int, obj: Any) -> None:
                if self._draw is not None:
                    self._results[i] = obj
                    obj = (True, None)
                super()._set(i, obj)

            def next(self, timeout: float | None = None) -> Any:
                value = super().next(timeout)
                draw = self._draw
                if draw is None:
                    return value
                self._holder.hold(lambda: self._first(draw) in self._results, timeout)
                index = self._first(draw)
                if index not in self._results:
                    waiting = list(self._results)[:_BLOCK]
                    index = min(waiting, key=lambda at: rank(draw, at))
                self._given.add(index)
                success, value = self._results.pop(index)
                if not success:
                    raise value
                return value

            __next__ = next

            def _first(self, draw: Draw) -> int:
                with self._cond:
                    while True:
                        if not self._wanted:
                            start = _BLOCK * self._blocks.__next__()
                            block = range(start, start + _BLOCK)
                            self._wanted = sorted(block, key=lambda at: -rank(draw, at))
                        index = self._wanted[-1]
                        exists = self._length is None or index < self._length
                        if exists and index not in self._given:
                            return index
                        self._given.discard(self._wanted.pop())

        assign(module, "IMapUnorderedIterator", IMapUnorderedIterator)

    def _wrap_async_as_completed(self, original: Function) -> Function:
        def as_completed(fs: Any, *, timeout: float | None = None) -> Any:
            asyncio = sys.modules["asyncio"]
            draw = self._context.consult("schedule")
            if draw is None or asyncio.isfuture(fs) or asyncio.iscoroutine(fs):
                return original(fs, timeout=timeout)
            return _AsyncCompletions(asyncio, draw, fs, timeout)

        return as_completed


class _AsyncCompletions:
    """The iterator that the patched `asyncio.as_completed` returns."""

    def __init__(self, asyncio: Any, draw: Draw, fs: Iterable[Any], timeout: float | None) -> None:
        self._asyncio = asyncio
        self._loop = asyncio.get_event_loop()
        tasks = [asyncio.ensure_future(f, loop=self._loop) for f in dict.fromkeys(fs)]
        self._wanted = dict(enumerate(in_order(draw, tasks)))
        self._unclaimed = self._running = len(tasks)
        self._finished: list[int] = []
        self._changed = asyncio.Event()
        self._one_at_a_time = asyncio.Lock()
        self._expired = False
        self._may_hold = True
        self._timer = None
        if tasks and timeout is not None:
            self._timer = self._loop.call_later(timeout, self._expire)
        for place, task in self._wanted.items():
            task.add_done_callback(lambda _, place=place: self._arrive(place))

    def __iter__(self) -> "_AsyncCompletions":
        return self

    def __next__(self) -> Any:
        self._claim(StopIteration)
        return self._result()

    if sys.version_info >= (3, 13):

        def __aiter__(self) -> "_AsyncCompletions":
            return self

        async def __anext__(self) -> Any:
            self._claim(StopAsyncIteration)
            return await self._take()

    def _claim(self, end: type[Exception]) -> None:
        if not self._unclaimed:
            raise end
        self._unclaimed -= 1

    def _arrive(self, place: int) -> None:
        if not self._expired:
            heapq.heappush(self._finished, place)
            self._changed.set()
        self._running -= 1
        if not self._running and self._timer:
            self._timer.cancel()

    def _expire(self) -> None:
        self._expired = True
        self._changed.set()

    async def _result(self) -> Any:
        return (await self._take()).result()

    async def _take(self) -> Any:
        async with self._one_at_a_time:
            while not self._finished:
                if self._expired:
                    raise TimeoutError
                self._changed.clear()
                await self._changed.wait()
            first = next(iter(self._wanted))
            if self._may_hold and not self._expired and self._finished[0] != first:
                await self._asyncio.wait([self._wanted[first]], timeout=self._hold_seconds())
                self._may_hold = self._wanted[first].done()
            return self._wanted.pop(heapq.heappop(self._finished))

    def _hold_seconds(self) -> float:
        """Return how long to hold a result: enough for sleeps to end, but for no timeout to."""
        now = self._loop.time()
        seconds, limit = _REAL_HOLD_SECONDS, _VIRTUAL_HOLD_SECONDS
        for timer in getattr(self._loop, "_scheduled", ()):
            if timer.cancelled():
                continue
            left = timer.when() - now
            if timer._callback is not self._asyncio.futures._set_result_unless_cancelled:
                limit = min(limit, left / 2)
            elif left < _VIRTUAL_HOLD_SECONDS:
                seconds = max(seconds, left + _REAL_HOLD_SECONDS)
        return max(min(seconds, limit), 0)
