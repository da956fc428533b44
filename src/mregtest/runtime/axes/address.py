"""The `address` axis: where objects lie in memory."""

import random
import sys
from collections.abc import Callable
from functools import partial
from itertools import repeat, starmap

from mregtest.model.world import Draw

_NO_RANDOMIZATION = 0x0040000
_OTHER_LAYOUT = 0x0200000
_QUERY = 0xFFFFFFFF
_BYTES_HEADER = sys.getsizeof(b"")
_LARGEST_POOLED = 512
# A free-threaded build has larger headers, so no bytes object fits in its smallest classes.
_SIZE_CLASSES = [size for size in range(48, _LARGEST_POOLED + 1, 16) if size > _BYTES_HEADER]

# One maker for each size class of the allocator, for each type with a free list of its own,
# and for a few sizes that go to malloc, as classes do.
_MAKERS: tuple[Callable[[], object], ...] = (
    object,
    partial(complex, 0, 1),
    partial(float, 1),
    [None].copy,
    {None: None}.copy,
    *(partial(tuple, [None] * length) for length in (1, 2, 3)),
    *(partial(bytes, size - _BYTES_HEADER) for size in _SIZE_CLASSES),
    *(partial(bytes, size) for size in (600, 1000, 1700)),
)


class Heap:
    def __init__(self) -> None:
        self._ballast: list[object] = []
        self._held: list[object] = []

    def shift(self, draw: Draw) -> None:
        """Move the high bits of later addresses: fill some pools, and displace new arenas."""
        pooled = _LARGEST_POOLED - _BYTES_HEADER
        self._ballast = [bytes(pooled) for _ in range(draw.number("pools") % 2048)]
        # Its pages are never touched, so it costs address space and no memory.
        self._ballast.append(bytes((256 + draw.number("arenas") % 4096) * 4096))

    def stir(self, draw: Draw, *purpose: object) -> None:
        """Leave holes in every size class, to be filled in a shuffled order."""
        chance = random.Random(draw.number(*purpose))
        # This runs before every test, so the loops over blocks are left to C.
        blocks: list[object] = []
        for make in _MAKERS:
            blocks += starmap(make, repeat((), chance.randrange(12, 36)))
        blocks.sort(key=partial(next, starmap(chance.random, repeat(()))))
        self._held = blocks[: len(blocks) // 3]


def fix_addresses(draw: Draw | None = None) -> bool:
    """Turn address randomisation off for the processes that this thread starts, if possible.

    Odd runs map libraries elsewhere, which moves `None` and built-in types as no stirring can.
    """
    if sys.platform != "linux":
        return False
    try:
        import ctypes

        personality = ctypes.CDLL(None).personality
    except (ImportError, OSError, AttributeError):
        return False
    personality.argtypes = [ctypes.c_ulong]
    current = personality(_QUERY)
    layout = _OTHER_LAYOUT if draw and draw.index % 2 else 0
    wanted = current & ~_OTHER_LAYOUT | _NO_RANDOMIZATION
    # A container may allow the one flag and refuse the other.
    return current != -1 and any(personality(it) != -1 for it in (wanted | layout, wanted))
