"""The `address` axis: where objects lie in memory."""

import random
import sys
from collections.abc import Callable
from functools import partial
from itertools import repeat, starmap

from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.axis_definition import AxisDefinition, AxisHooks
from mregtest.worlds.world import Draw

# Arguments of Linux's `personality` system call.
_ADDR_NO_RANDOMIZE = 0x0040000
_ADDR_COMPAT_LAYOUT = 0x0200000
_QUERY = 0xFFFFFFFF

_PAGE_SIZE = 4096
_BYTES_HEADER = sys.getsizeof(b"")
_LARGEST_POOLED = 512
# A free-threaded build has larger headers, so no bytes object fits in its smallest classes.
_SIZE_CLASSES = [size for size in range(48, _LARGEST_POOLED + 1, 16) if size > _BYTES_HEADER]

# There is one factory for each size class of the allocator, for each type with a free list of
# its own, and for a few sizes that go to malloc, as classes do.
_FACTORIES: tuple[Callable[[], object], ...] = (
    object,
    partial(complex, 0, 1),
    partial(float, 1),
    [None].copy,
    {None: None}.copy,
    *(partial(tuple, [None] * length) for length in (1, 2, 3)),
    *(partial(bytes, size - _BYTES_HEADER) for size in _SIZE_CLASSES),
    *(partial(bytes, size) for size in (600, 1000, 1700)),
)


class HeapLayout(AxisHooks):
    """Moves the user's objects in memory, by allocating and freeing other objects before them."""

    def __init__(self, context: AxisContext, draw: Draw | None) -> None:
        self._context = context
        # The plain world leaves the heap as it is.
        self._draw = None if draw is None or draw.plain else draw
        self._padding: list[object] = []
        self._kept: list[object] = []
        if self._draw is not None:
            self._pad(self._draw)
            self._leave_holes(self._draw, context.lineage)

    def begin(self) -> None:
        # Most runs are in the plain world, and it is enough that the others differ from it.
        if self._draw is not None and not self._draw.plain:
            self._leave_holes(self._draw, self._context.call)

    def shake(self, draw: Draw) -> None:
        self._draw = draw
        self._leave_holes(draw)

    def _pad(self, draw: Draw) -> None:
        """Move the high bits of later addresses: fill some pools, and displace new arenas."""
        pooled = _LARGEST_POOLED - _BYTES_HEADER
        self._padding = [bytes(pooled) for _ in range(draw.number("pools") % 2048)]
        # These pages are never touched, so they cost address space and no memory.
        pages = 256 + draw.number("arenas") % 4096
        self._padding.append(bytes(pages * _PAGE_SIZE))

    def _leave_holes(self, draw: Draw, *purpose: object) -> None:
        """Leave free blocks in every size class, which later objects fill in a shuffled order."""
        generator = random.Random(draw.number(*purpose))
        # This runs before every test, so the loops over blocks are left to C: `starmap` calls a
        # function again and again, and a sort by random keys is a shuffle.
        blocks: list[object] = []
        for factory in _FACTORIES:
            blocks += starmap(factory, repeat((), generator.randrange(12, 36)))
        random_keys = starmap(generator.random, repeat(()))
        blocks.sort(key=partial(next, random_keys))
        self._kept = blocks[: len(blocks) // 3]


def fix_addresses(draw: Draw | None = None) -> bool:
    """Turn address randomisation off for the processes that this thread starts, if possible.

    Odd runs map libraries elsewhere. That moves `None` and the built-in types, which no change
    to the heap can do.
    """
    if sys.platform != "linux":
        return False
    try:
        # Imported here to spare the start-up time of workers, and since some builds lack it.
        import ctypes

        personality = ctypes.CDLL(None).personality
    except (ImportError, OSError, AttributeError):
        return False
    personality.argtypes = [ctypes.c_ulong]
    current = personality(_QUERY)
    if current == -1:
        return False
    fixed = (current & ~_ADDR_COMPAT_LAYOUT) | _ADDR_NO_RANDOMIZE
    layout = _ADDR_COMPAT_LAYOUT if draw and draw.index % 2 else 0
    # A container may allow the one flag and refuse the other.
    return any(personality(flags) != -1 for flags in (fixed | layout, fixed))


AXIS = AxisDefinition(name="address", install=HeapLayout)
