"""Python's side of the preloaded library, which gives a world to code that is not Python.

The library is `src/native/world.c`. All the processes of one worker share one file with it.
"""

import mmap
import os
import struct
from collections.abc import Mapping
from enum import IntEnum, auto
from os.path import dirname, exists, join
from zlib import crc32

from mregtest.interpreter import real

LIBRARY = join(dirname(__file__), "libworld.so")
IS_BUILT = exists(LIBRARY)
STATE_FILE = "native"

# A set of axes is stored with one bit for each, in this order.
_AXES = ("clock", "entropy", "dir-order", "host")


class Field(IntEnum):
    """The 64-bit numbers of the shared file, in their order."""

    AXES = 0  # Those that the world answers.
    WALL = auto()  # Python's wall clock, in nanoseconds.
    FILE_AGE = auto()  # How much older the project's files are than on the disk.
    COPY_BEGAN = auto()  # The project's files are those that were copied between these real times.
    COPY_ENDED = auto()
    ENTROPY_KEY = auto()
    ORDER = auto()  # Listings are sorted (0), reversed (1) or shuffled (2).
    ORDER_KEY = auto()
    PROXY_PORT = auto()  # A connection to this local port leaves the machine.
    PYTHON_READS_DEVICE = auto()  # Python itself has opened /dev/urandom.
    IS_LOADED = auto()
    IS_ONLINE = auto()  # A connection has left the machine, so entropy and the clock are real.
    HAS_ANSWERED = auto()  # The world has given entropy or the time.
    MUST_RESTART = auto()  # A connection was refused, since both of those hold.
    # The rest start afresh for each call.
    TOUCHED = auto()
    UNVARIED = auto()
    MIXED_CLOCKS = auto()  # Some code has seen real time, which may disagree with the world's.
    POSITION = auto()  # In the stream of entropy.
    UNJOINED = auto()  # The programs that were started, less those that loaded the library.
    WAITED = auto()  # How far native waits have moved the clock.
    READS = auto()
    FIRST_READ = auto()
    LAST_READ = auto()


def axis_bit(axis: str) -> int:
    return 1 << _AXES.index(axis)


def packed(values: Mapping[Field, int]) -> bytes:
    """Return the content of a shared file that has these values, and 0 in every other field."""
    return struct.pack(f"{len(Field)}Q", *(values.get(field, 0) for field in Field))


def must_restart(content: bytes) -> bool:
    return any(memoryview(content).cast("Q")[Field.MUST_RESTART : Field.MUST_RESTART + 1])


def preload_variables(variables: Mapping[str, str], library: str) -> dict[str, str]:
    """Return what to change in an environment so that its programs load the library."""
    preloaded = variables.get("LD_PRELOAD", "")
    if not library or library in preloaded:
        return {}
    # A program that was built with AddressSanitizer refuses to start behind another library.
    sanitizer = filter(None, ("verify_asan_link_order=0", variables.get("ASAN_OPTIONS")))
    return {"LD_PRELOAD": f"{preloaded} {library}".strip(), "ASAN_OPTIONS": ":".join(sanitizer)}


class NativeState:
    """The shared file, as one process sees it."""

    def __init__(self, worker_dir: str, *, sets_clock: bool) -> None:
        """Only the process that runs the scenario `sets_clock`. Its children have their own."""
        self.sets_clock = sets_clock
        self._values = memoryview(bytearray(packed({}))).cast("q")
        if worker_dir:
            with real.open(os.fsencode(join(worker_dir, STATE_FILE)), "r+b") as file:
                self._values = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")

    @property
    def is_loaded(self) -> bool:
        return bool(self._values[Field.IS_LOADED])

    @property
    def unjoined_programs(self) -> int:
        """How many of the call's programs have not loaded the library, or are Pythons."""
        return self._values[Field.UNJOINED]

    @property
    def has_mixed_clocks(self) -> bool:
        return bool(self._values[Field.MIXED_CLOCKS])

    def note_mixed_clocks(self) -> None:
        self._values[Field.MIXED_CLOCKS] = 1

    @property
    def copying_time(self) -> range:
        """The real nanoseconds in which the project was copied. The run began at their end."""
        return range(self._values[Field.COPY_BEGAN], self._values[Field.COPY_ENDED])

    def axes(self, field: Field) -> list[str]:
        bits = self._values[field]
        return [axis for axis in _AXES if bits & axis_bit(axis)] if bits else []

    def begin(self, call: str) -> None:
        """Start a call, whose entropy depends on its name and on no earlier call."""
        for field in range(Field.TOUCHED, len(Field)):
            self._values[field] = 0
        self._values[Field.POSITION] = crc32(call.encode(errors="replace")) << 30

    def set_clock(self, microseconds: int) -> None:
        if self.sets_clock:
            self._values[Field.WALL] = min(microseconds * 1000, 2**62)

    def note_python_device(self) -> None:
        self._values[Field.PYTHON_READS_DEVICE] = 1
