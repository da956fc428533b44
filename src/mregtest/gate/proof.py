"""Chooses the entries of the gate, and proves them as `gate check` would run them.

The unmutated code must pass each entry several times. Each mutant, loaded from its changed source
at import, must make its entry fail. A catch that falls short is dropped, and the choice is made
again.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

from mregtest.gate.candidates import Candidate, Candidates
from mregtest.gate.catches import CatchFinder
from mregtest.gate.runs import EntryRun, GateRunner
from mregtest.judge.changes import control_for
from mregtest.judge.located import LocatedMutant
from mregtest.model.bisection import smallest
from mregtest.model.gate.checking import Observation, failure_of
from mregtest.model.gate.cover import Catch, choose
from mregtest.model.gate.lock import GateEntry, GateLock, GuardedMutant, StoredTrace
from mregtest.model.gate.stored_fields import (
    Field,
    fields_in,
    first_changed_field,
    salt_for,
    stored_trace,
)
from mregtest.model.mutant import Mutant
from mregtest.model.world import World
from mregtest.mutation.judging import Judging

logger = logging.getLogger(__name__)

_SHAKES = (1, 2)  # The unmutated code must also pass with these other heaps and schedules.
_REPEATS_OF_A_RACE = 5

_Seen = dict[World, Observation]


def guarded(mutant: Mutant) -> GuardedMutant:
    # An installed package lies elsewhere on each machine.
    path = PurePath(mutant.path).name if PurePath(mutant.path).is_absolute() else mutant.path
    return GuardedMutant(path, mutant.function, mutant.operator, mutant.id)


class GateProof:
    """The search for a gate that holds. `run` carries it out."""

    def __init__(
        self,
        judging: Judging,
        empty_lock: GateLock,
        candidates: Candidates,
        finder: CatchFinder,
    ) -> None:
        self._judging = judging
        self._empty_lock = empty_lock
        self._candidates = candidates
        self._finder = finder
        self._lines = judging.pool.workspace.trace_lines
        self._after: dict[str, tuple[str, ...]] = {}  # The tests that a test needs before it.
        self._unsteady: set[tuple[str, tuple[str, ...]]] = set()
        self._tried_alone: set[str] = set()
        self._tried_after_others: set[str] = set()
        self._hashes: dict[tuple[str, str], str] = {}  # With no mutant, by scenario and world.
        # The first field that differs, for each catch that has been proven.
        self._proven: dict[tuple[str, Catch, tuple[str, ...]], Field | None] = {}

    def run(
        self, mutants: Sequence[LocatedMutant]
    ) -> tuple[dict[str, GateEntry], dict[str, Catch]]:
        """Return the entries of the gate, and the catch of each mutant that it guards."""
        by_id = {one.id: one for one in mutants}
        while True:
            for one in mutants:
                if not self._usable(one.id):
                    self._find_earlier_tests(one)
            usable = {mutant: self._usable(mutant) for mutant in by_id}
            chosen = choose(usable, lambda catch: self._candidate(catch.scenario).cost(catch))
            lock = self._lock_for(chosen, by_id)
            runner = self._runner(lock)
            self._judging.config.progress.stage("Proving the gate", 0)
            sound = self._with_stored_traces(runner, lock, chosen, by_id)
            if sound is not None and self._each_mutant_fails(runner, sound, chosen, by_id):
                return self._with_changed_fields(sound, chosen).entries, chosen

    def _candidate(self, name: str) -> Candidate:
        candidate = self._candidates.get(name)
        assert candidate is not None
        return candidate

    def _runner(self, lock: GateLock) -> GateRunner:
        return GateRunner(self._judging.pool, lock, self._judging.config.plugins.axes)

    def _usable(self, mutant: str) -> set[Catch]:
        return {
            catch
            for catch in self._finder.catches[mutant]
            if (catch.scenario, self._after.get(catch.scenario, ())) not in self._unsteady
        }

    def _worlds(self, catch: Catch) -> set[World]:
        plain = self._candidate(catch.scenario).suite.plain.world
        return {catch.world, plain} if catch.how == "differs" else {catch.world}

    def _lock_for(
        self, chosen: Mapping[str, Catch], located: Mapping[str, LocatedMutant]
    ) -> GateLock:
        mutants = defaultdict(list)
        for mutant, catch in chosen.items():
            mutants[catch.scenario].append(mutant)
        entries = {}
        for name, own in mutants.items():
            worlds = {world for mutant in own for world in self._worlds(chosen[mutant])}
            entries[name] = replace(
                self._candidate(name).entry(self._after.get(name, ())),
                worlds=tuple(map(str, sorted(worlds, key=lambda world: world.index))),
                guards=tuple(sorted(guarded(located[mutant].mutant) for mutant in own)),
            )
        return replace(self._empty_lock, entries=entries)

    def _with_stored_traces(
        self,
        runner: GateRunner,
        lock: GateLock,
        chosen: Mapping[str, Catch],
        located: Mapping[str, LocatedMutant],
    ) -> GateLock | None:
        """Return the lock with its hashes, or None if the unmutated code fails some entry."""
        names = sorted(lock.entries)
        rounds = [runner.check(names, shake=shake) for shake in (0, *_SHAKES)]
        entries = {}
        for name, entry in lock.entries.items():
            stored = {}
            for catch in chosen.values():
                is_stored = catch.scenario == name and catch.how == "stored"
                if is_stored and (digest := rounds[0][name][catch.world].hash):
                    self._hashes[name, str(catch.world)] = digest
                    stored[str(catch.world)] = self._stored(name, str(catch.world), ())
            entries[name] = replace(entry, stored=stored)
        lock = replace(lock, entries=entries)
        # A mutant's failure must be its own, and not come of how it is loaded.
        one_each = {
            catch.scenario: control_for(located[mutant]) for mutant, catch in chosen.items()
        }
        controls = self._under(runner, lock, [(name, one_each[name]) for name in names])
        rounds.append(dict(zip(names, controls, strict=True)))
        failing = {
            name: failure
            for name, entry in entries.items()
            for seen in rounds
            if (failure := failure_of(entry, seen[name], self._lines))
        }
        for name, failure in failing.items():
            logger.info("%s cannot be in the gate: %s", name, failure.verdict.reason)
            self._unsteady.add((name, entries[name].after))
        return None if failing else lock

    def _under(
        self, runner: GateRunner, lock: GateLock, pairs: Sequence[tuple[str, LocatedMutant]]
    ) -> list[_Seen]:
        """Return what each entry does in its worlds, under the mutant that it is paired with."""
        compiler = self._judging.baseline.observer.compiler
        batches = [
            [
                EntryRun(name, world, compiler.for_import(mutant))
                for world in lock.worlds_of(lock.entries[name])
            ]
            for name, mutant in pairs
        ]
        found = iter(runner.observe([run for batch in batches for run in batch]))
        return [{run.world: next(found) for run in batch} for batch in batches]

    def _each_mutant_fails(
        self,
        runner: GateRunner,
        lock: GateLock,
        chosen: Mapping[str, Catch],
        located: Mapping[str, LocatedMutant],
    ) -> bool:
        """Return True if each mutant makes its entry fail. Any other loses its catch."""
        pairs = [
            (catch.scenario, located[mutant])
            for mutant, catch in chosen.items()
            if self._key(mutant, catch) not in self._proven
            for _ in range(
                _REPEATS_OF_A_RACE if self._may_race(located[mutant].mutant, catch) else 1
            )
        ]
        unproven = set()
        for (name, mutant), seen in zip(pairs, self._under(runner, lock, pairs), strict=True):
            entry, catch = lock.entries[name], chosen[mutant.id]
            # Only the mutant's own catch may count, since a later choice can change the rest.
            stored = (
                {str(catch.world): entry.stored[str(catch.world)]} if catch.how == "stored" else {}
            )
            own = {world: one for world, one in seen.items() if world in self._worlds(catch)}
            if failure_of(replace(entry, stored=stored), own, self._lines) is None:
                unproven.add(mutant.id)
            self._proven[self._key(mutant.id, catch)] = self._changed_field(catch, seen)
        for mutant_id in unproven:
            self._drop(located[mutant_id], chosen[mutant_id])
        return not unproven

    def _key(self, mutant: str, catch: Catch) -> tuple[str, Catch, tuple[str, ...]]:
        return mutant, catch, self._after.get(catch.scenario, ())

    def _may_race(self, mutant: Mutant, catch: Catch) -> bool:
        touched = self._candidate(catch.scenario).result["touched"]
        return "schedule" in touched or "schedule" in (mutant.axes or ())

    def _fields(self, name: str, digest: str) -> Iterator[Field]:
        return fields_in(enumerate(self._lines(digest)), self._candidate(name).suite.source.kind)

    def _stored(self, name: str, world: str, wanted: Sequence[Field]) -> StoredTrace:
        digest = self._hashes[name, world]
        return stored_trace(digest, self._fields(name, digest), salt_for(name, world), wanted)

    def _changed_field(self, catch: Catch, seen: _Seen) -> Field | None:
        name = catch.scenario
        before, after = self._hashes.get((name, str(catch.world))), seen[catch.world].hash
        if before is None or after is None:
            return None
        return first_changed_field(self._fields(name, before), self._fields(name, after))

    def _drop(self, one: LocatedMutant, catch: Catch) -> None:
        """Give up a catch. The first time, find the mutant's others again, each scenario alone."""
        mutant, catches = one.mutant.id, self._finder.catches
        logger.info("%s does not make %s fail", mutant, catch.scenario)
        del self._proven[self._key(mutant, catch)]
        if mutant not in self._tried_alone:
            self._tried_alone.add(mutant)
            catches[mutant].clear()
            for suite in self._judging.baseline.suites:
                self._finder.find([one], suite, alone=True)
        catches[mutant].discard(catch)

    def _with_changed_fields(self, lock: GateLock, chosen: Mapping[str, Catch]) -> GateLock:
        """Return the lock with those fields of each long trace that its mutants change."""
        entries = {}
        for name, entry in lock.entries.items():
            own = [self._key(mutant, one) for mutant, one in chosen.items() if one.scenario == name]
            wanted = [field for key in own if (field := self._proven[key])]
            stored = {world: self._stored(name, world, wanted) for world in entry.stored}
            entries[name] = replace(entry, stored=stored)
        return replace(lock, entries=entries)

    def _find_earlier_tests(self, mutant: LocatedMutant) -> None:
        """Look for the few tests after which the test that caught a mutant notices it."""
        candidate, trial = self._finder.witness_of(mutant), self._judging.catches[mutant.id].trial
        if mutant.id in self._tried_after_others or not candidate or not trial.suite.is_tests:
            return
        self._tried_after_others.add(mutant.id)
        name, world, order = candidate.name, trial.world, trial.suite.tests
        if world not in trial.suite.worlds or name not in order:  # It was a further schedule.
            return
        catch = Catch(name, world, "stored")
        needed = set(self._after.get(name, ()))

        def notices(earlier: Sequence[str]) -> bool:
            after = tuple(test for test in order if test in needed or test in earlier)
            entry = replace(candidate.entry(after), worlds=(str(world),))
            lock = replace(self._empty_lock, entries={name: entry})
            pairs = [(name, control_for(mutant)), (name, mutant)]
            control, mutated = (
                seen[world] for seen in self._under(self._runner(lock), lock, pairs)
            )
            return not control.problem and mutated.hash != control.hash

        earlier = order[: order.index(name)]
        if candidate.is_portable and earlier and notices(earlier):
            needed.update(smallest(earlier[::-1], notices))
            self._after[name] = tuple(test for test in order if test in needed)
            self._finder.catches[mutant.id].add(catch)
