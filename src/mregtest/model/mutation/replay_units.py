"""Divides a suite into units: the tests that are always replayed together.

A test's trace can depend on the tests before it. If it ran beside whichever others were needed, a
verdict could depend on the shard. A fork for each test would cost more than most tests do.
"""

from itertools import groupby

from mregtest.model.mutation.baseline import WorldBaseline
from mregtest.model.mutation.ordering import is_costly
from mregtest.model.source import file_of

Unit = tuple[str, ...]

_MOST_TESTS = 8


def replay_units(plain: WorldBaseline) -> list[Unit]:
    """Return the units, in the order of the suite.

    A file whose tests share state is one unit. In any other, a costly test is a unit of its own,
    and the rest go with a few neighbours.
    """
    group = plain.group
    sharing = {*map(file_of, group.fragile_tests), *group.lingering}
    units: list[Unit] = []
    for file, positions in plain.positions_by_file.items():
        results = [plain.results[at] for at in positions]
        if file in sharing:
            units.append(tuple(result["name"] for result in results))
            continue
        for costly, neighbours in groupby(results, is_costly):
            names, size = [result["name"] for result in neighbours], 1 if costly else _MOST_TESTS
            units += [tuple(names[at : at + size]) for at in range(0, len(names), size)]
    return units
