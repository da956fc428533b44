"""Divides a suite into units: the tests that are always replayed together.

A test's trace can depend on the tests before it. If it ran beside whichever others were needed, a
verdict could depend on the shard. A fork for each test would cost more than most tests do.
"""

from mregtest.model.mutation.baseline import WorldBaseline
from mregtest.model.mutation.ordering import is_costly
from mregtest.model.source import file_of

Unit = tuple[str, ...]

_MOST_TESTS = 8


def replay_units(plain: WorldBaseline) -> list[Unit]:
    """Return the units, file by file.

    A costly test is a unit of its own. The rest go with a few neighbours, or with their whole file
    if its tests share state.
    """
    group = plain.group
    sharing = {*map(file_of, group.fragile_tests), *group.lingering}
    units: list[Unit] = []
    for file, positions in plain.positions_by_file.items():
        results = [plain.results[at] for at in positions]
        cheap = [result["name"] for result in results if not is_costly(result)]
        size = len(results) if file in sharing else _MOST_TESTS
        units += [tuple(cheap[at : at + size]) for at in range(0, len(cheap), size)]
        units += [(result["name"],) for result in results if is_costly(result)]
    return units
