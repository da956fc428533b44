"""The replay gate: one hash in every world, and the recorded one if there is a record."""

import platform
from collections.abc import Sequence

from mregtest.engine.workspace import Workspace
from mregtest.model.comparison.constants import drifted_constants
from mregtest.model.comparison.divergence import first_divergence
from mregtest.model.runs import ReplayVerdict, ScenarioGroup, ScenarioRuns
from mregtest.model.stability import state_leaks, unused_patterns, verdict_if_runs_agree
from mregtest.model.verdicts import Changed, ScenarioVerdict, Skipped, Stable, StateLeak, Unstable
from mregtest.replay.causes import Diagnosis, diagnose
from mregtest.replay.records import Record, RecordStore
from mregtest.replay.runs import Runner
from mregtest.replay.survey import observed


def judge_stability(
    runner: Runner,
    groups: Sequence[ScenarioGroup],
    axes: Sequence[str],
    *,
    diagnose_tests: bool = True,
) -> list[ReplayVerdict]:
    by_group = [observed(runner, group) for group in groups]
    everything = [scenario for scenarios in by_group for scenario in scenarios]
    unused = unused_patterns(runner.settings.ignore, everything)
    judged = []
    for group, scenarios in zip(groups, by_group, strict=True):
        settled = {it.name: verdict_if_runs_agree(it, unused) for it in scenarios}
        unstable = [it for it in scenarios if settled[it.name] is None]
        diagnoses: Sequence[Diagnosis | None] = [None] * len(unstable)
        if unstable and (diagnose_tests or group.source.kind != "test"):
            diagnoses = diagnose(runner, unstable, axes)
        differing = {
            scenario.name: _differing(runner.pool.workspace, scenario, diagnosis)
            for scenario, diagnosis in zip(unstable, diagnoses, strict=True)
        }
        judged += [ReplayVerdict(it, settled[it.name] or differing[it.name]) for it in scenarios]
    return judged


def _differing(
    workspace: Workspace, scenario: ScenarioRuns, diagnosis: Diagnosis | None
) -> ScenarioVerdict:
    first = scenario.results[0]
    others = [at for at, result in enumerate(scenario.results) if result["hash"] != first["hash"]]
    result, world = scenario.results[others[0]], scenario.worlds[others[0]]
    divergence = first_divergence(
        workspace.trace_lines(first["hash"]), workspace.trace_lines(result["hash"]), run=world.index
    )
    notes = []
    if drift := drifted_constants(
        workspace.trace_lines(first["hash"]), workspace.trace_lines(result["hash"])
    ):
        notes.append(f"{drift} between runs.")
    if failure := next((it["detail"] for it in (first, result) if it["outcome"] != "passed"), ""):
        notes.append(f"In some worlds only: {failure.removesuffix('.')}.")
    if diagnosis is not None and diagnosis.causes == ("state",):
        leaks = state_leaks(scenario)
        article = "A" if notes else "a"
        later = f"{article} later call in one process hashes differently from the first."
        return StateLeak(world, divergence, " ".join([*notes, *(leaks or [later])]))
    if diagnosis is not None and not diagnosis.repeatable:
        notes.append(f"{len(others)} of {len(scenario.results)} runs differ from the first.")
    causes = diagnosis.causes if diagnosis else ()
    return Unstable(causes, world, divergence, " ".join(notes) or None)


def judge_against_record(
    workspace: Workspace, store: RecordStore, judged: ReplayVerdict
) -> ReplayVerdict:
    scenario = judged.scenario
    record = store.read(scenario.name) if isinstance(judged.verdict, Stable) else None
    if record is None:
        return judged
    if reason := _foreign(scenario, record):
        return ReplayVerdict(scenario, Skipped(reason))
    digest, seed = scenario.results[0]["hash"], scenario.results[0]["seed"]
    if digest == record.hash:
        return judged
    divergence = first_divergence(
        store.trace_lines(record.name), workspace.trace_lines(digest), run=0
    )
    notes = []
    if drift := drifted_constants(store.trace_lines(record.name), workspace.trace_lines(digest)):
        notes.append(f"{drift} since the record was made.")
    if seed != record.seed:
        notes.append(f"The record has seed {record.seed}, and this run has seed {seed}.")
    if record.python.split(".")[:2] != list(platform.python_version_tuple()[:2]):
        notes.append(f"The record was made with Python {record.python}.")
    return ReplayVerdict(scenario, Changed(divergence, " ".join(notes)))


def _foreign(scenario: ScenarioRuns, record: Record) -> str | None:
    if not scenario.description["same_platform"] or _is_same_architecture(record.machine):
        return None
    return (
        f"its record is from {record.machine} and this machine is {platform.machine()}; "
        "same_platform=True leaves the two uncompared."
    )


def _is_same_architecture(machine: str) -> bool:
    spellings = {"amd64": "x86_64", "arm64": "aarch64"}
    here, there = platform.machine().lower(), machine.lower()
    return spellings.get(here, here) == spellings.get(there, there)
