"""The `mregtest mutate` command."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mregtest.cli.options import TakesCommand, deliver, mutation_options, prepare, typed_command
from mregtest.reports.progress_bar import progress

# The judge is imported late, since `prepare` may start the command again in another Python.
if TYPE_CHECKING:
    from mregtest.judge.config import MutationConfig
    from mregtest.judge.judging import RunnerFor


@contextmanager
def config_from(options: dict[str, Any]) -> Iterator[MutationConfig]:
    """Yield the config that the options of `mutate` or `audit` describe, showing progress."""
    paths, targets = options.pop("paths"), options.pop("targets")
    typed = typed_command(options.pop("argv"), options.pop("output"))
    settings, plugins = prepare(options)
    from mregtest.judge.config import open_config
    from mregtest.replay.targets import resolve

    sources = resolve(settings, Path.cwd(), targets, typed)
    with (
        progress() as shown,
        open_config(settings, Path.cwd(), paths, sources, plugins, shown) as config,
    ):
        yield config


def runner_for(config: MutationConfig) -> RunnerFor:
    """Return what gives the runner of the mutants: one here, or on the cluster that was named."""
    from mregtest.judge.judging import same_runner

    if config.settings.scheduler is None:
        return same_runner
    from mregtest.cluster.client import runner_on_cluster  # Few commands need it.

    return runner_on_cluster


@click.command("mutate", cls=TakesCommand)
@mutation_options
def command(list_only: bool, **options: Any) -> int:
    """Inject regressions into a package, and require each to be flagged."""
    with config_from(options) as config:
        from mregtest.gate.coverage import with_gate_summary
        from mregtest.mutate.command import list_mutants, mutate

        report = list_mutants(config) if list_only else mutate(config, runner_for(config))
        report = with_gate_summary(report, config.settings)
    return deliver(report, config.settings, config.plugins)
