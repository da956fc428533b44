"""Compares stable scenarios with their records."""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mregtest.engine.workspace import Workspace
from mregtest.project.settings import Settings
from mregtest.replay.command_lines import record_command
from mregtest.replay.groups import ReplayVerdict, ScenarioRuns, WorldRun
from mregtest.replay.polluters import with_polluters
from mregtest.replay.records import Record, RecordStore
from mregtest.replay.runs import Job, Runner
from mregtest.replay.verdicts import Changed, Skipped, Stable
from mregtest.trace.comparison.constants import drifted_constants
from mregtest.trace.comparison.divergence import first_divergence
from mregtest.trace.secrets.redaction import redacted_event

_IN_EARLIER_FORMAT = (
    "Its record is in format {}, so the test ran once more. Run `mregtest record` to renew it."
)


class EarlierFormatRuns:
    """Runs tests once more, to compare them with records in an earlier format."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._runs: dict[tuple[int, int], WorldRun] = {}  # By the id of the group, and the format.

    def hash_of(self, scenario: ScenarioRuns, trace_format: int) -> str:
        group = scenario.group
        if (key := (id(group), trace_format)) not in self._runs:
            source = replace(group.source, trace_format=trace_format)
            names = None if group.whole else tuple(group.scenarios)
            job = Job(source, scenario.worlds[0], names, group.request)
            (self._runs[key],) = self.runner.run([job])
        return self.runner.last_call(self._runs[key], scenario.description["name"])["hash"]


def trace_format_of(settings: Settings, scenario: ScenarioRuns) -> int:
    return settings.test_trace_format if scenario.group.source.kind == "test" else 1


def against_records(runner: Runner, judged: Sequence[ReplayVerdict]) -> list[ReplayVerdict]:
    """Return `judged`, with a new verdict for each stable scenario that left its record."""
    store = RecordStore(runner.settings.replays_folder)
    earlier = EarlierFormatRuns(runner)
    compared = [_compare_if_same_seed(runner, store, one, earlier) for one in judged]
    changed = [
        _with_advice(runner.settings, one) for one in compared if isinstance(one.verdict, Changed)
    ]
    explained = {one.scenario.name: one for one in with_polluters(runner, changed)}
    return [explained.get(one.scenario.name, one) for one in compared]


def _compare_if_same_seed(
    runner: Runner, store: RecordStore, judged: ReplayVerdict, earlier: EarlierFormatRuns
) -> ReplayVerdict:
    """Compare a scenario with its record, unless the user asked for another seed."""
    scenario = judged.scenario
    # A seed that the scenario itself has changed is a change like any other.
    has_own_seed = runner.settings.seed is None and scenario.description["seed"] is not None
    record = None if has_own_seed else store.read(scenario.name)
    seed = scenario.results[0]["seed"]
    if record and record.seed != seed and isinstance(judged.verdict, Stable):
        reason = f"not compared with its record of seed {record.seed}."
        return ReplayVerdict(scenario, Stable(reason))
    return judge_against_record(runner.pool.workspace, store, judged, earlier)


def _with_advice(settings: Settings, judged: ReplayVerdict) -> ReplayVerdict:
    advice = f"If the change is intended, run `{record_command(settings, judged.scenario)}`."
    reason = " ".join(filter(None, [judged.verdict.reason, advice]))
    return replace(judged, verdict=replace(judged.verdict, reason=reason))


def judge_against_record(
    workspace: Workspace, store: RecordStore, judged: ReplayVerdict, earlier: EarlierFormatRuns
) -> ReplayVerdict:
    """Return `judged`, unless it is stable and has a record that it does not match."""
    scenario = judged.scenario
    record = store.read(scenario.name) if isinstance(judged.verdict, Stable) else None
    if record is None:
        return judged
    if reason := _reason_not_to_compare(scenario, record):
        return ReplayVerdict(scenario, Skipped(reason))
    digest, seed = scenario.results[0]["hash"], scenario.results[0]["seed"]
    if digest == record.hash:
        return judged
    if record.format < trace_format_of(earlier.runner.settings, scenario):
        digest = earlier.hash_of(scenario, record.format)
        if digest == record.hash:
            return ReplayVerdict(scenario, Stable(_IN_EARLIER_FORMAT.format(record.format)))

    def present() -> Iterator[bytes]:
        lines = workspace.trace_lines(digest)
        return map(redacted_event, lines) if record.redacted_hash else lines

    divergence = first_divergence(store.trace_lines(record.name), present(), run=0)
    notes = [] if divergence else ["It differs only in a value that the record holds as REDACTED."]
    if drift := drifted_constants(store.trace_lines(record.name), present()):
        notes.append(f"{drift} since the record was made.")
    if seed != record.seed:
        notes.append(f"The record has seed {record.seed}, and this run has seed {seed}.")
    if record.python.split(".")[:2] != list(platform.python_version_tuple()[:2]):
        notes.append(f"The record was made with Python {record.python}.")
    return ReplayVerdict(scenario, Changed(divergence, " ".join(notes)))


def _reason_not_to_compare(scenario: ScenarioRuns, record: Record) -> str | None:
    """Return why a record from another kind of machine is skipped, or None if it is not."""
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
