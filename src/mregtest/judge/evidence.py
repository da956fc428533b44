"""Turns a catch into a verdict with its evidence, and a miss into one with advice."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Literal

from mregtest.engine.workspace import Workspace
from mregtest.judge.infection_advice import advice_for
from mregtest.judge.located import LocatedMutant
from mregtest.judge.nearest import nearest_tests, ranked
from mregtest.judge.observer import Observer
from mregtest.judge.suite import Suite
from mregtest.judge.survivor_advice import advice_for_survivor, lacks_threads
from mregtest.judge.trials import Catch
from mregtest.replay.unfolding import unfolded
from mregtest.replay.verdicts import Errored, Flagged, Inert, Survived, TimedOut, Unreached
from mregtest.trace.comparison.divergence import first_divergence
from mregtest.trace.lines import REFUSED_WRITE, FoldedDivergence, event_line, trace_hash
from mregtest.trace.private_names import without_private_names


def verdict_on_catch(
    catch: Catch, workspace: Workspace, *, keeps_traces: bool
) -> Flagged | TimedOut | Errored:
    """Return the verdict of a catch. With `keeps_traces`, both traces are stored."""
    (trial, test, was, now), lines = catch, workspace.trace_lines
    suite, world, name = trial.suite, trial.world, trial.suite.source.full_name(test)
    if now["outcome"] == "fault":
        return Errored(now["detail"])
    if limit := now.get("limit"):
        where = "importing it" if now.get("at_load") else name
        return TimedOut(f"{where} ran past its {limit.removesuffix('s')} limit in world {world}.")
    is_unsteady = suite.trust_in(test).level == "outcome"
    if was is None or (is_unsteady and now["outcome"] != "passed"):
        before, after = [event_line("outcome", "passed")], list(lines(now["hash"]))[-1:]
        is_apart = False
    else:
        before, after = _up_to_difference(*map(suite.compared_lines, (was, now)))
        is_apart = is_unsteady or (
            suite.is_tests and was["hash"] != suite.verdicts[test].scenario.results[0]["hash"]
        )
    divergence = first_divergence(before, after, run=world.index)
    assert divergence is not None
    if was is not None and not suite.is_tests:
        hashes = was["hash"], now["hash"]
    else:  # What a test does after its first difference may vary, so both hashes stop there.
        digest_of = workspace.store_trace if keeps_traces else trace_hash
        hashes = digest_of(b"".join(before)), digest_of(b"".join(after))
    last = max(len(before), len(after)) - 1
    how = _how(*(next(iter(own[last:]), None) for own in (before, after)))
    return Flagged(how, name, str(world), *hashes, divergence, is_apart)


def _up_to_difference(
    one: Iterable[bytes], other: Iterable[bytes]
) -> tuple[list[bytes], list[bytes]]:
    """Return the lines of two traces, up to and including the first that differs."""
    before: list[bytes] = []
    after: list[bytes] = []
    for old, new in zip_longest(one, other, fillvalue=b""):
        before += filter(None, [old])
        after += filter(None, [new])
        if old != new and without_private_names(old) != without_private_names(new):
            break
    return before, after


def with_exact_place(
    verdict: Flagged, catch: Catch, observer: Observer, workspace: Workspace
) -> Flagged:
    """If a test differs within a digest, run it with and without the mutant to look inside."""
    trial, test = catch.trial, catch.test
    if not (trial.suite.is_tests and isinstance(verdict.divergence, FoldedDivergence)):
        return verdict

    def rerun(folder: str) -> Iterator[tuple[str, Iterable[bytes], Iterable[bytes]]]:
        runs = [observer.observe(one.up_to(test), folder) for one in (trial, trial.control())]
        was, now = trial.suite.difference(test, *runs) or (None, None)
        if was and now:
            yield test, trial.suite.compared_lines(was), trial.suite.compared_lines(now)

    found = unfolded(workspace, trial.world, rerun)
    return replace(verdict, divergence=found.get(test, verdict.divergence))


def verdict_on_miss(one: LocatedMutant, suites: Sequence[Suite]) -> Survived | Inert | Unreached:
    runs = [(suite, world) for suite in suites for world in suite.worlds if world in suite.runs]
    site, line = one.site, [one.location.probe]

    def is_reached(probes: Sequence[str]) -> bool:
        return any(suite.is_reached(probes, world) for suite, world in runs)

    def is_seen(probes: Sequence[str]) -> bool:
        return any(
            suite.is_reached_at_load(probes, world)
            or any(suite.trust_in(test).judges_mutants for test in suite.reaching(probes, world))
            for suite, world in runs
        )

    if not is_reached(line):
        return Unreached("no scenario runs this line; add one that does.")
    if not is_seen(line):
        return Unreached("only tests that were left out run this line; mend them.")
    if site and is_reached([site.seen]) and not is_reached(site.marks):
        ends = (suite.runs[world].finished for suite, world in runs)
        return Inert(advice_for(site, [end["bounds"] for end in ends if end]))
    if site and site.droppable and is_reached([site.seen]) and not is_seen(site.doubts):
        return Inert("only tests that were left out make this change matter; mend them.")
    calls = {
        suite.source.full_name(test): suite.results[test]
        for suite in suites
        for reaching in [suite.reaching(line)]
        for test in (*filter(reaching.__contains__, nearest_tests(suite, one)), *reaching)
    }
    advice = advice_for_survivor(one.mutant, one.location, one.source_map, calls)
    return Survived(advice, lacks_threads(one.mutant, one.location, calls))


def nearest_scenario(one: LocatedMutant, suites: Sequence[Suite]) -> str | None:
    """Return the scenario that comes closest to a mutant: to its line, its function or its file."""
    own = [one.location.function.probe] if one.location.function else []
    for probes in ([one.location.probe], own, [other.probe for other in one.source_map.functions]):
        for suite in suites:
            for test in ranked(suite, one, suite.reaching(probes)):
                if suite.trust_in(test).judges_mutants:
                    return suite.source.full_name(test)
    return None


def _how(
    expected: bytes | None, actual: bytes | None
) -> Literal["trace", "assertion", "exception"]:
    """Return how the mutant showed, going by the first event that differed."""
    if actual is None:
        return "trace"
    if actual.startswith(b'["outcome",') and b"failed" in actual:
        return "assertion" if b'"AssertionError"' in actual else "exception"
    for opening in (b'["raise",', b'["exception",'):
        if actual.startswith(opening) and not (expected or b"").startswith(opening):
            return "assertion" if b'"AssertionError"' in actual[:200] else "exception"
    stopped = (b'["exit",', b'["%s",' % REFUSED_WRITE.encode())
    return "exception" if actual.startswith(stopped) else "trace"
