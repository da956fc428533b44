"""Sets up a process to run the user's code.

A worker that runs tests, a worker that runs functions and every Python process that they start
all go through here, so the user's code meets the same world and the same mutant in each.
"""

from collections.abc import Callable

from mregtest.model.experiments import Experiment
from mregtest.model.requests import Step
from mregtest.runtime.axes.context import Role
from mregtest.runtime.axes.installed_world import install
from mregtest.runtime.axes.unvaried import UnvariedUses
from mregtest.runtime.copy_imports import import_from_copy
from mregtest.runtime.effects import Effects
from mregtest.runtime.protocol import Boot
from mregtest.runtime.request_settings import RequestSettings
from mregtest.runtime.subprocesses import pass_world_to_subprocesses
from mregtest.runtime.tracing.callers import Callers
from mregtest.runtime.tracing.calls import CallTracer
from mregtest.runtime.tracing.events import Events
from mregtest.runtime.tracing.infection import InfectionProbe
from mregtest.runtime.tracing.loader import Loader
from mregtest.runtime.tracing.probes import Probes


class Runtime:
    """All that mregtest installs in a process. Making one installs it, for the process's life.

    Make it before any of the user's code is loaded. `role` is "scenario" in a worker. In a
    Python process that a worker started, `lineage` tells it apart from the others.
    """

    def __init__(
        self,
        boot: Boot,
        *,
        role: Role,
        on_out_of_steps: Callable[[], None],
        lineage: str = "",
        keeps_import_path: bool = False,
    ) -> None:
        is_worker = role == "scenario"
        traces_calls = is_worker and boot.kind == "test" and boot.values
        self._boot = boot
        import_from_copy(boot.copy)
        self.probes = Probes(on_out_of_steps)
        self.infection_probe = InfectionProbe(self.probes, settles=is_worker)
        packages = {name for name, _, _ in boot.packages}
        self.events = Events(Callers(packages if boot.trace_format > 2 else None))
        self.call_tracer = CallTracer(self.events)
        self.installed_world = install(
            boot.world, role=role, lineage=lineage, worker_dir=boot.worker_dir
        )
        if boot.kind == "test":
            self.installed_world.schedule.leave_tests_alone(boot.root)
        self.effects = Effects(boot, asks=not self.installed_world.native.is_loaded)
        self.unvaried = UnvariedUses(self.installed_world)
        self.loader = Loader(boot, self.events.callers, traces_calls=traces_calls)
        self.loader.install(lend_packages=not keeps_import_path)

    def apply(self, settings: RequestSettings) -> None:
        """Load a request's mutants from now on, and vary the heap as it asks."""
        self.loader.changes = {change.file: change for change in settings.changes}
        if settings.schedule is not None:
            self.installed_world.schedule.follow(settings.schedule)
        if settings.shake:
            self.installed_world.shake(settings.shake)

    def include_subprocesses(self) -> None:
        """Make each Python process that this one starts set up the same runtime."""
        pass_world_to_subprocesses(self._boot, self.installed_world.next_lineage)

    def start_experiment(
        self, experiment: Experiment, before_step: list[Callable[[Step], None]] | None = None
    ) -> None:
        """Start one of the experiments of `explain`. Only a worker has steps to listen to."""
        # These are imported late to spare the start-up time of every other run.
        from mregtest.runtime.diagnostics.context import ExperimentContext
        from mregtest.runtime.diagnostics.dispatch import start_experiment

        start_experiment(
            ExperimentContext(
                experiment, self._boot, self.installed_world, self.loader, before_step
            )
        )
