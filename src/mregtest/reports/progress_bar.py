"""Shows progress on stderr: a live bar on a terminal, and an occasional line anywhere else."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING

from mregtest.reports.text import printable

if TYPE_CHECKING:
    from rich.live import Live

_BAR_SECONDS = 0.5  # How often the bar is redrawn.
_LINE_SECONDS = 10.0
_SILENT_SECONDS = 60.0  # A longer silence looks like a hang, and some CI services end such a job.
_SHORT_SECONDS = 5.0  # Work that takes less needs no results before its report.


class ProgressDisplay:
    """The progress of a run and of its current stage, which any thread may report to.

    `advance` only counts. The thread that `progress()` starts calls `draw` at its own pace.
    """

    def __init__(self, *, bar: bool, clock: Callable[[], float] = monotonic) -> None:
        self._bar = bar
        self._clock = clock
        self._lock = threading.RLock()
        self._live: Live | None = None
        self._label = ""
        self._done = self._total = 0
        self._opened = self._started = clock()
        self._first: tuple[float, int] | None = None  # The time and count of the first advance.
        self._expected: tuple[float, float] | None = None
        self._share = 0.0  # Of the whole run, as the bar shows it. It never falls.
        self._written: tuple[str, int] | None = None  # The label and count last printed.
        self._written_at = self._opened

    def stage(self, label: str, total: int) -> None:
        """Begin a stage of `total` steps. A total of 0 means that the number is unknown."""
        with self._lock:
            self._label, self._done, self._total = printable(label), 0, total
            self._started, self._first = self._clock(), None
            if total and not self._bar:
                self.draw()

    def advance(self, count: int = 1) -> None:
        with self._lock:
            self._done += count
            self._first = self._first or (self._clock(), self._done)

    def note(self, text: str) -> None:
        """Print a line that stays, above the bar if there is one."""
        with self._lock:
            if self._live:
                self._live.console.out(printable(text), highlight=False)
            else:
                _write(printable(text))

    def expect(self, seconds: float, later_seconds: float) -> None:
        """Say how long the present or next stage is likely to take, and all those after it."""
        self._expected = seconds, later_seconds

    def result(self, text: str) -> None:
        """Print a result as it comes."""
        if self._clock() - self._opened >= _SHORT_SECONDS:
            self.note(text)

    def draw(self) -> None:
        """Redraw the bar, or without one, print a line after progress or a long silence."""
        with self._lock:
            if not self._label:
                return
            state, now = (self._label, self._done), self._clock()
            if self._bar:
                self._draw_bar()
            elif self._written != state or now - self._written_at >= _SILENT_SECONDS:
                self._written, self._written_at = state, now
                _write(f"{self._label}: {self._status()}")

    def close(self) -> None:
        """Erase the bar and show the cursor again."""
        with self._lock:
            if self._live:
                self._live.stop()
                self._live = None

    def _seconds_left(self) -> float | None:
        """Return the time until the run ends, or if nothing was expected, until the stage does."""
        seconds, later = self._expected or (None, 0)
        # The pace counts from the first step, which may be start-up or a batch from the cache.
        if self._first and self._first[1] < self._done < self._total:
            pace = (self._clock() - self._first[0]) / (self._done - self._first[1])
            return pace * (self._total - self._done) + later
        if seconds is None:
            return None
        if 0 < self._total <= self._done:
            return later
        # A stage that takes longer than expected is taken to be two thirds done.
        spent = self._clock() - self._started
        return max(seconds - spent, spent / 2) + later

    def _status(self) -> str:
        """Return the count and the time left, or the time spent if the total is unknown."""
        if not self._total:
            return _duration(self._clock() - self._started)
        status, left = f"{min(self._done, self._total):,}/{self._total:,}", self._seconds_left()
        return f"{status}, {_duration(left)} left" if left else status

    def _bar_position(self) -> tuple[float | None, float]:
        """Return the length of the bar and how much of it is done."""
        if self._expected is None:
            return self._total or None, self._done
        spent = self._clock() - self._opened
        self._share = max(self._share, spent / (spent + (self._seconds_left() or 0) + _BAR_SECONDS))
        return 1, self._share

    def _draw_bar(self) -> None:
        # Imported late because rich is slow to import, and short work never shows a bar.
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        if self._live is None:
            self._live = Live(
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        row = Table.grid(padding=(0, 2))
        row.add_row(
            Text(self._label, "bold"),
            ProgressBar(*self._bar_position(), width=30, complete_style="cyan"),
            Text(self._status()),
        )
        self._live.update(row, refresh=True)


# The displays of the `progress()` blocks that are running, innermost last.
_open_displays: list[ProgressDisplay] = []


def print_note(text: str) -> None:
    """Print a line on stderr, above the progress bar if one is showing."""
    innermost = _open_displays[-1:]  # A copy, since another thread may end the block.
    if innermost:
        innermost[0].note(text)
    else:
        _write(printable(text))


@contextmanager
def progress() -> Iterator[ProgressDisplay]:
    """Yield a display that is redrawn in the background until the block ends."""
    bar = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    shown = ProgressDisplay(bar=bar)
    finished = threading.Event()

    def keep_drawing() -> None:
        while not finished.wait(_BAR_SECONDS if bar else _LINE_SECONDS):
            shown.draw()

    drawer = threading.Thread(target=keep_drawing, name="mregtest-progress", daemon=True)
    drawer.start()
    _open_displays.append(shown)
    try:
        yield shown
    finally:
        finished.set()
        drawer.join()
        shown.close()
        _open_displays.remove(shown)


def _write(line: str) -> None:
    try:
        # One write keeps the lines of two threads apart.
        sys.stderr.write(line + "\n")
        sys.stderr.flush()
    except BrokenPipeError:  # The reader has gone, which is no reason to stop the work.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(max(1, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"
