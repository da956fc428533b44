"""The `replay` and `record` commands."""

import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from mregtest.engine.pool import start_pool
from mregtest.engine.worker_spec import PoolConfig
from mregtest.model.comparison.constants import constants_in
from mregtest.model.errors import UsageError
from mregtest.model.layout import is_test_file
from mregtest.model.progress import Progress
from mregtest.model.report import Report, is_failing
from mregtest.model.runs import ReplayVerdict, ScenarioGroup
from mregtest.model.settings import Settings
from mregtest.model.source import Source, file_of
from mregtest.model.verdicts import Changed, Stable
from mregtest.project.layout import audited_files, find_packages
from mregtest.project.plugins import Plugins
from mregtest.replay.across_inputs import judge_across_inputs
from mregtest.replay.command_lines import record_command
from mregtest.replay.entries import FEW_RUNS_WARNING, new_report, scenario_entry
from mregtest.replay.polluters import with_polluters
from mregtest.replay.records import DamagedRecord, Record, RecordStore
from mregtest.replay.runs import Runner
from mregtest.replay.stability import judge_against_record, judge_stability
from mregtest.replay.survey import has_few_runs, survey

_LOG_LINES = 12


@dataclass(frozen=True)
class Replayed:
    """Scenarios that have been run and judged, while their traces are still at hand."""

    runner: Runner
    groups: list[ScenarioGroup]
    judged: list[ReplayVerdict]


@contextmanager
def replayed(
    settings: Settings, sources: Sequence[Source], plugins: Plugins, progress: Progress
) -> Iterator[Replayed]:
    packages = find_packages(settings.root, settings.packages)
    has_tests = any(source.kind == "test" for source in sources)
    audited = audited_files(settings.root, packages) if has_tests else {}
    setup = PoolConfig(settings, packages, plugins.for_runtime, audited)
    with start_pool(setup) as pool:
        runner = Runner(pool)
        groups = survey(runner, sources, plugins.axes, progress)
        if not any(group.scenarios for group in groups):
            raise UsageError(nothing_to_run(groups))
        progress.stage("Comparing runs", 0)
        judged = judge_stability(runner, groups, plugins.axes)
        judged = judge_across_inputs(runner, judged, plugins.axes)
        yield Replayed(runner, groups, with_polluters(runner, judged))


def load_problems(groups: Sequence[ScenarioGroup]) -> list[str]:
    return list(uncollected_files(groups).values())


def uncollected_files(groups: Sequence[ScenarioGroup]) -> dict[str, str]:
    """Return each file whose tests could not be collected, with the reason in a sentence."""
    if not any(group.scenarios for group in groups):
        return {}  # The command stops with `nothing_to_run`, which quotes pytest.
    failed = {
        where: f"pytest could not collect {where}: {why}"
        for group in groups
        for run in group.runs
        if group.whole and run.loaded
        for where, why in run.loaded["problems"].items()
    }
    return failed | {file: _holds_nothing(file) for group in groups for file in _empty_files(group)}


def _collected(group: ScenarioGroup) -> set[str]:
    """The tests that pytest found, with those that were then given a group of their own."""
    return {name for run in group.runs for name in run.calls}


def _empty_files(group: ScenarioGroup) -> list[str]:
    """Files that were named beside real tests, and are neither tests nor scenarios."""
    if not group.whole or not _collected(group):
        return []
    collected = {Path(file_of(name)).name for name in _collected(group)}
    named = [Path(it) for it in group.source.arguments if it.endswith(".py")]
    return [str(it) for it in named if it.name not in collected and not is_test_file(it.name)]


def _holds_nothing(file: str) -> str:
    return (
        f"{file} holds no tests and marks no function with @mregtest.scenario. "
        "Name one as FILE.py:NAME."
    )


def nothing_to_run(groups: Sequence[ScenarioGroup]) -> str:
    logs = [group.runs[0].log for group in groups if group.runs[0].log]
    if logs:
        tail = "\n".join(logs[0].splitlines()[-_LOG_LINES:])
        return f"pytest could not collect any test. Run it yourself, and mend this:\n{tail}"
    if files := [it for group in groups for it in group.source.arguments if it.endswith(".py")]:
        return _holds_nothing(files[0])
    return (
        "there are no scenarios and pytest found no tests. Name one as FILE.py:NAME, "
        "or run `mregtest init`."
    )


