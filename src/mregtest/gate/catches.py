"""Finds the scenarios and worlds that notice each mutant.

A mutant's candidates run one after another in one process, which is quick, and may show a catch
that a scenario alone would not make. The proof finds that out.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from mregtest.engine.pool import WorkerPool, WorkerSlot
from mregtest.gate.candidates import Candidate, Candidates
from mregtest.model.gate.checking import Observation
from mregtest.model.gate.cover import Catch
from mregtest.model.mutation.baseline import GroupBaseline, WorldBaseline
from mregtest.model.mutation.planning import MutantPlan, TrialPlan
from mregtest.model.requests import ANYTHING
from mregtest.model.verdicts import Flagged, MutantVerdict
from mregtest.model.world import FIRST_FURTHER_SCHEDULE
from mregtest.mutation.trial import TrialContext, run_steps

_MOST_CANDIDATES = 30
_MOST_SECONDS = 0.3


class CatchFinder:
    """Collects, for each mutant, the catches of some of the scenarios that reach it."""

    def __init__(
        self,
        pool: WorkerPool,
        context: TrialContext,
        candidates: Candidates,
        caught_by: Mapping[str, str],
    ) -> None:
        self.catches: dict[str, set[Catch]] = defaultdict(set)
        self._pool = pool
        self._context = context
        self._candidates = candidates
        self._caught_by = caught_by  # The scenario that `mutate` found, by the mutant's id.
        self._chosen: dict[tuple[str, GroupBaseline], list[Candidate]] = {}
        self._in_plain_world: dict[tuple[str, str], Observation] = {}

    def find(
        self, plans: Sequence[MutantPlan], group: GroupBaseline, *, alone: bool = False
    ) -> None:
        """Look for catches in one group. With `alone`, each scenario has its own process."""
        plans = [plan for plan in plans if self._candidates_of(plan, group)]
        self._pool.map(lambda slot, plan: self._try(slot, plan, group.plain, alone), plans)
        # The first other world reverses every order and repeats each call, so it shows the most.
        for worlds in (group.worlds[1:2], group.worlds[2:]):
            left = [plan for plan in plans if self._needs_other_worlds(plan)]

            def try_all(
                slot: WorkerSlot, world: WorldBaseline, plans: list[MutantPlan] = left
            ) -> None:
                for plan in plans:
                    self._try(slot, plan, world, alone)

            self._pool.map(try_all, worlds if left else [])

    def add_race(self, plan: MutantPlan, verdict: MutantVerdict) -> None:
        """Note the further schedule in which `mutate` caught a mutant, if it was in one."""
        if isinstance(verdict, Flagged) and (candidate := self._candidates.get(verdict.by)):
            index = int(verdict.world.partition(":")[2])
            if index >= FIRST_FURTHER_SCHEDULE and not candidate.varies:
                world = replace(candidate.group.plain.world, index=index)
                self.catches[plan.mutant.id].add(Catch(candidate.name, world, "differs"))

    def _needs_other_worlds(self, plan: MutantPlan) -> bool:
        catches = self.catches[plan.mutant.id]
        if any(catch.guard == "worlds" for catch in catches):
            return False
        return plan.mutant.axes != () or not catches

    def _candidates_of(self, plan: MutantPlan, group: GroupBaseline) -> list[Candidate]:
        """Return the cheapest scenarios that reach the mutant, and the one known to catch it."""
        key = plan.mutant.id, group
        if key not in self._chosen:
            trial, results = plan.trial_in(group.plain, set()), group.plain.results
            positions = (trial.likely or range(len(results))) if trial else ()
            names = {group.source.full_name(results[position]["name"]) for position in positions}
            found = sorted(
                filter(None, map(self._candidates.get, names)),
                key=lambda one: (one.run_cost + one.storage_cost, one.name),
            )[:_MOST_CANDIDATES]
            spent = accumulate((one.result["seconds"] for one in found), initial=0.0)
            chosen = [
                one for one, before in zip(found, spent, strict=False) if before < _MOST_SECONDS
            ]
            known = self._candidates.get(self._caught_by.get(plan.mutant.id, ""))
            if known and known.group is group and known not in chosen:
                chosen.append(known)
            self._chosen[key] = chosen
        return self._chosen[key]

    def _try(self, slot: WorkerSlot, plan: MutantPlan, world: WorldBaseline, alone: bool) -> None:
        """Run the mutant's candidates in one world, and note each that notices it."""
        mutant = plan.mutant.id
        trial = TrialPlan(plan.located, world, at_import=plan.runs_at_import(world))
        usable = [one for one in self._chosen[mutant, world.group] if _passes(one, world)]
        for batch in [[one] for one in usable] if alone else filter(None, [usable]):
            mutated = self._observe(slot, trial, batch)
            needs_control = world.is_plain or any(one.varies for one in batch)
            control = self._observe(slot, trial, batch, control=True) if needs_control else {}
            for one in batch:
                if one.name in mutated:
                    if world.is_plain:
                        self._in_plain_world[mutant, one.name] = mutated[one.name]
                    plain = self._in_plain_world.get((mutant, one.name))
                    found = _catches(one, world, mutated[one.name], control.get(one.name), plain)
                    self.catches[mutant].update(found)

    def _observe(
        self, slot: WorkerSlot, trial: TrialPlan, batch: list[Candidate], *, control: bool = False
    ) -> dict[str, Observation]:
        """Return what each candidate does. Those after one that ends the process are left out."""
        world = trial.baseline
        steps, names = [], []
        for one in batch:
            positions = world.positions_by_name[one.step][: 1 if one.varies else None]
            steps += [world.steps[position]._replace(expected=None) for position in positions]
            names += [one.name] * len(positions)
        run = run_steps(slot, self._context, trial, steps, control=control)
        seen: dict[str, Observation] = {}
        by_step = {step.name: name for step, name in zip(steps, names, strict=True)}
        for result in () if run.refused else run.results:
            name = by_step.get(result["name"], "")
            failed = result["outcome"] != "passed" or result["leak"]
            earlier = seen.get(name, Observation(None))
            seen[name] = Observation(result["hash"], "it fails" if failed else earlier.problem)
        if (run.limit or run.died or not run.results) and not run.refused:
            seen[names[min(max(run.position, 0), len(names) - 1)]] = Observation(None, "it ends")
        return seen


def _passes(candidate: Candidate, world: WorldBaseline) -> bool:
    """Return True if the scenario judges mutants in this world."""
    positions = world.positions_by_name.get(candidate.step)
    return positions is not None and world.steps[positions[0]].expected != ANYTHING


def _catches(
    candidate: Candidate,
    world: WorldBaseline,
    mutated: Observation,
    control: Observation | None,
    mutated_in_plain_world: Observation | None,
) -> Iterator[Catch]:
    """Yield each way in which a scenario shows a mutant in one world."""
    name, always_fails = candidate.name, candidate.result["outcome"] != "passed"
    if control is not None and control.problem and not always_fails:
        return
    if mutated.problem and not always_fails:
        yield Catch(name, world.world, "fails")
    elif world.is_plain or candidate.varies:
        if control is not None and candidate.is_portable and mutated.hash != control.hash:
            yield Catch(name, world.world, "stored")
    elif (
        mutated_in_plain_world and mutated.hash != mutated_in_plain_world.hash and not always_fails
    ):
        yield Catch(name, world.world, "differs")
