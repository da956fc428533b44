"""Stores the trace of a stable scenario as its record."""

import platform

from mregtest.replay.groups import ReplayVerdict
from mregtest.replay.record_changes import EarlierFormatRuns, judge_against_record, trace_format_of
from mregtest.replay.records import DamagedRecord, Record, RecordStore
from mregtest.replay.runs import Runner
from mregtest.replay.scenario_entries import scenario_entry
from mregtest.replay.verdicts import Changed, Stable
from mregtest.reports.progress import Progress
from mregtest.trace.comparison.constants import constants_in
from mregtest.trace.lines import trace_hash
from mregtest.trace.secrets.redaction import redacted_event


def record_if_stable(
    runner: Runner, judged: ReplayVerdict, earlier: EarlierFormatRuns, progress: Progress
) -> ReplayVerdict:
    """Write the scenario's record, tell the user what it replaces, and return the verdict."""
    if not isinstance(judged.verdict, Stable):
        return judged
    scenario, workspace = judged.scenario, runner.pool.workspace
    store = RecordStore(runner.settings.replays_folder)
    try:
        old = store.read(scenario.name)
        verdict = judge_against_record(workspace, store, judged, earlier).verdict
    except DamagedRecord as damage:
        old, verdict = None, judged.verdict
        progress.note(f"Replacing a damaged record: {damage}")
    if isinstance(verdict, Changed) and old and (change := verdict.divergence):
        progress.note(
            f"Replacing the record of {scenario.name} ({old.hash[:12]}): at event {change.event}, "
            f"{change.field} was {change.expected} and is now {change.actual}"
        )
    trace = [*map(redacted_event, workspace.trace_lines(scenario.results[0]["hash"]))]
    new = _record_of(runner, judged, trace)
    store.write(new, trace)
    is_replaced = (
        old is not None
        and old.hash != new.hash
        and (old.format == new.format or isinstance(verdict, Changed))
    )
    reason = "recorded, in place of another hash." if is_replaced else None
    return ReplayVerdict(scenario, Stable(reason))


def _record_of(runner: Runner, judged: ReplayVerdict, trace: list[bytes]) -> Record:
    scenario = judged.scenario
    result = scenario.results[0]
    digest = trace_hash(b"".join(trace))
    return Record(
        name=scenario.name,
        hash=result["hash"],
        seed=result["seed"],
        packages=tuple(package.name for package in runner.pool.config.packages),
        platform=platform.system(),
        machine=platform.machine(),
        python=platform.python_version(),
        constants=constants_in(trace),
        ignore=tuple(scenario_entry(runner.settings, judged)["ignore"]),
        pin=scenario.worlds[0].pinned,
        format=trace_format_of(runner.settings, scenario),
        redacted_hash=None if digest == result["hash"] else digest,
    )
