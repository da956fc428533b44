"""The pytest plugin's side of a replay: a marked test in, a pass or a diagnosis out."""

import warnings

import pytest

from mregtest._errors import MregtestError
from mregtest._scenario import Run, checked_options
from mregtest.project.config import load_settings
from mregtest.project.plugins import Plugins
from mregtest.replay.command import replay
from mregtest.reports.diagnosis import scenario_diagnosis
from mregtest.reports.progress import Silent
from mregtest.reports.schema import is_failing
from mregtest.worker.drivers.strategies import simplest
from mregtest.worker.protocol.source import ScenarioSource
from mregtest.worlds.axes.clock.run_clock import LiveClock


def replay_marked(item: pytest.Item) -> None:
    config = item.config
    _, separator, node = item.nodeid.partition("::")
    arguments = [f"--rootdir={config.rootpath}", f"{item.path}{separator}{node}"]
    if config.inipath is not None:
        arguments.append(f"--config-file={config.inipath}")
    try:
        settings = load_settings(config.rootpath, {})
        source = ScenarioSource(
            kind="test",
            label="pytest",
            cwd=str(config.invocation_params.dir),
            arguments=tuple(arguments),
        )
        report = replay(settings, [source], Plugins(settings.root, settings.plugins), Silent())
    except MregtestError as error:
        raise pytest.fail.Exception(f"mregtest: {error}", pytrace=False) from None
    for warning in report["warnings"]:
        warnings.warn(f"mregtest: {warning}", stacklevel=1)
    for entry in report["scenarios"]:
        if is_failing(entry):
            pytest.fail(scenario_diagnosis(entry), pytrace=False)
        if entry["verdict"] == "skipped":
            pytest.skip(entry["reason"] or "")


def standalone_run(item: pytest.Item) -> Run:
    marker = item.get_closest_marker("mregtest")
    options = checked_options(**(marker.kwargs if marker else {}))
    value = None if options.inputs is None else simplest(options.inputs)
    return Run(
        seed=options.seed or 0, clock=LiveClock(), input=value, sink=lambda name, fields: None
    )
