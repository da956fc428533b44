"""Decides each mutant's verdict from the outcomes of its trials."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mregtest.model.mutation.infection_advice import advice_for
from mregtest.model.mutation.ordering import likeliest_first
from mregtest.model.mutation.planning import MutantPlan
from mregtest.model.mutation.survivor_advice import advice_for_survivor
from mregtest.model.requests import ANYTHING
from mregtest.model.verdicts import (
    Errored,
    Flagged,
    Inert,
    MutantVerdict,
    Survived,
    TimedOut,
    Unreached,
)


@dataclass
class TrialOutcome:
    """What came of one trial."""

    verdict: Flagged | TimedOut | Errored | None = None  # None if nothing caught the mutant.
    caught_by: str | None = None  # The scenario behind the verdict, as reports name it.
    touched: set[str] = field(default_factory=set)  # The axes that the mutant consulted.
    functions: set[str] = field(default_factory=set)  # The probes of the functions that ran.
    died: bool = False  # A process ended without saying which functions it had run.
    flaky_tests: list[str] = field(default_factory=list)  # They failed with no mutant in place.
    ran_whole: bool = False  # Every scenario of the group ran.
    needs_all_tests: bool = False  # It would have run them all, in a world that has only some.
    needs_screening: bool = False  # It stopped at a test that may vary, and has not been replayed.
    is_cached: bool = False  # An earlier command's result stood in for all or most of it.


# The outcomes of one mutant's trials, by the rank of each trial's world in `Baseline.rounds`.
Outcomes = Mapping[int, TrialOutcome]


@dataclass
class Decisions:
    """The verdicts of some mutants, and the work that they took."""

    verdicts: dict[str, MutantVerdict] = field(default_factory=dict)  # By the mutant's id.
    work: Counter[str] = field(default_factory=Counter)  # Mutants "run", "cached" and "pruned".
    flaky_tests: set[str] = field(default_factory=set)
    # These two give a scenario by the mutant's id.
    caught_by: dict[str, str] = field(default_factory=dict)
    nearest: dict[str, str] = field(default_factory=dict)  # The one to start from, for a miss.

    def add(self, other: "Decisions") -> None:
        self.verdicts |= other.verdicts
        self.caught_by |= other.caught_by
        self.nearest |= other.nearest
        self.work += other.work
        self.flaky_tests |= other.flaky_tests


def decide(plans: Sequence[MutantPlan], outcomes: Mapping[str, Outcomes]) -> Decisions:
    """Return the verdict of each planned mutant, given the outcomes by the mutant's id."""
    decisions = Decisions()
    for plan in plans:
        own = outcomes.get(plan.mutant.id, {})
        decisions.verdicts[plan.mutant.id] = _verdict(plan, own)
        decisions.work[_work(own)] += 1
        if scenario := next(filter(None, (own[rank].caught_by for rank in sorted(own))), None):
            decisions.caught_by[plan.mutant.id] = scenario
        elif scenario := _nearest_scenario(plan):
            decisions.nearest[plan.mutant.id] = scenario
        for outcome in own.values():
            decisions.flaky_tests.update(outcome.flaky_tests)
    return decisions


def _nearest_scenario(plan: MutantPlan) -> str | None:
    """Return the scenario that comes closest to a mutant: to its line, its function or its file."""
    location, functions = plan.located.location, plan.located.source_map.functions
    own = [location.function.probe] if location.function else []
    for probes in ([location.probe], own, [function.probe for function in functions]):
        for group in plan.reach.baseline.groups:
            reaching = plan.reach.positions(group.plain, probes)
            for position in likeliest_first(plan.mutant, group.plain, reaching)[:1]:
                return group.source.full_name(group.plain.results[position]["name"])
    return None


def _work(outcomes: Outcomes) -> str:
    if not outcomes:
        return "pruned"
    return "cached" if all(outcome.is_cached for outcome in outcomes.values()) else "run"


def _verdict(plan: MutantPlan, outcomes: Outcomes) -> MutantVerdict:
    # The earliest world decides, whichever trial happened to end first.
    for rank in sorted(outcomes):
        if verdict := outcomes[rank].verdict:
            return verdict
    reach, site = plan.reach, plan.observed_site
    if not reach.includes_any([plan.located.location.probe]):
        return Unreached("no scenario runs this line; add one that does.")
    if not _is_reached_by_a_trusted_scenario(plan):
        return Unreached("only tests that were left out run this line; mend them.")
    if site and not reach.includes_any(site.marks):
        bounds = [bounds for group in reach.baseline.groups for bounds in group.bounds]
        return Inert(advice_for(site, bounds))
    if not outcomes:
        return Inert("only tests that were left out make this change matter; mend them.")
    return Survived(advice_for_survivor(plan))


def _is_reached_by_a_trusted_scenario(plan: MutantPlan) -> bool:
    probe = plan.located.location.probe
    for world in plan.reach.baseline.worlds:
        positions = plan.reach.positions(world, [probe])
        if probe in world.load_hits or any(
            world.steps[at].expected != ANYTHING for at in positions
        ):
            return True
    return False
