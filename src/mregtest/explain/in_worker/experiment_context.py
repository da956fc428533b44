"""What an experiment works with, and how it reports."""

import os
from collections.abc import Callable
from json import dumps
from os import O_APPEND, O_WRONLY, close
from os import open as open_descriptor

from mregtest.worker.channel import write_all
from mregtest.worker.loader import Loader
from mregtest.worker.protocol.boot import Boot
from mregtest.worker.protocol.experiments import Experiment
from mregtest.worker.protocol.requests import PlannedCall
from mregtest.worlds.installed_world import InstalledWorld

_APPENDING = O_WRONLY | O_APPEND | getattr(os, "O_BINARY", 0)


class ExperimentContext:
    """The parts of this process that an experiment may use, and its file of notes.

    An experiment adds to `before_call` what must run before each scenario or test. A command, or a
    process that a scenario started, makes no such calls and passes None.
    """

    def __init__(
        self,
        experiment: Experiment,
        boot: Boot,
        installed_world: InstalledWorld,
        loader: Loader,
        before_call: list[Callable[[PlannedCall], None]] | None = None,
    ) -> None:
        self.experiment = experiment
        self.boot = boot
        self.installed_world = installed_world
        self.loader = loader
        self.is_worker = before_call is not None
        self.before_call = [] if before_call is None else before_call
        self.free = experiment.free
        # The sites of a run are read only if it holds them all.
        self.holds_all = not experiment.free and bool(experiment.notes_file)

    def silent(self) -> "ExperimentContext":
        """Return the context for a second method, which holds every site and notes nothing."""
        before_call = self.before_call if self.is_worker else None
        experiment = Experiment(self.experiment.method)
        return type(self)(experiment, self.boot, self.installed_world, self.loader, before_call)

    def note(self, kind: str, **facts: object) -> None:
        """Append a finding to the file of notes, which every process of the run can reach."""
        line = dumps({"kind": kind, **facts}).encode() + b"\n"
        with self.installed_world.without_world():
            try:
                descriptor = open_descriptor(self.experiment.notes_file, _APPENDING)
            except OSError:
                return  # The run that it belonged to is over.
            write_all(descriptor, line)
            close(descriptor)
