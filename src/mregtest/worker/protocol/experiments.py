"""The experiments that `explain` can ask a worker to run.

A site is an expression through which a difference may enter a run. Most experiments hold every
site, which means that it gives the same value in every world, except the sites that are free.
These are named tuples because every worker imports them, and dataclasses take longer to define.
"""

from typing import NamedTuple


class Interception(NamedTuple):
    """Give the plain world's answer to each call that consults one axis."""

    axis: str
    at_new_files: bool = False  # Hold the umask where a file is made, and not where it is read.


class Ordering(NamedTuple):
    """Give every set one order, and `id` and `hash` fixed values."""

    shuffle: int = 0  # The seed that orders the sets at free sites. With 0 they are reversed.
    backwards: bool = False  # Whether the order at held sites is the opposite of the usual one.


class StateRestoring(NamedTuple):
    """Undo what each round of calls leaves behind, or find the lines that leave it."""

    modules: tuple[str, ...] = ()  # They are imported before the state is first saved.
    watched: str | None = None  # The key of a state location. If given, nothing is undone.
    watched_round: int = 0  # Writes to it are noted in this round, from 1, and in the next.


class ValueFollowing(NamedTuple):
    """Note the values that go into and come out of each statement of one scenario."""

    scenario: str
    mark: str = ""  # The text by which the traces differ. Values that contain it are marked.


class Switching(NamedTuple):
    """Make only the free switches of a further schedule."""

    makes_all: bool = False


class LineReach(NamedTuple):
    """Note whether the run reaches any of these lines."""

    lines: dict[str, list[int]]  # By the real path of their file.


Method = Interception | Ordering | StateRestoring | ValueFollowing | Switching | LineReach


class Experiment(NamedTuple):
    """One run under one method."""

    method: Method
    free: frozenset[str] = frozenset()  # The keys of the sites that are not held.
    routed: frozenset[str] = frozenset()  # The sites that are free by route, and not by key.
    ordering: Ordering | None = None  # It keeps addresses from disturbing another method.
    seconds: int = 0  # The time after which each process of the run ends itself.
    notes_file: str = ""  # Where those processes write what they find.
