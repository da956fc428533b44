"""Decides each mutant's verdict from the outcomes of its trials."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mregtest.model.mutation.infection_advice import advice_for
from mregtest.model.mutation.log_lines import affects_only_logs
from mregtest.model.mutation.planning import MutantPlan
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
    caught_by: dict[str, str] = field(default_factory=dict)  # The scenario, by the mutant's id.

    def add(self, other: "Decisions") -> None:
        self.verdicts |= other.verdicts
        self.caught_by |= other.caught_by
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
        for outcome in own.values():
            decisions.flaky_tests.update(outcome.flaky_tests)
    return decisions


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
    return Survived(_advice_for_survivor(plan))


def _is_reached_by_a_trusted_scenario(plan: MutantPlan) -> bool:
    probe = plan.located.location.probe
    for world in plan.reach.baseline.worlds:
        positions = plan.reach.positions(world, [probe])
        if probe in world.load_hits or any(
            world.steps[at].expected != ANYTHING for at in positions
        ):
            return True
    return False


def _advice_for_survivor(plan: MutantPlan) -> str:
    located = plan.located
    if affects_only_logs(located.mutant, located.location, located.source_map):
        return "it changes only a log line, and logs are not traced; assert on it, or accept this."
    worlds = [world for world in plan.reach.baseline.worlds if world.is_plain]
    is_concurrent = any(
        world.results[position]["name"] in world.concurrent_scenarios
        for world in worlds
        for position in plan.reach.positions(world, [located.location.probe])
    )
    if plan.mutant.axes == ("schedule",) and not is_concurrent:
        return "no test shares this object between threads or tasks; add one that does."
    unseen = {
        name
        for world in worlds
        for position in plan.reach.positions(world, [located.location.probe])
        for name in world.results[position].get("unseen", ())
    }
    advice = _advice_from_reach(plan)
    if unseen:
        advice += f" If that is a {' or '.join(sorted(unseen))}, add a mregtest_encode hook for it."
    return advice


def _advice_from_reach(plan: MutantPlan) -> str:
    reaching = dict.fromkeys(
        world.group.source.full_name(world.results[position]["name"])
        for world in plan.reach.baseline.worlds
        if world.is_plain
        for position in plan.reach.positions(world, [plan.located.location.probe])
    )
    if not reaching:
        return "no scenario notices this change; add one whose output depends on this line."
    first, *others = reaching
    names = f"{first} and {len(others)} more" if others else first
    return f"{names} ran this line and noticed nothing; return, emit or assert what it affects."
