"""The `mutate` command, and the steps of it that `audit` shares."""

from collections.abc import Sequence

from mregtest.model.errors import UsageError
from mregtest.model.mutant import Mutant
from mregtest.model.report import Report
from mregtest.model.scoring import score
from mregtest.mutation.accepted import apply_accepted, read_accepted
from mregtest.mutation.campaign import Campaign, campaign
from mregtest.mutation.config import MutationConfig
from mregtest.mutation.judging import Judgement
from mregtest.mutation.lookup import remember_mutants
from mregtest.mutation.selection import Selection


def mutate(config: MutationConfig, *, list_only: bool = False) -> Report:
    settings = config.settings
    accepted = {} if list_only else read_accepted(settings)
    selection = Selection(config)
    with campaign(selection.config) as stages:
        mutants = chosen_mutants(stages, selection)
        # Even an empty shard takes the baseline, so that `merge` can compare it with the others.
        if list_only or not (mutants or settings.shard):
            report = stages.listing("mutate", mutants)
        elif stages.baseline.refusal is not None:
            report = stages.report("mutate", mutants, Judgement())
        else:
            judgement = judge(stages, mutants)
            search_misses(stages, mutants, judgement)
            report = stages.report("mutate", mutants, judgement)
        found = stages.discovery.mutants
    selection.mark(report, found)
    if not list_only:
        apply_accepted(report, accepted, selection.config, [mutant.id for mutant in found])
        score(report)
    remember_mutants(config.store, report, judged=not list_only)
    return report


def chosen_mutants(stages: Campaign, selection: Selection) -> list[Mutant]:
    found, settings = stages.discovery, stages.settings
    if not (found.mutants or settings.since or settings.shard):
        count = len(stages.config.files)
        problem = f"no operator matches in the {count} file{'s' * (count != 1)}."
        advice = "Try other files, or more operators: --operators determinism,classic."
        raise UsageError("\n".join([f"{problem} {advice}", *found.warnings]))
    mutants = selection.pick(found.mutants)
    if settings.since and not (mutants or settings.shard):
        stages.config.progress.note(f"No mutant lies in code that changed since {settings.since}.")
    return mutants


def judge(stages: Campaign, mutants: Sequence[Mutant]) -> Judgement:
    if stages.settings.scheduler and mutants:
        from mregtest.audit.cluster import judge_on_cluster

        return judge_on_cluster(stages, mutants)
    return stages.judge(mutants)


def search_misses(stages: Campaign, mutants: Sequence[Mutant], judgement: Judgement) -> None:
    if stages.settings.search:
        from mregtest.mutation.search import search

        search(stages, mutants, judgement)
