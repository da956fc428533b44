"""Makes time-machine's `escape_hatch` show the world's time.

The world's clock is itself a travel, the first on time-machine's stack. The hatch must lead out
of the user's travels only, and refuse to work where the user has begun none.
"""

import time
from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from typing import Any

from mregtest.interpreter.patching import assign

_NANOSECONDS = 1_000_000_000


def install(time_machine: Any, world_time_ns: Callable[[], int]) -> None:
    """Replace each function of `escape_hatch` by one that reads `world_time_ns`."""

    def is_travelling() -> bool:
        return len(time_machine.traveller_stack) > 1

    def seconds() -> float:
        return world_time_ns() / _NANOSECONDS

    def now(tz: tzinfo | None = None) -> datetime:
        return datetime.fromtimestamp(seconds(), tz)

    def localtime(secs: float | None = None) -> time.struct_time:
        return time.localtime(seconds() if secs is None else secs)

    def clock_gettime_ns(clk_id: int) -> int:
        return world_time_ns() if clk_id == time.CLOCK_REALTIME else time.clock_gettime_ns(clk_id)

    def assign_readers(owner: object, **readers: Callable[..., object]) -> None:
        for name, read in readers.items():
            assign(owner, name, _only_while(is_travelling, read))

    hatch = time_machine.escape_hatch
    assign(hatch, "is_travelling", is_travelling)
    assign_readers(
        hatch.time,
        time=seconds,
        time_ns=world_time_ns,
        localtime=localtime,
        gmtime=lambda secs=None: time.gmtime(seconds() if secs is None else secs),
        strftime=lambda format, t=None: time.strftime(format, t or localtime()),
        clock_gettime=lambda clk_id: clock_gettime_ns(clk_id) / _NANOSECONDS,
        clock_gettime_ns=clock_gettime_ns,
    )
    assign_readers(
        hatch.datetime.datetime, now=now, today=now, utcnow=lambda: now(UTC).replace(tzinfo=None)
    )
    if hasattr(hatch.datetime, "date"):  # time-machine 3.0 has none.
        assign_readers(hatch.datetime.date, today=lambda: now().date())


def _only_while(
    is_travelling: Callable[[], bool], read: Callable[..., object]
) -> Callable[..., object]:
    """Make `read` raise time-machine's own error when the user is not travelling."""

    def checked(*arguments: object, **options: object) -> object:
        if not is_travelling():
            raise ValueError("Not currently time-travelling.")
        return read(*arguments, **options)

    return checked