def replay_report(command: str, done: Replayed, judged: Sequence[ReplayVerdict]) -> Report:
    settings, setup = done.runner.settings, done.runner.pool.config
    report = new_report(settings, command, [package.name for package in setup.packages])
    report["scenarios"] = [scenario_entry(settings, it) for it in judged]
    report["few_runs"] = has_few_runs(settings, done.groups)
    problems = load_problems(done.groups)
    report["warnings"] = [FEW_RUNS_WARNING] * report["few_runs"] + problems
    if not setup.packages and any(group.whole for group in done.groups):
        report["warnings"].append(
            "No package was found, so the traces of tests hold only their output and outcome. "
            "Set `packages` in [tool.mregtest]."
        )
    report["exit_code"] = int(bool(problems) or any(map(is_failing, report["scenarios"])))
    return report


def against_records(runner: Runner, judged: Sequence[ReplayVerdict]) -> list[ReplayVerdict]:
    settings = runner.settings
    store = RecordStore(settings.replays_folder)

    def check(one: ReplayVerdict) -> ReplayVerdict:
        # A seed that the scenario itself has changed is a change like any other.
        own_seed = settings.seed is None and one.scenario.description["seed"] is not None
        record = None if own_seed else store.read(one.scenario.name)
        seed = one.scenario.results[0]["seed"]
        if record and record.seed != seed and isinstance(one.verdict, Stable):
            return ReplayVerdict(
                one.scenario, Stable(f"not compared with its record of seed {record.seed}.")
            )
        return judge_against_record(runner.pool.workspace, store, one)

    def with_advice(one: ReplayVerdict) -> ReplayVerdict:
        advice = f"If the change is intended, run `{record_command(settings, one.scenario)}`."
        reason = " ".join(filter(None, [one.verdict.reason, advice]))
        return replace(one, verdict=replace(one.verdict, reason=reason))

    checked = [check(one) for one in judged]
    changed = [with_advice(one) for one in checked if isinstance(one.verdict, Changed)]
    explained = {one.scenario.name: one for one in with_polluters(runner, changed)}
    return [explained.get(one.scenario.name, one) for one in checked]


def replay(
    settings: Settings, sources: Sequence[Source], plugins: Plugins, progress: Progress
) -> Report:
    with replayed(settings, sources, plugins, progress) as done:
        return replay_report("replay", done, against_records(done.runner, done.judged))


def record(
    settings: Settings, sources: Sequence[Source], plugins: Plugins, progress: Progress
) -> Report:
    """Stable scenarios are stored. The others keep whatever record they had."""
    if settings.world is not None:
        raise UsageError("a record needs all its runs. Leave out --world.")
    store = RecordStore(settings.replays_folder)
    with replayed(settings, sources, plugins, progress) as done:
        judged = [_recorded(done.runner, store, one, progress) for one in done.judged]
        return replay_report("record", done, judged)


def _recorded(
    runner: Runner, store: RecordStore, one: ReplayVerdict, progress: Progress
) -> ReplayVerdict:
    if not isinstance(one.verdict, Stable):
        return one
    scenario, workspace = one.scenario, runner.pool.workspace
    result = scenario.results[0]
    try:
        old = store.read(scenario.name)
        verdict = judge_against_record(workspace, store, one).verdict
    except DamagedRecord as damage:
        old, verdict = None, one.verdict
        progress.note(f"Replacing a damaged record: {damage}")
    if isinstance(verdict, Changed) and old and (at := verdict.divergence):
        progress.note(
            f"Replacing the record of {scenario.name} ({old.hash[:12]}): at event {at.event}, "
            f"{at.field} was {at.expected} and is now {at.actual}"
        )
    store.write(
        Record(
            name=scenario.name,
            hash=result["hash"],
            seed=result["seed"],
            packages=tuple(package.name for package in runner.pool.config.packages),
            platform=platform.system(),
            machine=platform.machine(),
            python=platform.python_version(),
            constants=constants_in(workspace.trace_lines(result["hash"])),
            ignore=tuple(scenario_entry(runner.settings, one)["ignore"]),
            pin=scenario.worlds[0].pinned,
        ),
        workspace.trace_lines(result["hash"]),
    )
    replaced = old is not None and old.hash != result["hash"]
    return ReplayVerdict(
        scenario, Stable("recorded, in place of another hash." if replaced else None)
    )
