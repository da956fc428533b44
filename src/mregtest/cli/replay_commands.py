"""The steps that `replay`, `record`, `explain` and `conform` have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mregtest.cli.options import deliver, prepare, typed_command
from mregtest.model.progress import Progress
from mregtest.model.report import Report
from mregtest.model.settings import Settings
from mregtest.model.source import Source
from mregtest.project.plugins import Plugins
from mregtest.replay.targets import resolve
from mregtest.reports.progress import progress

ReplayCommand = Callable[[Settings, Sequence[Source], Plugins, Progress], Report]


def check_stability(work: ReplayCommand, options: dict[str, Any]) -> int:
    """Resolve the targets, run `work` on them, deliver its report and return the exit code."""
    targets = options.pop("targets")
    command = typed_command(options.pop("argv"), options.pop("output"))
    settings, plugins = prepare(options)
    sources = resolve(settings, Path.cwd(), targets, command)
    with progress() as shown:
        report = work(settings, sources, plugins, shown)
    return deliver(report, settings, plugins)
