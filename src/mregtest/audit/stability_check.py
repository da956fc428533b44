"""The stability check of an audit. It builds on the baseline, which the mutants need anyway."""

from collections.abc import Sequence
from dataclasses import replace

from mregtest.engine.pool import WorkerPool
from mregtest.judge.baseline import Baseline
from mregtest.judge.config import MutationConfig
from mregtest.mutate.accepted import AcceptedFile
from mregtest.project.files import shown_path
from mregtest.project.settings import ENOUGH_RUNS
from mregtest.replay.across_inputs import judge_across_inputs
from mregtest.replay.command import replayed
from mregtest.replay.groups import ReplayVerdict
from mregtest.replay.loading import uncollected_files
from mregtest.replay.record_changes import against_records
from mregtest.replay.records import RecordStore
from mregtest.replay.scenario_entries import FEW_RUNS_WARNING, blank_entry, scenario_entry
from mregtest.replay.stability import judge_stability
from mregtest.replay.survey import only
from mregtest.replay.verdicts import Unstable
from mregtest.reports.schema import Report, ScenarioEntry, is_failing, with_warnings


def check_stability(config: MutationConfig, baseline: Baseline) -> dict[str, ScenarioEntry]:
    """Return, by name, the report entry of each scenario that is meant to be deterministic.

    Those are the declared scenarios, the marked tests, and the tests that have a record.
    """
    settings, runner = config.settings, baseline.runner
    records = RecordStore(settings.replays_folder)

    def must_be_stable(verdict: ReplayVerdict) -> bool:
        scenario = verdict.scenario
        is_declared = not _is_test(verdict) or scenario.description["marked"]
        return verdict.is_replayed and (is_declared or records.path(scenario.name).exists())

    verdicts = list(filter(must_be_stable, baseline.verdicts))
    if any(_needs_own_replay(verdict, settings.oracle) for verdict in verdicts):
        traced = replace(settings, oracle="trace")
        with replayed(traced, config.sources, config.plugins, config.progress) as replay:
            verdicts = against_records(replay.runner, list(filter(must_be_stable, replay.judged)))
            _copy_traces(verdicts, replay.runner.pool, runner.pool)
    else:
        verdicts = judge_across_inputs(runner, verdicts, config.plugins.axes)
        verdicts = against_records(runner, verdicts)
    return {verdict.scenario.name: scenario_entry(settings, verdict) for verdict in verdicts}


def with_causes(
    report: Report, config: MutationConfig, baseline: Baseline, accepted: AcceptedFile
) -> Report:
    """Return the report with the cause of each unstable test. The baseline does not seek it."""
    entries = {
        entry["name"]: entry
        for entry in report["scenarios"]
        if entry["verdict"] == "unstable" and not entry["causes"]
        if not accepted.excuses_all_of(entry["name"])
    }
    tests = [one.scenario for one in baseline.verdicts if _is_test(one)]
    replays = {id(one.group): one.group for one in tests if one.name in entries}
    groups = [only(group, entries) for group in replays.values()]
    if groups:
        config.progress.stage("Finding the causes of unstable tests", len(entries))
    for verdict in judge_stability(baseline.runner, groups, config.plugins.axes):
        config.progress.advance()
        found = scenario_entry(config.settings, verdict)
        entries[found["name"]] = entries[found["name"]] | {
            "causes": found["causes"],
            "divergence": found["divergence"],
            "reproduce": found["reproduce"],
        }
    return report | {"scenarios": [entries.get(one["name"], one) for one in report["scenarios"]]}


def requiring_acceptance(report: Report) -> Report:
    """Return a report in which each failing test that is not accepted fails the audit."""
    scenarios = [
        one | {"accepted": one.get("accepted")}
        if one["kind"] == "test" and is_failing(one)
        else one
        for one in report["scenarios"]
    ]
    return report | {"scenarios": scenarios}


def _is_test(verdict: ReplayVerdict) -> bool:
    return verdict.scenario.group.source.kind == "test"


def _needs_own_replay(verdict: ReplayVerdict, oracle: str) -> bool:
    """Return True if the baseline's runs are not enough to judge this scenario's stability.

    Under the `assertions` oracle a baseline hashes no values. It also runs all tests in the same
    worlds, and does not look for the cause when one of them differs.
    """
    options = verdict.scenario.description
    needs_more = options["pin"] or options["runs"] or isinstance(verdict.verdict, Unstable)
    return oracle != "trace" or (_is_test(verdict) and bool(needs_more))


def _copy_traces(verdicts: Sequence[ReplayVerdict], source: WorkerPool, target: WorkerPool) -> None:
    """Copy the traces behind the verdicts to the pool from which a packet takes them."""
    for digest in {result["hash"] for verdict in verdicts for result in verdict.scenario.results}:
        target.workspace.store_trace(source.workspace.trace_path(digest).read_bytes())


def with_stability(
    report: Report, checked: dict[str, ScenarioEntry], config: MutationConfig, baseline: Baseline
) -> Report:
    """Return an audit's report with what `check_stability` found, and what it could not check."""
    scenarios = [_as_checked(entry, checked.get(entry["name"])) for entry in report["scenarios"]]
    report = report | {"scenarios": scenarios}
    if any(fixed_runs(report, entry) < ENOUGH_RUNS for entry in scenarios if entry["verdict"]):
        report = with_warnings(report, [FEW_RUNS_WARNING]) | {"few_runs": True}
    # A refused baseline has failed the audit already, with an exit code of its own.
    return report if baseline.refusal() else _with_uncollected_files(report, config, baseline)


def _as_checked(entry: ScenarioEntry, checked: ScenarioEntry | None) -> ScenarioEntry:
    """Return what takes the place of the baseline's entry of a scenario."""
    if checked is None:
        return entry
    # No lower level of trust excuses a test that is meant to be deterministic.
    trust = None if checked["kind"] == "test" and is_failing(checked) else entry["trust"]
    return checked | {"trust": trust, "reason": checked["reason"] or entry["reason"]}


def _with_uncollected_files(report: Report, config: MutationConfig, baseline: Baseline) -> Report:
    """List each file whose tests were not collected as a scenario that cannot run.

    It may hold a test that must be stable, so it fails the audit.
    """
    files = uncollected_files(baseline.groups)
    entries = [
        blank_entry(shown_path(file, config.settings.root), "test", "error") | {"reason": reason}
        for file, reason in files.items()
    ]
    warnings = [text for text in report["warnings"] if text not in files.values()]
    return report | {"scenarios": [*report["scenarios"], *entries], "warnings": warnings}


def fixed_runs(report: Report, scenario: ScenarioEntry) -> int:
    """Return the number of fixed worlds in which a scenario ran.

    Fresh worlds differ from one audit to the next, so they do not make up for too few runs.
    """
    prefix = f"{report['settings']['world_seed']}:"
    return len({world for world in scenario["worlds"] if world.startswith(prefix)})
