"""What the `schedule` axis reports about the threads of one call."""

from typing import TypedDict


class ThreadUse(TypedDict):
    """What the threads of one call did. Only the further schedules count, and others give 0."""

    accesses: int  # The reads and writes that another thread might have seen.
    conflicts: int  # The names that one thread wrote and another used.
