"""Tells when the thread that holds the turn will not pass it on by itself."""

from mregtest.interpreter import real
from mregtest.worlds.axes.clock.external_events import is_blocked

# A holder that computes is given this long, since to interrupt it makes the run inexact. Once a
# run is inexact, it gets about as long as Python itself gives a thread.
_PATIENT_SECONDS = 1.0
_IMPATIENT_SECONDS = 0.005
# A holder that waits for a lock of the system may only be waiting for the interpreter's.
_ON_A_LOCK_SECONDS = 0.05
_BLOCKED_SECONDS = 0.002


def _read(native_id: int | None, name: str) -> bytes:
    try:
        with real.open(f"/proc/self/task/{native_id}/{name}", "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


class StallDetector:
    """Watches one holder after another. Any waiting thread may ask it."""

    def __init__(self) -> None:
        self.progress = 0
        self.restart()

    def restart(self) -> None:
        self._seen_progress = self.progress
        self._busy_since = self._blocked_since = real.monotonic()
        self._time_used = b""

    def has_stalled(self, native_id: int | None, *, is_patient: bool) -> bool:
        """Return True if the holder is blocked, or has long passed no point for a switch."""
        if self.progress != self._seen_progress:
            self.restart()
        time_used, waits_in = _read(native_id, "schedstat"), _read(native_id, "wchan")
        now = real.monotonic()
        if time_used != self._time_used or not is_blocked(native_id):
            self._time_used, self._blocked_since = time_used, now
        is_doubtful = is_patient and (b"futex" in waits_in or len(waits_in) < 2)
        if now - self._blocked_since >= (_ON_A_LOCK_SECONDS if is_doubtful else _BLOCKED_SECONDS):
            return True
        return now - self._busy_since >= (_PATIENT_SECONDS if is_patient else _IMPATIENT_SECONDS)
