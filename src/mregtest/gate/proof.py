"""Proves entries again, after their code or their tests have changed.

The code must pass in every world, and each guarded mutant that still exists must still be caught.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mregtest.gate.candidates import Candidates, Lead, machine_paths
from mregtest.gate.choice import Choice
from mregtest.gate.completion import proved_entry
from mregtest.gate.entry_runs import EntryRuns, tests_of
from mregtest.gate.holding import GateFailure
from mregtest.gate.lock import GateEntry, GuardedMutant, named
from mregtest.gate.sources import GateSources
from mregtest.judge.baseline import Baseline
from mregtest.judge.config import MutationConfig
from mregtest.judge.located import LocatedMutant, locate
from mregtest.mutants.discovery import discover
from mregtest.mutants.mutant import Mutant
from mregtest.replay.runs import Runner
from mregtest.replay.survey import survey
from mregtest.replay.verdicts import Changed, Errored
from mregtest.reports.progress import Silent
from mregtest.worlds.environment import missing_axes


@dataclass
class Proof:
    """What came of one entry."""

    has_new_test: bool = False
    lost: GateFailure | None = None  # Its test is skipped, or no longer has these parameters.
    failure: GateFailure | None = None
    notes: list[str] = field(default_factory=list)  # What the lock no longer says rightly.
    guards: list[GuardedMutant] = field(default_factory=list)  # As they should now be stored.


@dataclass(frozen=True)
class _Open:
    """A guard that does not catch its mutant as it is stored."""

    name: str
    guard: GuardedMutant
    mutants: tuple[LocatedMutant, ...]  # Its own, or those that may have taken its place.
    moved: GateFailure | None  # Why its entry fails unless it is replaced.


class Prover:
    """Proves some entries of a lock. If it `accepts`, a mutant that is gone fails none."""

    def __init__(
        self, config: MutationConfig, runs: EntryRuns, sources: GateSources, *, accepts: bool
    ) -> None:
        self.added: dict[str, GateEntry] = {}  # The entries of the tests that took over a mutant.
        self._config = config
        self._runs = runs
        self._sources = sources
        self._accepts = accepts
        self._found: list[Mutant] = []
        self._proofs: Mapping[str, Proof] = {}

    def prove(self, proofs: Mapping[str, Proof]) -> None:
        """Fill in the proof of each of these entries, which pass in their own worlds."""
        runs, self._proofs = self._runs, proofs
        self._found = self._discover([one for name in proofs for one in runs.entries[name].guards])
        runs.in_all_worlds(filter(self._runs_everywhere, proofs))
        left = [one for own in runs.map(lambda name: [*self._open(name)], proofs) for one in own]
        for search in (self._in_same_scenario, self._in_nearest_tests):
            left = [one for one in left if not proofs[one.name].failure]
            left = search(left) if any(one.mutants for one in left) else left
        for one in left:
            self._give_up(one)

    def _runs_everywhere(self, name: str) -> bool:
        is_provable = self._accepts or bool(self._runs.entries[name].code)
        return is_provable and not self._proofs[name].lost

    def _discover(self, guards: Collection[GuardedMutant]) -> list[Mutant]:
        config, at_start = self._config, self._config.workspace.copy.at_start
        root = config.settings.root
        files = [Path(root, path) for path in self._sources.files_of(guards)]
        return discover(
            [at_start(file) if file.is_relative_to(root) else file for file in files],
            root=at_start(root),
            operators=sorted({guard.operator for guard in guards}),
            plugins=config.plugins,
            jobs=config.settings.jobs,
            memo=config.cache,
        ).mutants

    def _mutants_of(self, guard: GuardedMutant) -> tuple[LocatedMutant, ...]:
        """Return a guard's mutant, or else the new ones that an edit may have made of it."""
        lock, source_map = self._runs.lock, self._config.code.source_map
        siblings = [one for one in self._found if named(one).place == guard.place]
        known = lock.mutant_ids.union(one.id for one in lock.unguarded)
        own = [one for one in siblings if one.id == guard.id]
        own = own or [one for one in siblings if one.id not in known]
        return tuple(locate(one, source_map(one.path)) for one in own if one.ignored is None)

    def _is_intact(self, guard: GuardedMutant) -> bool:
        """Return False if a guard's function has lost a mutant of its kind, or has its lines."""
        count = sum(named(one).place == guard.place for one in self._found)
        return count >= guard.among and not self._sources.has_landed(guard)

    def _open(self, name: str) -> Iterator[_Open]:
        """Check an entry everywhere, and yield those of its guards that need a new proof."""
        runs, entry, proof = self._runs, self._runs.entries[name], self._proofs[name]
        seen = [runs.unmutated(name, world) for world in runs.lock.worlds_of(entry)]
        seen += runs.seen_everywhere(name) if self._runs_everywhere(name) else []
        failures = [] if proof.lost else runs.failures(name, entry, seen)
        proof.failure = next((one for one in failures if not self._may_move(one, proof)), None)
        moved = {failure.guard: failure for failure in failures}
        moved |= dict.fromkeys(entry.guards, proof.lost) if proof.lost else {}
        for guard in () if proof.failure else entry.guards:
            if self._sources.has_landed(guard) and not self._accepts:
                proof.failure = self._failure(name, guard, "its lines are in the code.")
                return
            mutants, alone = (
                self._mutants_of(guard),
                entry.guarding(guard) if guard.world else entry,
            )
            is_usable = guard not in moved and (guard.world or not self._accepts)
            caught = next(
                (one for one in mutants if is_usable and runs.catches(name, alone, one)), None
            )
            # This system may lack the axis by which another one has proved the guard.
            if is_usable and not caught:
                lacking = set(missing_axes(python=True))
                caught = next(
                    (one for one in mutants if lacking & {*(one.mutant.axes or ())}), None
                )
            if caught:
                proof.guards.append(self._sources.described(guard, caught.mutant, self._found))
            else:
                yield _Open(name, guard, mutants, moved.get(guard))

    def _may_move(self, failure: GateFailure, proof: Proof) -> bool:
        """Return True for a pin that may be replaced, since the code that it guards is intact."""
        guard = failure.guard
        if guard is None or guard.pin is None or failure.is_as_mutant or self._accepts:
            return False
        is_same = any(one.id == guard.id for one in self._found)
        return self._is_intact(guard) and (guard.pin.internal or (proof.has_new_test and is_same))

    def _in_same_scenario(self, left: Sequence[_Open]) -> list[_Open]:
        leads = [Lead(mutant, (one.name,)) for one in left for mutant in one.mutants]
        return self._choose(self._runs, leads, left)

    def _in_nearest_tests(self, left: Sequence[_Open]) -> list[_Open]:
        """Look among the tests nearest to each mutant, and among the gate's other scenarios."""
        runs, axes = self._runs, self._config.plugins.axes
        candidates, suites = Candidates(machine_paths(runs.pool)), []
        if any(runs.entries[one.name].kind == "test" for one in left):
            runner, tests = Runner(runs.pool, probes="statements"), tests_of(runs.lock, runs.pool)
            groups = survey(runner, [tests], axes, Silent(), for_mutation=True)
            suites = Baseline(runner, groups, axes, Silent()).suites
        for mutant in (mutant for one in left for mutant in one.mutants):
            candidates.add_nearest(mutant, suites)
        declared = [name for name, entry in runs.entries.items() if entry.kind != "test"]
        leads = [replace(one, scenarios=(*one.scenarios, *declared)) for one in candidates.leads]
        entries = candidates.entries | {
            name: replace(entry, stored={}) for name, entry in runs.entries.items()
        }
        return self._choose(
            EntryRuns(runs.pool, replace(runs.lock, entries=entries), axes), leads, left
        )

    def _choose(self, runs: EntryRuns, leads: Sequence[Lead], left: Sequence[_Open]) -> list[_Open]:
        """Choose new guards, and return the open ones that got none."""
        rules = self._sources.pin_rules(machine_paths(runs.pool))
        chosen = Choice(runs, leads, rules).run()
        found = {guard.id: (name, guard) for name, own in chosen.items() for guard in own}
        rest = []
        for one in left:
            if not (mutant := next((m for m in one.mutants if m.id in found), None)):
                rest.append(one)
                continue
            name, guard = found[mutant.id]
            guard = self._sources.described(guard, mutant.mutant, self._found)
            if name == one.name:
                self._proofs[name].guards.append(guard)
            else:
                earlier = self.added[name].guards if name in self.added else ()
                self.added[name] = proved_entry(runs, self._sources, name, {*earlier, guard})
                self._proofs[one.name].notes.append(f"{guard} is now caught by {name}.")
        return rest

    def _give_up(self, one: _Open) -> None:
        """Fail the entry of a guard that nothing replaces, unless its code is harmlessly gone."""
        proof, guard = self._proofs[one.name], one.guard
        exists = self._is_intact(guard) and any(mutant.id == guard.id for mutant in one.mutants)
        is_ignored = any(found.id == guard.id and found.ignored for found in self._found)
        is_unsure = proof.has_new_test and self._sources.has_function(guard) and not is_ignored
        if exists:
            failure = self._failure(
                one.name, guard, "no test near it catches it any more.", update=True
            )
        elif is_unsure and not self._accepts:
            why = "its code and this test have both changed, and nothing shows that it is absent."
            failure = self._failure(one.name, guard, why)
        else:
            failure = None
            proof.notes.append(f"the code of {guard} has changed, so it cannot be proved.")
            if guard.world:  # What it has pinned is still worth keeping.
                proof.guards.append(replace(guard, among=0, lines=""))
        proof.failure = proof.failure or one.moved or failure

    def _failure(
        self, name: str, guard: GuardedMutant, why: str, *, update: bool = False
    ) -> GateFailure:
        reason = f"it guards {guard} of {guard.path}, and {why}"
        verdict = Errored(reason) if update else Changed(None, reason)
        return GateFailure(verdict, self._runs.world(name), None, guard)
