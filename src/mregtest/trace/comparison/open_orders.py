"""Decides which events of a test's threads differ only because their order is left open.

A group is the events of one kind from one function.
"""

from collections.abc import Mapping, Sequence

# The hash of each group in one run, by the group's name.
ThreadEvents = Mapping[bytes, str]


def differing_groups(runs: Sequence[ThreadEvents]) -> set[bytes]:
    names = {name for run in runs for name in run}
    return {name for name in names if len({run.get(name) for run in runs}) > 1}


def open_groups(
    worlds: Sequence[ThreadEvents],
    *,
    plain_twice: Sequence[ThreadEvents],
    plain_schedule: Sequence[ThreadEvents],
) -> frozenset[bytes]:
    """Return the groups that differ between `worlds` for no reason but the schedule.

    `plain_twice` are two more runs of the plain world. `plain_schedule` are runs of the worlds that
    differed, each with the plain world's schedule.
    """
    by_chance = differing_groups(plain_twice)
    by_other_axes = differing_groups([plain_twice[0], *plain_schedule]) - by_chance
    return frozenset(differing_groups(worlds) - by_other_axes)
