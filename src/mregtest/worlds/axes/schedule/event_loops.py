"""The orders that asyncio leaves open: equal timers, ready sockets and answers from a cassette."""

import itertools
import math
import sys
from typing import Any

from mregtest.interpreter.patching import Function, after_import, assign, wrap
from mregtest.worlds.axes.clock.timeline import SECOND
from mregtest.worlds.axes.schedule.completion import in_order, rank
from mregtest.worlds.axis_context import AxisContext

# Answers from a cassette are reordered in blocks of this many, each some turns of the loop apart.
_OVERTAKERS = 8
_TURNS_APART = 4


class EventLoopOrders:
    """The patches for asyncio. Even when the axis is live, equal timers keep the order of a run."""

    def __init__(self, context: AxisContext) -> None:
        self._context = context
        self.begin()
        after_import("asyncio.events", self._patch_timers)
        after_import("asyncio.selector_events", self._patch_sockets)

    def begin(self) -> None:
        self._timers = itertools.count()
        self._answers = itertools.count()

    async def delay_answer(self) -> None:
        """Let other tasks overtake one whose answer from a cassette came at once."""
        asyncio, draw = sys.modules.get("asyncio"), self._context.draws["schedule"]
        # Under trio there is no running asyncio loop.
        if asyncio is None or asyncio._get_running_loop() is None or draw is None:
            return
        ordinal = next(self._answers)
        if len(asyncio.all_tasks()) > 1 and (draw := self._context.consult("schedule")):
            # Turns of the loop take no time, so the clocks stay as they are.
            block = range(ordinal - ordinal % _OVERTAKERS, ordinal + _OVERTAKERS)[:_OVERTAKERS]
            place = in_order(draw, list(block)).index(ordinal)
            for _ in range(0 if draw.plain else _TURNS_APART * place):
                await asyncio.sleep(0)

    def _patch_timers(self, events: Any) -> None:
        orders = self

        class TimerHandle(events.TimerHandle):  # type: ignore[misc]
            """A timer whose place among those with its deadline comes from the world."""

            __slots__ = ("_microsecond", "_ordinal")

            def __init__(self, when: float, *args: Any, **kwargs: Any) -> None:
                super().__init__(when, *args, **kwargs)
                step = when * SECOND
                self._microsecond = round(step) if math.isfinite(step) else step
                self._ordinal = next(orders._timers)

            def __lt__(self, other: Any) -> Any:
                if not isinstance(other, TimerHandle):
                    return super().__lt__(other)
                if self._microsecond != other._microsecond:
                    return self._microsecond < other._microsecond
                if draw := orders._context.consult("schedule"):
                    return rank(draw, self._ordinal) < rank(draw, other._ordinal)
                return self._ordinal < other._ordinal

        assign(events, "TimerHandle", TimerHandle)

    def _patch_sockets(self, selector_events: Any) -> None:
        def wrap_process_events(original: Function) -> Function:
            def process_events(loop: Any, ready: list[Any]) -> None:
                if len(ready) > 1 and (draw := self._context.consult("schedule")):
                    ready = in_order(draw, sorted(ready, key=lambda event: event[0].fd))
                original(loop, ready)

            return process_events

        wrap(selector_events.BaseSelectorEventLoop, "_process_events", wrap_process_events)
