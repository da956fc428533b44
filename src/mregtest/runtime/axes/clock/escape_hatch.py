"""Makes time-machine's `escape_hatch` show the world's time.

The world's clock is itself a travel, the first on time-machine's stack. The hatch must lead out
of the user's travels only, and refuse to work where the user has begun none.
"""

import time
from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from typing import Any

_NANOSECONDS = 1_000_000_000


def install(time_machine: Any, world_time_ns: Callable[[], int]) -> None:
    def is_travelling() -> bool:
        return len(time_machine.traveller_stack) > 1

    def seconds() -> float:
        return world_time_ns() / _NANOSECONDS

    def now(zone: tzinfo | None = None) -> datetime:
        return datetime.fromtimestamp(seconds(), zone)

    def localtime(moment: float | None = None) -> time.struct_time:
        return time.localtime(seconds() if moment is None else moment)

    def clock_gettime_ns(clock: int) -> int:
        return world_time_ns() if clock == time.CLOCK_REALTIME else time.clock_gettime_ns(clock)

    def only_while_travelling(read: Callable[..., object]) -> Callable[..., object]:
        def checked(*arguments: object) -> object:
            if not is_travelling():
                raise ValueError("Not currently time-travelling.")
            return read(*arguments)

        return checked

    readers: dict[str, Callable[..., object]] = {
        "time": seconds,
        # The user's own travels tick by this one, so virtual sleeps move them too.
        "time_ns": world_time_ns,
        "now": now,
        "utcnow": lambda: now(UTC).replace(tzinfo=None),
        "localtime": localtime,
        "gmtime": lambda moment=None: time.gmtime(seconds() if moment is None else moment),
        "strftime": lambda pattern, moment=None: time.strftime(pattern, moment or localtime()),
        "clock_gettime": lambda clock: clock_gettime_ns(clock) / _NANOSECONDS,
        "clock_gettime_ns": clock_gettime_ns,
    }
    for name, read in readers.items():
        setattr(time_machine._time_machine, f"original_{name}", only_while_travelling(read))
    time_machine.escape_hatch.is_travelling = is_travelling
