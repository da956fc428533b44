"""The steps of the `conform` command."""

from collections.abc import Sequence

from mregtest._errors import UsageError
from mregtest.conformance.checks import ConformanceRun
from mregtest.engine.pool import start_pool
from mregtest.engine.worker_spec import PoolConfig
from mregtest.project.layout import find_packages
from mregtest.project.plugins import Plugins
from mregtest.project.settings import ENOUGH_RUNS, Settings
from mregtest.replay.example_runner import ExampleRunner
from mregtest.replay.groups import ScenarioGroup, WorldRun
from mregtest.replay.runs import Job, Runner
from mregtest.replay.scenario_entries import FEW_RUNS_WARNING, new_report
from mregtest.replay.survey import check_axes, worlds_for
from mregtest.reports.progress import Progress
from mregtest.reports.schema import Report
from mregtest.worker.protocol.requests import ReplayRequest, ScenarioInputs
from mregtest.worker.protocol.results import Description
from mregtest.worker.protocol.source import ScenarioSource

_SEQUENCES = 160


def conform(
    settings: Settings, sources: Sequence[ScenarioSource], plugins: Plugins, progress: Progress
) -> Report:
    """Draw action sequences for one adapter, make the checks, and return the report."""
    (source,) = sources
    if source.kind != "function" or len(source.arguments) != 1:
        raise UsageError("conform checks one adapter. Name it as FILE.py:NAME or MODULE:NAME.")
    check_axes([*settings.pin, *settings.live], plugins.axes)
    packages = find_packages(settings.root, settings.packages)
    setup = PoolConfig(settings, packages, plugins.for_runtime)
    report = new_report(settings, "conform", [package.name for package in packages])
    with start_pool(setup) as pool:
        runner = Runner(pool)
        progress.stage("Drawing actions", 0)
        plain = worlds_for(settings, settings.min_runs, ())[0]
        request = ReplayRequest(inputs=ScenarioInputs(sequences_to_draw=_SEQUENCES))
        (run,) = runner.run([Job(source, plain, source.arguments, request)])
        adapter = _adapter_in(runner, source, run)
        check_axes(adapter["pin"], plugins.axes)
        worlds = worlds_for(settings, adapter["runs"], adapter["pin"])
        group = ScenarioGroup(source, {adapter["name"]: adapter}, [run], ScenarioInputs())
        with ExampleRunner(runner, group, adapter["name"]) as examples:
            conformance = ConformanceRun(
                runner, examples, adapter["action_sequences"], worlds, plugins.axes
            )
            report["checks"] = conformance.checks(progress)
        report["warnings"] += pool.workspace.warnings()
    report["settings"]["runs"] = len(worlds)
    report["few_runs"] = settings.world is None and len(worlds) < ENOUGH_RUNS
    if report["few_runs"]:
        report["warnings"].append(FEW_RUNS_WARNING)
    report["exit_code"] = int(any(check["passed"] is False for check in report["checks"]))
    return report


def _adapter_in(runner: Runner, source: ScenarioSource, run: WorldRun) -> Description:
    """Return the adapter's description from the run that drew its actions, or raise UsageError."""
    if run.loaded and run.loaded["usage"]:
        raise UsageError(run.loaded["usage"])
    for note in run.notes:
        if isinstance(note, dict) and "adapter" in note:
            description: Description = note["adapter"]
            return description
    (name,) = source.arguments
    raise UsageError(f"{source.full_name(name)}: {runner.last_call(run, name)['detail']}")
