"""The `mutate` command."""

from mregtest.model.errors import UsageError
from mregtest.model.report import Report
from mregtest.mutation.brief import Brief
from mregtest.mutation.fingerprints import digest, settings_digest
from mregtest.mutation.lookup import remember_mutants
from mregtest.mutation.scoring import score


def mutate(brief: Brief, *, list_only: bool = False) -> Report:
    settings = brief.settings
    # What --since selects depends on git, and what --search finds is not stored.
    reusable = brief.may_cache and not (list_only or settings.since or settings.search)
    key = "run:" + digest(
        brief.basis, settings_digest(settings, selection=True), brief.files, brief.sources
    )
    report: Report | None = brief.memory.recall(key) if reusable else None
    if report is None:
        report, rests_on = _run(brief, list_only)
        if reusable and rests_on:
            brief.memory.remember(key, rests_on, report)
    else:
        work = report["work"]
        report["work"] = {**work, "run": 0, "cached": work["run"] + work["cached"]}
        report["timings"] = {}
        report["settings"]["fail_under"] = settings.fail_under
    if not list_only:
        score(report)
    remember_mutants(brief.store, report["mutants"], judged=not list_only)
    return report


def _run(brief: Brief, list_only: bool) -> tuple[Report, set[str] | None]:
    """The report, and all that it rests on if it may be used again."""
    # An unchanged rerun needs none of this, and is short enough for the import to show.
    from mregtest.mutation.campaign import campaign
    from mregtest.mutation.judging import Judgement

    with campaign(brief) as stages:
        mutants = stages.discovery.mutants
        if not mutants:
            raise UsageError(_no_mutants(brief, stages.discovery.warnings))
        if list_only:
            return stages.listing("mutate", mutants), None
        if stages.baseline.refusal is not None:
            return stages.report("mutate", mutants, Judgement()), None
        judgement = stages.judge(mutants)
        report = stages.report("mutate", mutants, judgement)
        if any(entry["verdict"] == "error" for entry in report["mutants"]):
            return report, None
        reads = [read for suite in stages.baseline.suites for read in suite.reads]
        return report, {
            "code:",
            f"folder:{brief.settings.replays_folder}",
            *reads,
            *judgement.reads,
        }


def _no_mutants(brief: Brief, warnings: list[str]) -> str:
    count = len(brief.files)
    advice = "Try other files, or more operators: --operators determinism,classic."
    return "\n".join(
        [f"no operator matches in the {count} file{'s' * (count != 1)}. {advice}", *warnings]
    )
