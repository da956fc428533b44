"""The stability check: a scenario must give the same hash in every world."""

from collections.abc import Sequence
from itertools import chain

from mregtest.engine.workspace import Workspace
from mregtest.replay.cause_rules import Diagnosis
from mregtest.replay.causes import diagnose_group
from mregtest.replay.further_schedules import with_further_schedules
from mregtest.replay.groups import ReplayVerdict, ScenarioGroup, ScenarioRuns
from mregtest.replay.runs import Runner
from mregtest.replay.stability_rules import state_leaks, unused_patterns, verdict_if_runs_agree
from mregtest.replay.survey import observed
from mregtest.replay.unfolding import with_unfolded_differences
from mregtest.replay.verdicts import ScenarioVerdict, StateLeak, Unstable
from mregtest.trace.comparison.constants import drifted_constants
from mregtest.trace.comparison.divergence import first_divergence


def judge_stability(
    runner: Runner,
    groups: Sequence[ScenarioGroup],
    axes: Sequence[str],
    *,
    diagnose_tests: bool = True,
    further_schedules: bool = True,
    unused: set[str] | None = None,
) -> list[ReplayVerdict]:
    """Return the verdict on each scenario, after experiments on those whose hashes differ.

    Without `diagnose_tests`, an unstable test gets no experiments, and so no causes. If these
    groups are not all that there are, `unused` gives the `ignore` patterns that match in none.
    """
    by_group = [observed(runner, group) for group in groups]
    if unused is None:
        unused = unused_patterns(runner.settings.ignore, list(chain.from_iterable(by_group)))
    judged = []
    for group, scenarios in zip(groups, by_group, strict=True):
        settled = {scenario.name: verdict_if_runs_agree(scenario, unused) for scenario in scenarios}
        unstable = [scenario for scenario in scenarios if settled[scenario.name] is None]
        diagnoses: Sequence[Diagnosis | None] = [None] * len(unstable)
        if unstable and (diagnose_tests or group.source.kind != "test"):
            diagnoses = diagnose_group(runner, unstable, axes)
        differing = {
            scenario.name: _verdict_on_difference(runner.pool.workspace, scenario, diagnosis)
            for scenario, diagnosis in zip(unstable, diagnoses, strict=True)
        }
        verdicts = [
            ReplayVerdict(scenario, settled[scenario.name] or differing[scenario.name])
            for scenario in scenarios
        ]
        if diagnose_tests and group.source.kind == "test":
            verdicts = with_unfolded_differences(runner, group, verdicts)
        if further_schedules:
            verdicts = with_further_schedules(runner, group, verdicts)
        judged += verdicts
    return judged


def _verdict_on_difference(
    workspace: Workspace, scenario: ScenarioRuns, diagnosis: Diagnosis | None
) -> ScenarioVerdict:
    """Return the verdict on a scenario whose hashes differ, with its first difference."""
    first = scenario.results[0]
    runs = zip(scenario.results, scenario.worlds, strict=True)
    others = [(result, world) for result, world in runs if result["hash"] != first["hash"]]
    result, world = others[0]
    divergence = first_divergence(
        workspace.trace_lines(first["hash"]), workspace.trace_lines(result["hash"]), run=world.index
    )
    notes = []
    if drift := drifted_constants(
        workspace.trace_lines(first["hash"]), workspace.trace_lines(result["hash"])
    ):
        notes.append(f"{drift} between runs.")
    if failure := next(
        (call["detail"] for call in (first, result) if call["outcome"] != "passed"), ""
    ):
        notes.append(f"In some worlds only: {failure.removesuffix('.')}.")
    if diagnosis is not None and diagnosis.causes == ("state",):
        leaks = state_leaks(scenario)
        article = "A" if notes else "a"
        later = f"{article} later call in one process hashes differently from the first."
        return StateLeak(world, divergence, " ".join([*notes, *(leaks or [later])]))
    if diagnosis is not None and not diagnosis.repeatable:
        notes.append(f"{len(others)} of {len(scenario.results)} runs differ from the first.")
    causes, parts = (diagnosis.causes, diagnosis.host_parts) if diagnosis else ((), ())
    if parts:
        notes.append(f"Of the host, it depends on the {' and the '.join(parts)}.")
    return Unstable(
        causes,
        world,
        divergence,
        " ".join(notes) or None,
        parts,
        diagnosis is None or diagnosis.repeatable,
    )
