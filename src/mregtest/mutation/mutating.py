"""The `mutate` command, and the steps of it that `audit` shares."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mregtest.model.errors import UsageError
from mregtest.model.mutant import Mutant
from mregtest.model.report import Report
from mregtest.mutation.accepted import apply_accepted, read_accepted
from mregtest.mutation.brief import Brief
from mregtest.mutation.fingerprints import digest, settings_digest
from mregtest.mutation.lookup import remember_mutants
from mregtest.mutation.scoring import score
from mregtest.mutation.selection import Selection

# An unchanged rerun needs neither, and is short enough for the import to show.
if TYPE_CHECKING:
    from mregtest.mutation.campaign import Campaign
    from mregtest.mutation.judging import Judgement


def mutate(brief: Brief, *, list_only: bool = False) -> Report:
    settings = brief.settings
    accepted = {} if list_only else read_accepted(settings)
    selection = Selection(brief)
    # What --since selects depends on git, and what --search finds is not stored.
    reusable = brief.may_cache and not (list_only or settings.since or settings.search)
    key = "run:" + digest(
        brief.basis, settings_digest(settings, selection=True), brief.files, brief.sources
    )
    report: Report
    if reusable and (known := brief.memory.recall(key)):
        report, found = known
        work = report["work"]
        report["work"] = {**work, "run": 0, "cached": work["run"] + work["cached"]}
        report["timings"] = {}
        report["settings"]["fail_under"] = settings.fail_under
    else:
        report, found, rests_on = _run(selection, list_only)
        if reusable and rests_on:
            brief.memory.remember(key, rests_on, [report, found])
    if not list_only:
        apply_accepted(report, accepted, selection.brief, found)
        score(report)
    remember_mutants(brief.store, report, judged=not list_only)
    return report


def _run(selection: Selection, list_only: bool) -> tuple[Report, list[str], set[str] | None]:
    """The report, the id of each mutant that was found, and what a reusable report rests on."""
    from mregtest.mutation.campaign import campaign
    from mregtest.mutation.judging import Judgement

    settings, rests_on = selection.brief.settings, None
    with campaign(selection.brief) as stages:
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
            # What the mutants read on other machines is not known here.
            sound = not judgement.flaky and all(
                it["verdict"] != "error" for it in report["mutants"]
            )
            if sound and not settings.scheduler:
                reads = [read for suite in stages.baseline.suites for read in suite.reads]
                rests_on = {"code:", *reads, *judgement.reads}
        found = stages.discovery.mutants
    selection.mark(report, found)
    return report, [mutant.id for mutant in found], rests_on


def chosen_mutants(stages: "Campaign", selection: Selection) -> list[Mutant]:
    found, settings = stages.discovery, stages.settings
    if not (found.mutants or settings.since or settings.shard):
        count = len(stages.brief.files)
        problem = f"no operator matches in the {count} file{'s' * (count != 1)}."
        advice = "Try other files, or more operators: --operators determinism,classic."
        raise UsageError("\n".join([f"{problem} {advice}", *found.warnings]))
    mutants = selection.pick(found.mutants)
    if settings.since and not (mutants or settings.shard):
        stages.brief.progress.note(f"No mutant lies in code that changed since {settings.since}.")
    return mutants


def judge(stages: "Campaign", mutants: Sequence[Mutant]) -> "Judgement":
    if stages.settings.scheduler and mutants:
        from mregtest.mutation.cluster import judge_on_cluster

        return judge_on_cluster(stages, mutants)
    return stages.judge(mutants)


def search_misses(stages: "Campaign", mutants: Sequence[Mutant], judgement: "Judgement") -> None:
    if stages.settings.search:
        from mregtest.mutation.search import search

        search(stages, mutants, judgement)
