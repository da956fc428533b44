"""What one group of scenarios does with no mutant, and how a run differs from that."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property

from mregtest.judge.located import LocatedMutant
from mregtest.replay.groups import ReplayVerdict, ScenarioGroup, WorldRun
from mregtest.replay.trust_rules import TrustLevel, trust_in_unsteady
from mregtest.trace.comparison.varying_fields import Path, steady_part
from mregtest.trace.lines import TraceLines, trace_hash
from mregtest.worker.protocol.results import CallResult
from mregtest.worlds.world import World

Tests = tuple[str, ...]

_COSTLY_FIXTURE_SECONDS = 0.1


class Suite:
    """A selection of tests, or one declared scenario, which is then its only test.

    A test that has not run in some world is taken to do there what it does in the plain one.
    """

    def __init__(
        self,
        group: ScenarioGroup,
        worlds: list[World],
        lines: TraceLines,
        *,
        has_values: bool = True,
    ) -> None:
        """Without values, a test's trace is only its outcome."""
        self.has_values = has_values
        self._lines = lines
        self._steady_hash = cache(lambda *key: trace_hash(b"".join(self._steady_lines(*key))))
        self.source = group.source
        self.is_tests = group.source.kind == "test"
        self.worlds = worlds
        self.runs: dict[World, WorldRun] = {}
        self.take_group(group)
        self.tests = tuple(name for name, one in self.results.items() if one["outcome"] != "died")
        self.fixtures = self.plain.finished.get("fixtures", []) if self.plain.finished else []
        self.trust: dict[str, TrustLevel] = {}
        self.doubts: dict[str, TrustLevel] = {}  # Less trust, since two controls have differed.
        self.verdicts: dict[str, ReplayVerdict] = {}
        self._positions = {name: position for position, name in enumerate(self.results)}
        self._reach: dict[World, dict[str, list[str]]] = {}
        self.add_runs(group.runs)

    def take_group(self, group: ScenarioGroup) -> None:
        """Take in the runs of the whole suite. Later ones may differ only in traces and worlds."""
        self.group, self.plain = group, group.runs[0]
        self.results = {name: calls[0] for name, calls in self.plain.calls.items()}
        self.runs[self.plain.world] = self.plain

    def add_runs(self, runs: Iterable[WorldRun]) -> None:
        """Take in runs with no mutant. Their calls replace earlier ones of the same tests."""
        for run in runs:
            earlier = self.runs.get(run.world, self.plain)
            kept = [call for call in earlier.sequence if call["name"] not in run.calls]
            loaded = run.loaded or earlier.loaded
            self.runs[run.world] = replace(run, sequence=kept + run.sequence, loaded=loaded)
            self._reach.pop(run.world, None)

    def guess(self, world: World) -> WorldRun:
        """Return what a control is likely to give in this world."""
        return self.runs.get(world, self.plain)

    def trust_in(self, test: str) -> TrustLevel:
        """Return the trust in a test. One that only a mutant brings about has just an outcome."""
        unknown = TrustLevel(None if test in self.results else "outcome")
        trust = self.trust.get(test, unknown)
        return self.doubts.get(test, trust) if trust.judges_mutants else trust

    def is_replayed(self, test: str) -> bool:
        return test in self.verdicts and self.verdicts[test].is_replayed

    def doubt(self, test: str, calls: Sequence[CallResult]) -> None:
        """Trust a test less if these calls, which are of one world and no mutant, differ."""
        if len({call["outcome"] for call in calls}) > 1:
            self.doubts[test] = TrustLevel("left-out", "it fails by chance.")
        elif len({call["hash"] for call in calls}) > 1:
            found = trust_in_unsteady([calls], self._lines)
            earlier = self.doubts.get(test, found)
            self.doubts[test] = replace(earlier, varying=earlier.varying | found.varying)

    def _varying(self, test: str) -> frozenset[Path]:
        known = (levels[test].varying for levels in (self.trust, self.doubts) if test in levels)
        return frozenset().union(*known)

    def compares_trace(self, test: str) -> bool:
        """Return True if more than a test's outcome counts."""
        is_steady = self.trust_in(test).level != "outcome"
        return self.has_values and (is_steady or bool(self._varying(test)))

    def compared_lines(self, call: CallResult) -> Iterable[bytes]:
        """Return a call's trace, without the fields that differ within one world."""
        return self._steady_lines(call["hash"], self._varying(call["name"]))

    def compared_hash(self, call: CallResult) -> str:
        varying = self._varying(call["name"])
        return self._steady_hash(call["hash"], varying) if varying else call["hash"]

    def _steady_lines(self, digest: str, varying: frozenset[Path]) -> Iterable[bytes]:
        return steady_part(self._lines(digest), varying) if varying else self._lines(digest)

    def in_order(self, tests: Iterable[str]) -> Tests:
        last = len(self._positions)
        return tuple(sorted(set(tests), key=lambda test: (self._positions.get(test, last), test)))

    @cached_property
    def costly_fixtures(self) -> dict[str, list[str]]:
        """The session fixtures that forks start after, each with the probes that it reached."""
        return {
            fixture["name"]: fixture["hits"]
            for fixture in self.fixtures
            if fixture["is_forkable"] and fixture["seconds"] > _COSTLY_FIXTURE_SECONDS
        }

    def _tests_by_probe(self, world: World) -> dict[str, list[str]]:
        """Return the tests that reach each probe. The empty name stands for loading."""
        world = world if world in self.runs else self.plain.world
        if world not in self._reach:
            run, index = self.runs[world], defaultdict(list)
            at_load = set(run.loaded["hits"] if run.loaded else ())
            for probe in at_load.union(*self.costly_fixtures.values()):
                index[probe].append("")
            for call in run.sequence:
                for probe in call["hits"]:
                    index[probe].append(call["name"])
            self._reach[world] = dict(index)
        return self._reach[world]

    def reaching(self, probes: Collection[str], world: World | None = None) -> Tests:
        """Return the tests that reach one of the probes, by default in the plain world."""
        index = self._tests_by_probe(world or self.plain.world)
        return self.in_order(test for probe in probes for test in index.get(probe, ()) if test)

    def is_reached(self, probes: Collection[str], world: World) -> bool:
        return any(probe in self._tests_by_probe(world) for probe in probes)

    def is_reached_at_load(self, probes: Collection[str], world: World | None = None) -> bool:
        index = self._tests_by_probe(world or self.plain.world)
        return any(index.get(probe, ["."])[0] == "" for probe in probes)

    def probes_of(self, one: LocatedMutant, world: World | None = None) -> Tests:
        """Return the probes of which a test must reach one for the mutant to affect it."""
        site = one.site
        if site and site.droppable and self.is_reached([site.seen], world or self.plain.world):
            return site.doubts
        return (one.location.probe,)

    def difference(
        self, test: str, run: WorldRun, control: WorldRun
    ) -> tuple[CallResult | None, CallResult] | None:
        """Return the first call of a test that differs, in the control and in the run."""
        calls = run.calls.get(test, ())
        if test not in self.results and test not in control.calls:
            return next(((None, call) for call in calls if call["outcome"] == "failed"), None)
        pairs = zip(control.calls.get(test, ()), calls, strict=False)
        return next((pair for pair in pairs if self.differs(*pair)), None)

    def differs(self, was: CallResult, now: CallResult) -> bool:
        """Return True if a call differs from its control, as far as its test is trusted."""
        test = now["name"]
        if was["hash"] == now["hash"] or not self.trust_in(test).judges_mutants:
            return False
        if not self.is_tests or was["outcome"] != "passed":
            return not self.is_tests
        if now["outcome"] not in ("passed", "skipped"):
            return True
        return self.compares_trace(test) and self.compared_hash(was) != self.compared_hash(now)

    def differing(self, run: WorldRun, control: WorldRun) -> list[str]:
        return [test for test in run.calls if self.difference(test, run, control)]
