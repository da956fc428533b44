"""The replay gate of an audit, which builds on the baseline that its mutants need anyway."""

from dataclasses import replace

from mregtest.audit.claims import fixed_runs
from mregtest.engine.pool import WorkerPool
from mregtest.model.mutation.baseline import Baseline
from mregtest.model.report import Report, ScenarioEntry, is_failing
from mregtest.model.runs import ReplayVerdict
from mregtest.model.settings import ENOUGH_RUNS
from mregtest.model.verdicts import Unstable
from mregtest.mutation.baseline import baseline_runner
from mregtest.mutation.config import MutationConfig
from mregtest.project.files import shown_path
from mregtest.replay.across_inputs import judge_across_inputs
from mregtest.replay.changes import against_records
from mregtest.replay.command import replayed
from mregtest.replay.entries import FEW_RUNS_WARNING, scenario_entry
from mregtest.replay.loading import uncollected_files
from mregtest.replay.records import RecordStore


def check_stability(
    pool: WorkerPool, config: MutationConfig, baseline: Baseline
) -> dict[str, ScenarioEntry]:
    """The verdicts of all that is meant to be deterministic: declared, marked or recorded."""
    settings, runner = config.settings, baseline_runner(pool)
    records = RecordStore(settings.replays_folder)

    def is_held(one: ReplayVerdict) -> bool:
        scenario = one.scenario
        declared = not _is_test(one) or scenario.description["marked"]
        return declared or records.path(scenario.name).exists()

    held = list(filter(is_held, baseline.verdicts))
    if not any(_needs_own_replay(one, settings.oracle) for one in held):
        judged = against_records(runner, judge_across_inputs(runner, held, config.plugins.axes))
    else:
        traced = replace(settings, oracle="trace")
        with replayed(traced, config.sources, config.plugins, config.progress) as done:
            judged = against_records(done.runner, list(filter(is_held, done.judged)))
            for digest in {result["hash"] for one in judged for result in one.scenario.results}:
                trace = done.runner.pool.workspace.trace_path(digest).read_bytes()
                runner.pool.workspace.store_trace(trace)
    return {one.scenario.name: scenario_entry(settings, one) for one in judged}


def _is_test(one: ReplayVerdict) -> bool:
    return one.scenario.group.source.kind == "test"


def _needs_own_replay(one: ReplayVerdict, oracle: str) -> bool:
    """Under `assertions` a baseline hashes no values. It runs all tests in the same worlds,
    and does not look for the cause when one of them differs."""
    options = one.scenario.description
    is_special = options["pin"] or options["runs"] or isinstance(one.verdict, Unstable)
    return oracle != "trace" or (_is_test(one) and bool(is_special))


def apply_stability(report: Report, gated: dict[str, ScenarioEntry]) -> None:
    for position, entry in enumerate(report["scenarios"]):
        if final := gated.get(entry["name"]):
            # No lower level of trust excuses a test that is meant to be deterministic.
            is_unexcused = final["kind"] == "test" and is_failing(final)
            final["trust"] = None if is_unexcused else entry["trust"]
            final["reason"] = final["reason"] or entry["reason"]
            report["scenarios"][position] = final


def add_uncollected_files(report: Report, config: MutationConfig, baseline: Baseline) -> None:
    """List each file whose tests were not collected as a scenario that cannot run.

    It may hold a test that the gate must hold, so it fails the audit. A refused baseline has
    failed it already, with an exit code of its own.
    """
    root = config.settings.root
    if baseline.refusal is None:
        files = uncollected_files(baseline.scenario_groups)
        report["scenarios"] += [
            _uncollected_entry(shown_path(file, root), reason) for file, reason in files.items()
        ]
        report["warnings"] = [text for text in report["warnings"] if text not in files.values()]


def _uncollected_entry(name: str, reason: str) -> ScenarioEntry:
    return {
        "name": name,
        "kind": "test",
        "verdict": "error",
        "hashes": [],
        "worlds": [],
        "causes": [],
        "divergence": None,
        "sites": [],
        "patch": None,
        "reason": reason,
        "reproduce": None,
        "trust": None,
        "seed": 0,
        "ignore": [],
        "pin": [],
        "missing_axes": [],
        "cassette": None,
    }


def warn_of_few_runs(report: Report) -> None:
    few = any(fixed_runs(report, scenario) < ENOUGH_RUNS for scenario in report["scenarios"])
    if few and not report["few_runs"]:
        report["few_runs"] = True
        report["warnings"].append(FEW_RUNS_WARNING)
