"""The state that the axes of one process share, and the helpers that several of them use."""

import itertools
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from mregtest.interpreter import cpython_names
from mregtest.worlds.native import NativeState
from mregtest.worlds.world import BUILT_IN_AXES, Draw, World

if TYPE_CHECKING:
    from mregtest._scenario import Clock
    from mregtest.worlds.axes.clock.timeline import Timeline

# What a process is: a worker that runs functions or tests, a command that is itself the scenario,
# or a process that the user's code started.
Role = Literal["scenario", "command", "child"]

# Called with an axis's name at each use of the axis. True asks for the plain world's value.
Observer = Callable[[str], bool]

# This is not empty while a module is being imported. The values that a lazy import consumes are
# counted apart, or the first call in a process would see other values than the second.
imports_under_way: dict[str, object] = cpython_names.lookup("_frozen_importlib:_module_locks")


class AxisContext:
    """Tells a patched function which draw to answer from, and notes which axes were used."""

    # What a scenario gets as `run.clock`. The clock axis sets it.
    run_clock: "Clock"

    def __init__(
        self, world: World, role: Role = "scenario", lineage: str = "", worker_dir: str = ""
    ) -> None:
        self.native = NativeState(worker_dir, sets_clock=role != "child")
        # If set, it is called with each statement that SQLite runs.
        self.on_sql: Callable[[str], None] | None = None
        # An axis calls this with its name, for a use that it cannot vary.
        self.note_unvaried: Callable[[str], None] = lambda axis: None
        self.world = world
        self.role = role
        self.draws = {axis: world.draw(axis) for axis in BUILT_IN_AXES}
        # A path that names this process by how it was started. It is empty in a worker.
        self.lineage = lineage
        # The name of the scenario or test that is running.
        self.call = ""
        # The clock axis sets this unless it is live. The schedule axis waits on it too.
        self.timeline: Timeline | None = None
        self.touched: set[str] = set()
        self.observer: Observer | None = None
        # The threads that are doing mregtest's own work, and so see the real machine.
        self.exempt_threads: set[int] = set()

    def consult(self, axis: str) -> Draw | None:
        """Note a use of the axis. Return the draw that answers it, or None if the machine does."""
        if self.exempt_threads and get_ident() in self.exempt_threads:
            return None
        self.touched.add(axis)
        if self.observer is not None:
            with self.without_world():
                if self.observer(axis):
                    return Draw(axis, 0, 0)
        return self.draws[axis]

    def is_exempt(self) -> bool:
        """Return True if this thread sees the real machine."""
        return get_ident() in self.exempt_threads

    @contextmanager
    def without_world(self) -> Iterator[None]:
        """Let this thread see the real machine inside the block."""
        if self.is_exempt():
            yield
            return
        self.exempt_threads.add(get_ident())
        try:
            yield
        finally:
            self.exempt_threads.discard(get_ident())


class ByteStream:
    """Bytes that depend only on the draw, the process's lineage, the call and their position."""

    def __init__(self, context: AxisContext) -> None:
        self._context = context
        self.restart()

    def restart(self) -> None:
        self._positions = itertools.count()
        self._import_positions = itertools.count(-1, -1)

    def take(self, draw: Draw, size: int) -> bytes:
        position = next(self._import_positions if imports_under_way else self._positions)
        return draw.bytes(self._context.lineage, self._context.call, position, size=size)


def reverses(draw: Draw) -> bool:
    """Return True in the runs that reverse every order: 1, 9, 17 and so on.

    A shuffle is not enough, since it can leave two items as they were.
    """
    return draw.index % 8 == 1
