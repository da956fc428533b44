"""Chooses the few tests that a mutant faces apart from the whole suite."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate

from mregtest._interleaving import interleaved
from mregtest.judge.located import LocatedMutant
from mregtest.judge.suite import Suite, Tests
from mregtest.worker.protocol.source import file_of

_NEAREST = 24
_IN_OTHER_WORLDS = 4
_FILES_TO_COLLECT = 3
_SLOW_STEPS = 100_000
_SLOW_SECONDS = 0.5
_QUICK_SECONDS = 0.1
_MOST_TESTS_WITH_A_WORD = 40
_WORD = re.compile(r"[^\W\d_]{3,}")


def cost(suite: Suite, test: str) -> int:
    """Return 0 for a cheap test, and for a slow one a number that grows with its seconds."""
    call = suite.results.get(test)
    if call is None:
        return 0
    is_slow = call["python"] or call["steps"] > _SLOW_STEPS or call["seconds"] > _SLOW_SECONDS
    # Seconds are counted in doublings, so that a busy machine changes few choices.
    return (1 + int(call["seconds"] / _SLOW_SECONDS).bit_length()) * is_slow


def weight(suite: Suite, test: str) -> int:
    """Return for how many quick tests this one counts, where only a few are to run."""
    is_quick = test not in suite.results or suite.results[test]["seconds"] < _QUICK_SECONDS
    return 1 if is_quick else _IN_OTHER_WORLDS


def by_cost(suite: Suite, tests: Sequence[str]) -> list[str]:
    return sorted(tests, key=lambda test: (cost(suite, test), weight(suite, test)))


def spread(suite: Suite, tests: Sequence[str], most: int) -> Tests:
    """Return some cheap tests from all over these, or else the least slow one."""
    cheap = [test for test in tests if not cost(suite, test)]
    cheap = [test for test in cheap if weight(suite, test) == 1] or cheap
    chosen = cheap[:: 1 + (len(cheap) - 1) // most] if cheap else ()
    return suite.in_order(chosen or [min(tests, key=lambda test: cost(suite, test))])


def nearest_tests(suite: Suite, one: LocatedMutant) -> list[str]:
    """Return a few trusted tests that are likely to notice the mutant, the likeliest first."""
    probes = suite.probes_of(one)
    reaching = ranked(suite, one, suite.reaching(probes))
    if not suite.is_reached_at_load(probes):
        return _few(suite, reaching, _NEAREST)
    # Each run imports the code anew, and collecting costs more than the tests do.
    found = _few(suite, [*_named_after(suite, one), *reaching, *_users(suite, one)], 4 * _NEAREST)
    files = [*dict.fromkeys(map(file_of, found))][:_FILES_TO_COLLECT]
    return _few(suite, (test for test in found if file_of(test) in files), 2 * _NEAREST)


def tests_for_other_worlds(suite: Suite, one: LocatedMutant) -> list[str]:
    """Return a few tests that enter the mutant's function, and run its line or use an axis."""
    axes, function = one.mutant.axes, one.location.function or one.location.default_of
    on_its_line = set(suite.reaching([one.location.probe]))
    tests = ranked(suite, one, suite.reaching([function.probe]) if function else ())
    if suite.is_reached_at_load([one.location.probe]):
        tests += nearest_tests(suite, one)

    def touched(test: str) -> set[str]:
        return set(suite.results[test]["touched"])

    if axes is not None and not set(axes) - {"schedule"}:
        # It adds no use of an axis, so only a test's own use can give it another input.
        tests = [test for test in tests if touched(test) and cost(suite, test) <= 1]
    tests.sort(key=lambda test: (touched(test).isdisjoint(axes or ()), not touched(test)))
    tests.sort(key=partial(weight, suite))
    # One that misses the line here may run it in another world, so both kinds are taken.
    by_line = sorted(tests, key=lambda test: test not in on_its_line)
    return _few(suite, interleaved([by_line, tests]), _IN_OTHER_WORLDS)


def _few(suite: Suite, tests: Iterable[str], most: int) -> list[str]:
    """Return the first cheap tests that are trusted, or else the first slow one."""
    trusted = [test for test in dict.fromkeys(tests) if suite.trust_in(test).judges_mutants]
    cheap = [test for test in trusted if not cost(suite, test)]
    before = accumulate((weight(suite, test) for test in cheap), initial=0)
    return [test for test, used in zip(cheap, before, strict=False) if used < most] or trusted[:1]


def ranked(suite: Suite, one: LocatedMutant, tests: Iterable[str]) -> list[str]:
    """Put first the tests that seem to be about the mutated function, one case of each."""
    name = one.mutant.function.rpartition(".")[2].strip("_").lower()

    def rank(test: str) -> tuple[int, int, bool, bool, int]:
        has_threads = "schedule" in suite.results[test]["touched"]
        functions = _functions_in(tuple(suite.results[test]["hits"]))
        is_unrelated = name not in test.lower()
        return cost(suite, test), weight(suite, test), has_threads, is_unrelated, functions

    cases = defaultdict(list)
    for test in sorted(filter(suite.results.__contains__, tests), key=rank):
        cases[test.partition("[")[0]].append(test)
    places = {test: place for own in cases.values() for place, test in enumerate(own)}
    return sorted(places, key=places.__getitem__)


@cache
def _functions_in(hits: tuple[str, ...]) -> int:
    return sum("::" in probe for probe in hits)


def _named_after(suite: Suite, one: LocatedMutant) -> list[str]:
    """Return the tests whose names share a rare word with the mutant's line, closest first.

    A line that runs at import is often a row of a table, and a test's parameters name that row.
    """
    names = {test: test.partition("::")[2].lower() for test in suite.tests}
    closeness: dict[str, float] = defaultdict(float)
    for word in set(_WORD.findall(one.source_map.lines[one.mutant.span.line - 1].lower())):
        holders = [test for test, name in names.items() if word in name]
        for test in holders if len(holders) <= _MOST_TESTS_WITH_A_WORD else ():
            closeness[test] += round(1000 / len(holders))
    return sorted(suite.in_order(closeness), key=lambda test: -closeness[test])[
        :_MOST_TESTS_WITH_A_WORD
    ]


def _users(suite: Suite, one: LocatedMutant) -> Iterator[str]:
    """Yield the tests of the functions that use what the mutant's statement binds, then others."""
    source_map, line = one.source_map, one.mutant.span.line
    statement = one.location.statement
    stored = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    names = {node.id for node in stored if isinstance(node.ctx, ast.Store)}
    names.add(getattr(statement, "name", "\0"))
    using, following = [], []
    for function in source_map.functions:
        text = "\n".join(source_map.lines[function.lines[0] - 1 : function.lines[1]])
        if any(name in text for name in names):
            using.append(function.probe)
        if function.lines[1] >= line:
            following.append(function.probe)
    every = [function.probe for function in source_map.functions]
    for probes in (using, following[:3], every):
        yield from ranked(suite, one, suite.reaching(probes))[: 4 * _NEAREST]
    yield from suite.tests[:_NEAREST]
