"""Recognises threads that wait for each other, and says where each one waits."""

import sys
import traceback
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from mregtest.interpreter import real
from mregtest.worlds.axes.clock.external_events import is_blocked
from mregtest.worlds.axes.schedule.accesses import is_watched

if TYPE_CHECKING:
    from mregtest.worlds.axes.schedule.scheduler import ScheduledThread

# A thread of a C library may yet call back, so all such threads must be idle this long.
_NATIVE_QUIET_SECONDS = 3.0
_FRAMES_SHOWN = 3


class Deadlock(BaseException):
    """Raised in threads that would otherwise wait forever."""


def circle_in(
    threads: Sequence["ScheduledThread"], holders: Mapping[int, "ScheduledThread"]
) -> list["ScheduledThread"]:
    """Return two or more threads of which each waits, with no timeout, for a lock of the next."""
    for first in threads:
        chain: list[ScheduledThread] = []
        thread: ScheduledThread | None = first
        while thread and thread.lock is not None and thread.wait and thread.wait.deadline is None:
            if thread in chain:
                if thread is first and len(chain) > 1:
                    return chain
                break
            chain.append(thread)
            thread = holders.get(id(thread.lock))
    return []


def no_other_thread_runs(scheduled: int, since: float) -> bool:
    """Return True if no thread that the scheduler does not know could still end a wait."""
    if len(sys._current_frames()) > scheduled:
        return False
    try:
        native = [int(name) for name in real.listdir("/proc/self/task")]
    except OSError:
        native = []
    if len(native) == scheduled:
        return True
    running = sum(not is_blocked(native_id) for native_id in native)
    return running <= 1 and real.monotonic() - since > _NATIVE_QUIET_SECONDS


def describe(
    threads: Sequence["ScheduledThread"],
    holders: Mapping[int, "ScheduledThread"],
    names: Mapping[int | None, str],
) -> str:
    """Return what each thread that is in the user's code waits for, and where."""
    frames, sentences = sys._current_frames(), []
    for thread in threads:
        frame = frames.get(thread.tracked.ident or 0)
        stack = [
            f"{outer.f_code.co_filename}:{line}"
            for outer, line in (traceback.walk_stack(frame) if frame else ())
            if is_watched(outer.f_code.co_filename)
        ]
        if stack:
            holder = holders.get(id(thread.lock)) if thread.lock is not None else None
            held = (
                f" for a lock of {names.get(holder.tracked.ident, 'a thread that ended')}"
                if holder
                else ""
            )
            places = ", from ".join(stack[:_FRAMES_SHOWN])
            sentences.append(f"{names.get(thread.tracked.ident)} waits{held} at {places}")
    return "; ".join(sentences)
