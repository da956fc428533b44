"""Finds the scenarios and worlds that notice each mutant.

A mutant's candidates run one after another in one process, which is quick, and may show a catch
that a scenario alone would not make. The proof finds that out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from mregtest.gate.candidates import Candidate, Candidates
from mregtest.judge.located import LocatedMutant
from mregtest.judge.nearest import nearest_tests
from mregtest.judge.suite import Suite
from mregtest.judge.trials import Trial
from mregtest.model.gate.checking import Observation
from mregtest.model.gate.cover import Catch
from mregtest.model.world import FIRST_FURTHER_SCHEDULE, World
from mregtest.mutation.judging import Judging

_MOST_CANDIDATES = 30
_MOST_SECONDS = 0.3


class CatchFinder:
    """Collects, for each mutant, the catches of some of the scenarios that reach it."""

    def __init__(self, judging: Judging, candidates: Candidates) -> None:
        self.catches: dict[str, set[Catch]] = defaultdict(set)
        self._judging = judging
        self._candidates = candidates
        self._chosen: dict[tuple[str, Suite], list[Candidate]] = {}
        self._in_plain_world: dict[tuple[str, str], Observation] = {}

    def find(self, mutants: Sequence[LocatedMutant], suite: Suite, *, alone: bool = False) -> None:
        """Look for catches in one suite. With `alone`, each scenario has its own process."""
        mutants = [one for one in mutants if self._candidates_of(one, suite)]
        # The first other world reverses every order and repeats each call, so it shows the most.
        for worlds in (suite.worlds[:1], suite.worlds[1:2], suite.worlds[2:]):
            pairs = [(one, world) for world in worlds for one in mutants]
            self._judging.baseline.map(lambda pair: self._try(suite, *pair, alone=alone), pairs)
            mutants = list(filter(self._needs_other_worlds, mutants))

    def witness_of(self, one: LocatedMutant) -> Candidate | None:
        """Return the scenario by which `mutate` caught the mutant, if it may be in the gate."""
        catch = self._judging.catches[one.id]
        return self._candidates.get(catch.trial.suite.source.full_name(catch.test))

    def add_race(self, one: LocatedMutant) -> None:
        """Note the further schedule in which `mutate` caught a mutant, if it was in one."""
        world, candidate = self._judging.catches[one.id].trial.world, self.witness_of(one)
        if candidate and world.index >= FIRST_FURTHER_SCHEDULE and not candidate.varies:
            self.catches[one.id].add(Catch(candidate.name, world, "differs"))

    def _needs_other_worlds(self, one: LocatedMutant) -> bool:
        catches = self.catches[one.id]
        if any(catch.guard == "worlds" for catch in catches):
            return False
        return one.mutant.axes != () or not catches

    def _candidates_of(self, mutant: LocatedMutant, suite: Suite) -> list[Candidate]:
        """Return the cheapest scenarios that reach the mutant, and the one known to catch it."""
        key = mutant.id, suite
        if key not in self._chosen:
            tests = {*suite.reaching(suite.probes_of(mutant)), *nearest_tests(suite, mutant)}
            found = sorted(
                filter(None, map(self._candidates.get, map(suite.source.full_name, tests))),
                key=lambda one: (one.run_cost + one.storage_cost, one.name),
            )[:_MOST_CANDIDATES]
            spent = accumulate((one.result["seconds"] for one in found), initial=0.0)
            chosen = [
                one for one, before in zip(found, spent, strict=False) if before < _MOST_SECONDS
            ]
            known = self.witness_of(mutant)
            if known and known.suite is suite and known not in chosen:
                chosen.append(known)
            self._chosen[key] = chosen
        return self._chosen[key]

    def _try(self, suite: Suite, mutant: LocatedMutant, world: World, *, alone: bool) -> None:
        """Run the mutant's candidates in one world, and note each that notices it."""
        usable = [one for one in self._chosen[mutant.id, suite] if _passes(one, world)]
        is_plain = world == suite.plain.world
        for batch in [[one] for one in usable] if alone else filter(None, [usable]):
            trial = Trial(suite, world, tuple(one.step for one in batch), (mutant,))
            mutated = self._observe(trial, batch)
            needs_control = is_plain or any(one.varies for one in batch)
            control = self._observe(trial.control(0), batch) if needs_control else {}
            for one in batch:
                if one.name in mutated:
                    if is_plain:
                        self._in_plain_world[mutant.id, one.name] = mutated[one.name]
                    plain = self._in_plain_world.get((mutant.id, one.name))
                    found = _catches(one, world, mutated[one.name], control.get(one.name), plain)
                    self.catches[mutant.id].update(found)

    def _observe(self, trial: Trial, batch: list[Candidate]) -> dict[str, Observation]:
        """Return what each candidate does. Those after one that ends the process are left out."""
        run = self._judging.baseline.observe(trial)
        seen: dict[str, Observation] = {}
        if any(call["outcome"] == "refused" for call in run.sequence):
            return seen
        for one in batch:
            if calls := run.calls.get(one.step, [])[: 1 if one.varies else None]:
                fails = any(call["outcome"] != "passed" or call["leak"] for call in calls)
                seen[one.name] = Observation(calls[-1]["hash"], "it fails" if fails else None)
        return seen


def _passes(candidate: Candidate, world: World) -> bool:
    """Return True if the scenario judges mutants in this world."""
    calls = candidate.suite.guess(world).calls.get(candidate.step)
    return calls is not None and (calls[0]["outcome"] == "passed" or not candidate.suite.is_tests)


def _catches(
    candidate: Candidate,
    world: World,
    mutated: Observation,
    control: Observation | None,
    mutated_in_plain_world: Observation | None,
) -> Iterator[Catch]:
    """Yield each way in which a scenario shows a mutant in one world."""
    name, always_fails = candidate.name, candidate.result["outcome"] != "passed"
    if control is not None and control.problem and not always_fails:
        return
    if mutated.problem and not always_fails:
        yield Catch(name, world, "fails")
    elif world == candidate.suite.plain.world or candidate.varies:
        if control is not None and candidate.is_portable and mutated.hash != control.hash:
            yield Catch(name, world, "stored")
    elif (
        mutated_in_plain_world and mutated.hash != mutated_in_plain_world.hash and not always_fails
    ):
        yield Catch(name, world, "differs")
