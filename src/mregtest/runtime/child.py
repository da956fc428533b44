"""The start of a Python process that a scenario started, or that is a command scenario."""

import os
import sys
from dataclasses import replace
from pickle import UnpicklingError

from mregtest.model.requests import ExperimentRequest, Request, TrialRequest
from mregtest.runtime.axes.installed_world import install
from mregtest.runtime.cassettes.guard import GUARD
from mregtest.runtime.children import LINEAGE_VARIABLE, WORKER_DIR_VARIABLE, reach_children
from mregtest.runtime.effects import Effects
from mregtest.runtime.freezing import freeze
from mregtest.runtime.journal import JournalWriter
from mregtest.runtime.protocol import Boot, read_boot, read_request
from mregtest.runtime.tracing.calls import CallTracer
from mregtest.runtime.tracing.infection import InfectionProbe
from mregtest.runtime.tracing.loader import Loader
from mregtest.runtime.tracing.probes import Probes
from mregtest.runtime.worlds import load_plugins

_RUN_SCRIPT = (
    "import os, runpy, sys; del sys.argv[0]; "
    "sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0])); "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


def _local(path: str) -> str:
    """A path as this process spells it, which under an ASCII locale is not as the parent does."""
    return os.fsdecode(path.encode(errors="surrogateescape"))


def _read(worker_dir: str) -> tuple[Boot, Request]:
    boot, request = read_boot(worker_dir), read_request(worker_dir)
    boot = replace(
        boot,
        root=_local(boot.root),
        cwd=_local(boot.cwd),
        scratch=_local(boot.scratch),
        workspace=_local(boot.workspace),
        plugins=[_local(plugin) for plugin in boot.plugins],
        audited={_local(path): shown for path, shown in boot.audited.items()},
        packages=[[*map(_local, package)] for package in boot.packages],
    )
    if isinstance(request, TrialRequest):
        request = replace(request, change=replace(request.change, file=_local(request.change.file)))
    patched = {_local(path): text for path, text in request.inputs.patched_sources.items()}
    return boot, replace(request, inputs=replace(request.inputs, patched_sources=patched))


def join_world(isolated_path: list[str] | None = None) -> None:
    """An isolated Python gives the import path that it is to be left with."""
    worker_dir = os.environ[WORKER_DIR_VARIABLE]
    GUARD.install(worker_dir)
    try:
        boot, request = _read(worker_dir)
    except (OSError, EOFError, UnpicklingError):
        return  # The run that it belonged to is over.
    loader = Loader(boot, traces_calls=False)
    loader.change = request.change if isinstance(request, TrialRequest) else None
    loader.overlay = request.inputs.patched_sources
    experiment = request.experiment if isinstance(request, ExperimentRequest) else None
    _restart_script_through(loader, always=bool(experiment and experiment["method"] == "ordering"))

    probes = Probes(lambda: None)  # The time limit bounds a child process.
    InfectionProbe(probes, settles=False)
    CallTracer()
    journal = JournalWriter(worker_dir)
    journal.add("python")
    lineage = os.environ.get(LINEAGE_VARIABLE)
    installed_world = install(
        boot.world,
        role="command" if lineage is None else "child",
        # Processes that a shell starts have one lineage, so their arguments tell them apart.
        lineage=ascii((lineage, sys.argv[1:])).replace(ascii(boot.scratch)[1:-1], ""),
    )
    if request.shake:
        installed_world.shake(request.shake)
    Effects(boot)
    path_with_mregtest = sys.path[:]
    if isolated_path is None:
        loader.install()
    else:
        sys.path[:] = isolated_path
        loader.install(lend_packages=False)
    if boot.plugins:
        _apply_plugin_axes(boot, path_with_mregtest)
    reach_children(boot.workspace, worker_dir, installed_world.next_lineage)
    freeze()  # Spares the collections at exit.
    if experiment:
        from mregtest.runtime.diagnostics import set_up
        from mregtest.runtime.diagnostics.context import ExperimentContext

        set_up(ExperimentContext(experiment, boot, installed_world, loader))


def _apply_plugin_axes(boot: Boot, path_with_mregtest: list[str]) -> None:
    """Load the plugins from where the worker found them, and leave the import path as it was."""
    lent = [it for it in (boot.cwd, boot.root, *path_with_mregtest) if it not in sys.path]
    sys.path += lent
    # A Python that a plugin starts must not join the world, or it would load the plugin again.
    worker_dir = os.environ.pop(WORKER_DIR_VARIABLE)
    try:
        load_plugins(boot)
    finally:
        os.environ[WORKER_DIR_VARIABLE] = worker_dir
        sys.path[:] = [entry for entry in sys.path if entry not in lent]


def _restart_script_through(loader: Loader, *, always: bool) -> None:
    """The interpreter compiles a script itself, so one that we must load is run by runpy."""
    script = sys.argv[0] if getattr(sys, "argv", None) else ""
    real_path = os.path.realpath(script)
    wanted = always or loader.audits(real_path) or real_path in loader.overlay
    if script.endswith(".py") and wanted:
        options = sys.orig_argv[1 : -len(sys.argv)]
        command = [sys.executable, *options, "-c", _RUN_SCRIPT, *sys.argv]
        if sys.platform != "win32":
            os.execv(sys.executable, command)
        import subprocess

        os._exit(subprocess.call(command))
