"""The `replay` and `record` commands."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from mregtest._errors import UsageError
from mregtest.engine.pool import start_pool
from mregtest.engine.worker_spec import PoolConfig
from mregtest.project.layout import audited_files, find_packages
from mregtest.project.plugins import Plugins
from mregtest.project.settings import Settings
from mregtest.replay.across_inputs import judge_across_inputs
from mregtest.replay.groups import ReplayVerdict, ScenarioGroup
from mregtest.replay.loading import nothing_to_run, uncollected_files
from mregtest.replay.polluters import with_polluters
from mregtest.replay.record_changes import EarlierFormatRuns, against_records
from mregtest.replay.recording import record_if_stable
from mregtest.replay.runs import Runner
from mregtest.replay.scenario_entries import FEW_RUNS_WARNING, new_report, scenario_entry
from mregtest.replay.stability import judge_stability
from mregtest.replay.survey import has_few_runs, survey
from mregtest.reports.progress import Progress
from mregtest.reports.schema import Report, is_failing
from mregtest.worker.protocol.source import ScenarioSource

_NO_PACKAGE_WARNING = (
    "No package was found, so the traces of tests hold only their output and outcome. "
    "Set `packages` in [tool.mregtest]."
)


def replay(
    settings: Settings, sources: Sequence[ScenarioSource], plugins: Plugins, progress: Progress
) -> Report:
    """Check that each scenario is stable, and that it matches its record if it has one."""
    with replayed(settings, sources, plugins, progress) as done:
        judged = against_records(done.runner, done.judged)
        return replay_report("replay", done, judged)


def record(
    settings: Settings, sources: Sequence[ScenarioSource], plugins: Plugins, progress: Progress
) -> Report:
    """Store a record of each stable scenario. The others keep whatever record they had."""
    if settings.world is not None:
        raise UsageError("a record needs all its runs. Leave out --world.")
    with replayed(settings, sources, plugins, progress) as done:
        earlier = EarlierFormatRuns(done.runner)
        judged = [record_if_stable(done.runner, one, earlier, progress) for one in done.judged]
        return replay_report("record", done, judged)


@dataclass(frozen=True)
class Replayed:
    """The result of the stability check, and the runner whose workspace holds its traces."""

    runner: Runner
    groups: list[ScenarioGroup]
    judged: list[ReplayVerdict]


@contextmanager
def replayed(
    settings: Settings, sources: Sequence[ScenarioSource], plugins: Plugins, progress: Progress
) -> Iterator[Replayed]:
    """Run the stability check. Its workers and traces last until the `with` block ends."""
    packages = find_packages(settings.root, settings.packages)
    has_tests = any(source.kind == "test" for source in sources)
    audited = audited_files(settings.root, packages) if has_tests else {}
    with start_pool(PoolConfig(settings, packages, plugins.for_runtime, audited)) as pool:
        runner = Runner(pool)
        groups = survey(runner, sources, plugins.axes, progress)
        if not any(group.scenarios for group in groups):
            raise UsageError(nothing_to_run(groups))
        progress.stage("Comparing runs", 0)
        judged = judge_stability(runner, groups, plugins.axes)
        judged = judge_across_inputs(runner, judged, plugins.axes)
        judged = with_polluters(runner, judged)
        yield Replayed(runner, groups, judged)


def replay_report(command: str, done: Replayed, judged: Sequence[ReplayVerdict]) -> Report:
    """Return the report of a command that judges scenarios and runs no mutant."""
    settings, packages = done.runner.settings, done.runner.pool.config.packages
    uncollected = uncollected_files(done.groups)
    report = new_report(settings, command, [package.name for package in packages])
    report["scenarios"] = [scenario_entry(settings, one) for one in judged]
    report["few_runs"] = has_few_runs(settings, [len(group.runs) for group in done.groups])
    if report["few_runs"]:
        report["warnings"].append(FEW_RUNS_WARNING)
    report["warnings"] += [*uncollected.values(), *done.runner.pool.workspace.warnings()]
    if not packages and any(group.whole for group in done.groups):
        report["warnings"].append(_NO_PACKAGE_WARNING)
    report["exit_code"] = int(bool(uncollected) or any(map(is_failing, report["scenarios"])))
    return report
