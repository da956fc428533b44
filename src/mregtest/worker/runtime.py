"""Sets up a process to run the user's code.

A worker that runs tests, a worker that runs functions and every Python process that they start
all go through here, so the user's code meets the same world and the same mutant in each.
"""

from collections.abc import Callable

from mregtest.mutants.probes.counters import Probes
from mregtest.mutants.probes.infection import InfectionProbe
from mregtest.trace.recording.callers import Callers
from mregtest.trace.recording.calls import CallTracer
from mregtest.trace.recording.events import Events
from mregtest.worker.confinement.copy_imports import import_from_copy
from mregtest.worker.confinement.effects import Effects
from mregtest.worker.loader import Loader
from mregtest.worker.protocol.boot import Boot
from mregtest.worker.request_settings import RequestSettings
from mregtest.worker.subprocesses import pass_world_to_subprocesses
from mregtest.worlds.axis_context import Role
from mregtest.worlds.installed_world import install
from mregtest.worlds.unvaried import UnvariedUses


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
        self.boot = boot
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
        pass_world_to_subprocesses(self.boot, self.installed_world.next_lineage)
