"""The `mutate` command."""

from collections.abc import Callable, Sequence

from mregtest.engine.pool import WorkerPool
from mregtest.model.errors import UsageError
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.baseline import Baseline
from mregtest.model.mutation.decision import Decisions, decide
from mregtest.model.mutation.planning import MutantPlan, plan_trials
from mregtest.model.report import Report
from mregtest.model.scoring import score
from mregtest.model.verdicts import Ignored
from mregtest.mutation.accepted import read_accepted
from mregtest.mutation.baseline import run_baseline
from mregtest.mutation.config import MutationConfig, open_pool
from mregtest.mutation.lookup import remember_mutants
from mregtest.mutation.report import build_report
from mregtest.mutation.search import search_misses
from mregtest.mutation.selection import find_mutants
from mregtest.mutation.trials import run_trials

JudgeMutants = Callable[[WorkerPool, MutationConfig, Baseline, Sequence[Mutant]], Decisions]


def plan_mutants(
    config: MutationConfig, baseline: Baseline, mutants: Sequence[Mutant]
) -> list[MutantPlan]:
    """Return the plan of each mutant that is not ignored."""
    to_try = [mutant for mutant in mutants if mutant.ignored is None]
    exhaustive = config.settings.reference
    return plan_trials(to_try, baseline, config.code.source_map, exhaustive=exhaustive)


def judge_mutants(
    pool: WorkerPool, config: MutationConfig, baseline: Baseline, mutants: Sequence[Mutant]
) -> Decisions:
    """Return the verdict of each mutant. The baseline must not have been refused."""
    with config.timed("mutants"):
        plans = plan_mutants(config, baseline, mutants)
        outcomes = run_trials(pool, config, baseline, plans)
        decisions = decide(plans, outcomes)
    if not config.code.is_current():
        raise UsageError("the code under audit was edited during the run. Run again.")
    for mutant in mutants:
        if mutant.ignored is not None:
            decisions.verdicts[mutant.id] = Ignored(mutant.ignored)
    return decisions


def mutate(config: MutationConfig, judge: JudgeMutants = judge_mutants) -> Report:
    """Judge the project's mutants, and return the scored report.

    `judge` is replaced when the mutants are to run on a cluster.
    """
    accepted = read_accepted(config.settings)
    selection = find_mutants(config)
    baseline, decisions = None, Decisions()
    # Even an empty shard takes the baseline, so that `merge` can compare it with the others.
    if selection.mutants or config.settings.shard:
        with open_pool(config) as pool:
            baseline = run_baseline(pool, config)
            if baseline.refusal is None:
                decisions = judge(pool, config, baseline, selection.mutants)
                search_misses(pool, config, baseline, selection.mutants, decisions)
    report = build_report("mutate", config, selection, baseline, decisions)
    selection.apply_accepted(report, accepted, config.settings.root)
    score(report)
    remember_mutants(config.store, report, judged=True)
    return report


def list_mutants(config: MutationConfig) -> Report:
    """Return a report of the mutants with no verdicts. Nothing is run."""
    report = build_report("mutate", config, find_mutants(config), None, Decisions())
    remember_mutants(config.store, report, judged=False)
    return report
