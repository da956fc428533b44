"""The `mutate` command."""

from mregtest.model.mutation.decision import Decisions
from mregtest.model.report import Report
from mregtest.model.scoring import score
from mregtest.mutation.accepted import read_accepted
from mregtest.mutation.baseline import BaselineRuns
from mregtest.mutation.config import MutationConfig, open_pool
from mregtest.mutation.judging import JudgeMutants, ignored_mutants, judge_mutants
from mregtest.mutation.lookup import remember_mutants
from mregtest.mutation.report import build_report
from mregtest.mutation.search import search_misses
from mregtest.mutation.selection import find_mutants


def mutate(config: MutationConfig, judge: JudgeMutants = judge_mutants) -> Report:
    """Judge the project's mutants, and return the scored report.

    `judge` is replaced when the mutants are to run on a cluster.
    """
    accepted = read_accepted(config.settings)
    selection = find_mutants(config)
    baseline, decisions = None, ignored_mutants(selection.mutants)
    if len(decisions.verdicts) < len(selection.mutants):
        with open_pool(config) as pool:
            runs = BaselineRuns(pool, config)
            if runs.baseline.refusal is None:
                decisions = judge(pool, config, runs, selection.mutants)
                search_misses(pool, config, runs.baseline, selection.mutants, decisions)
            baseline = runs.baseline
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
