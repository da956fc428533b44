"""Which tests must have run in every world before a mutant's verdict can stand.

The answer depends on the plain world and on the mutant's own trials, and never on other mutants.
"""

from collections.abc import Mapping

from mregtest.model.mutation.baseline import Baseline, WorldBaseline
from mregtest.model.mutation.decision import Outcomes, TrialOutcome
from mregtest.model.mutation.planning import MutantPlan


def needed_tests(plan: MutantPlan, outcomes: Outcomes) -> frozenset[str] | None:
    """Return the tests that the verdict from these outcomes rests on. None is all of them."""
    suites = [group.plain for group in plan.reach.baseline.groups if group.is_partial]
    for rank in sorted(outcomes):
        if outcomes[rank].verdict:
            test = outcomes[rank].caught_by
            return frozenset(name for one in suites for name in one.group.trust if name == test)
    if any(outcome.needs_all_tests for outcome in outcomes.values()):
        return None
    needed: set[str] = set()
    for suite in suites:
        positions = _positions_for_a_miss(plan, suite, was_tried=bool(outcomes))
        if positions is None:
            return None
        needed.update(suite.results[at]["name"] for at in positions)
    return frozenset(name for name in needed if any(name in one.group.trust for one in suites))


def _positions_for_a_miss(
    plan: MutantPlan, plain: WorldBaseline, *, was_tried: bool
) -> list[int] | None:
    """Return the calls that might catch in another world what they missed in the plain one."""
    entry, axes = plan.entry_probe(plain), plan.mutant.axes
    touching = [at for at, result in enumerate(plain.results) if result["touched"]]
    if entry in plain.load_hits:
        # Any test may read what an import leaves behind. If they all run with the mutant in any
        # case, only those that are likely to vary need a baseline, and one must open each world.
        return (touching or [0]) if plan.faces_all_tests_in_every_world(plain) else None
    may_show_elsewhere = was_tried and (axes is None or set(axes) - {"schedule"})
    if may_show_elsewhere and plan.lingers_for_all(plain.group, [plan.located.location.probe]):
        return None  # Its trials in the other worlds would ask for every test in any case.
    return plan.reach.positions(plain, [entry]) or touching


def outcomes_that_stand(
    outcomes: Mapping[str, Outcomes], baseline: Baseline
) -> dict[str, dict[int, TrialOutcome]]:
    """Return each mutant's outcomes that still hold now that more tests have been replayed.

    A catch was found while its test was trusted fully, so it stands only if that proved right.
    A miss stands however little its tests are trusted, unless its world has gained tests.
    """
    worlds = [world for one_round in baseline.rounds() for world in one_round]
    return {
        mutant: {
            rank: outcome
            for rank, outcome in own.items()
            if rank < len(worlds)
            and not outcome.needs_screening
            and (worlds[rank].is_plain or not worlds[rank].group.scenarios.whole)
            and (outcome.caught_by is None or _is_trusted_fully(outcome.caught_by, worlds[rank]))
        }
        for mutant, own in outcomes.items()
    }


def _is_trusted_fully(name: str, world: WorldBaseline) -> bool:
    group = world.group
    if name not in group.trust:
        return True  # It is a declared scenario, or a test that only the mutant brings about.
    return group.trust[name].level == "trace" and name not in group.scenarios.inputs.open_orders
