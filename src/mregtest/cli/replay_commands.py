"""The steps that `replay`, `record`, `explain` and `conform` have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mregtest.cli.options import deliver, prepare, typed_command
from mregtest.project.plugins import Plugins
from mregtest.project.settings import Settings
from mregtest.replay.targets import resolve
from mregtest.reports.progress import Progress
from mregtest.reports.progress_bar import progress
from mregtest.reports.schema import Report
from mregtest.worker.protocol.source import ScenarioSource

ReplayCommand = Callable[[Settings, Sequence[ScenarioSource], Plugins, Progress], Report]


def check_stability(work: ReplayCommand, options: dict[str, Any]) -> int:
    """Resolve the targets, run `work` on them, deliver its report and return the exit code."""
    targets = options.pop("targets")
    command = typed_command(options.pop("argv"), options.pop("output"))
    settings, plugins = prepare(options)
    sources = resolve(settings, Path.cwd(), targets, command)
    with progress() as shown:
        report = work(settings, sources, plugins, shown)
    return deliver(report, settings, plugins)
