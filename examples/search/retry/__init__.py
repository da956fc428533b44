"""Waits between the attempts of a call that keeps failing."""

MAX_DELAY = 60


def delays(failures: int) -> list[int]:
    """Seconds to wait after each failure: twice as long each time, up to a minute."""
    return [min(2**attempt, MAX_DELAY) for attempt in range(failures)]
