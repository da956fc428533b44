"""The one place where an interceptor learns which world to answer from."""

import itertools
import sys
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mregtest.model.world import BUILT_IN_AXES, Draw, World

Observer = Callable[[str], bool]

# Not empty while a module is being imported. What a lazy import consumes is counted apart,
# or the first call in a process would see other values than the second.
imports_under_way: dict[str, object] = getattr(
    sys.modules["_frozen_importlib"], "_module_locks", {}
)


class AxisContext:
    def __init__(self, world: World, lineage: str) -> None:
        self.draws = {axis: world.draw(axis) for axis in BUILT_IN_AXES}
        self.lineage = lineage
        self.call = ""
        self.touched: set[str] = set()
        self.observer: Observer | None = None
        # Threads that are doing mregtest's own work, and see the real machine.
        self.outside: set[int] = set()

    def consult(self, axis: str) -> Draw | None:
        """The draw that answers this call, or None if the real machine does."""
        if self.outside and get_ident() in self.outside:
            return None
        self.touched.add(axis)
        if self.observer is not None:
            with self.without_world():
                if self.observer(axis):
                    return Draw(axis, 0, 0)
        return self.draws[axis]

    def is_outside(self) -> bool:
        return get_ident() in self.outside

    @contextmanager
    def without_world(self) -> Iterator[None]:
        if self.is_outside():
            yield
            return
        self.outside.add(get_ident())
        try:
            yield
        finally:
            self.outside.discard(get_ident())


class Stream:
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
    """Run 1 reverses every order, since a shuffle can leave two items as they were."""
    return draw.index % 8 == 1
