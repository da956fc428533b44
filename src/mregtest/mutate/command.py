"""The `mutate` command."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic

from mregtest.judge.config import MutationConfig
from mregtest.judge.decisions import Decisions
from mregtest.judge.judging import Judging, RunnerFor, ignored_mutants, open_judging, same_runner
from mregtest.mutate.accepted import read_accepted
from mregtest.mutate.costs import note_what_cost_most
from mregtest.mutate.lookup import remember_mutants
from mregtest.mutate.report import as_interrupted, build_report
from mregtest.mutate.search import search_misses
from mregtest.mutate.selection import Selection, find_mutants
from mregtest.reports.schema import Report
from mregtest.reports.scoring import scored


def mutate(
    config: MutationConfig,
    runner_for: RunnerFor = same_runner,
    afterwards: Callable[[Judging, Selection, Decisions], None] = lambda *_: None,
) -> Report:
    """Judge the project's mutants, and return the scored report. Ctrl-C gives a partial one.

    `afterwards` is called with the verdicts, while the workers are still there.
    """
    settings, started = config.settings, monotonic()
    is_whole = settings.full_baseline or settings.reference or settings.strict
    accepted = read_accepted(settings)
    settings = replace(accepted.held_in(settings), samples_large_values=not is_whole)
    config = replace(config, settings=settings)
    selection = find_mutants(config)
    mutants, is_interrupted = selection.mutants, False
    judging, decisions = None, ignored_mutants(mutants)
    # With the ids stored, `show` knows those that are printed while the run goes on.
    remember_mutants(
        config.cache, build_report("mutate", config, selection, None, decisions), judged=False
    )
    try:
        if len(decisions.verdicts) < len(mutants):
            with open_judging(config, mutants, runner_for) as judging:
                if judging.baseline.refusal() is None:
                    decisions = judging.judge(mutants)
                    search_misses(judging, decisions)
                    afterwards(judging, selection, decisions)
    except KeyboardInterrupt:
        is_interrupted = True
        decisions = judging.decisions_so_far(mutants) if judging else decisions
    baseline = judging.baseline if judging else None
    report = build_report("mutate", config, selection, baseline, decisions)
    report = scored(selection.with_accepted(report, accepted, settings.root, baseline))
    if is_interrupted:
        report = as_interrupted(report)
    if baseline:
        note_what_cost_most(config.progress, baseline, monotonic() - started)
    remember_mutants(config.cache, report, config, judged=True)
    return report


def list_mutants(config: MutationConfig) -> Report:
    """Return a report of the mutants with no verdicts. Nothing is run."""
    report = build_report("mutate", config, find_mutants(config), None, Decisions())
    remember_mutants(config.cache, report, judged=False)
    return report
