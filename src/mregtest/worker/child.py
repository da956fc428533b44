"""The start of a Python process that a scenario started, or that is a command scenario."""

import os
import sys
from dataclasses import replace
from pickle import UnpicklingError

from mregtest.interpreter.garbage_collector import freeze
from mregtest.worker import features
from mregtest.worker.confinement.closed_network import NETWORK
from mregtest.worker.journal import JournalWriter
from mregtest.worker.plugin_axes import load_plugins
from mregtest.worker.protocol import WORKER_DIR_VARIABLE
from mregtest.worker.protocol.boot import Boot, read_boot, read_request
from mregtest.worker.protocol.copy_paths import CopyPaths
from mregtest.worker.protocol.experiments import Ordering
from mregtest.worker.request_settings import RequestSettings, settings_for
from mregtest.worker.runtime import Runtime
from mregtest.worker.subprocesses import LINEAGE_VARIABLE

_RUN_SCRIPT = (
    "import os, runpy, sys; del sys.argv[0]; "
    "sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0])); "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


def join_world(isolated_path: list[str] | None = None) -> None:
    """Give this process the world and the request of the worker that it descends from.

    A Python that was started with -I, -E or -S borrows folders to import mregtest. It passes the
    import path that it is to be left with as `isolated_path`.
    """
    worker_dir = os.environ[WORKER_DIR_VARIABLE]
    NETWORK.install(worker_dir)
    try:
        boot = _with_local_paths(read_boot(worker_dir))
        settings = _with_local_sources(settings_for(read_request(worker_dir)))
    except (OSError, EOFError, UnpicklingError):
        return  # The run that it belonged to is over.
    if _script_needs_loader(boot, settings):
        if boot.preloaded_library:
            JournalWriter(worker_dir).add("python")  # The library counts the restart as a program.
        _restart_through_runpy()

    lineage = os.environ.get(LINEAGE_VARIABLE)
    runtime = Runtime(
        boot,
        role="command" if lineage is None else "child",
        on_out_of_steps=lambda: None,  # Only the time limit bounds this process.
        lineage=_with_arguments(lineage, boot),
        keeps_import_path=isolated_path is not None,
    )
    journal = JournalWriter(worker_dir)
    journal.add("python")
    runtime.unvaried.on_use = lambda axis: journal.add("unvaried", axis)
    if sys.flags.ignore_environment:
        journal.add("unvaried", "hash-order")  # It has picked its own hash seed.
    runtime.apply(settings)
    path_with_mregtest = sys.path[:]
    if isolated_path is not None:
        sys.path[:] = map(boot.copy.inside, isolated_path)
    if boot.plugins:
        _apply_plugin_axes(boot, path_with_mregtest)
    runtime.include_subprocesses()
    freeze()  # The collections at exit then have less to go through.
    if settings.experiment is not None:
        features.explain().start_experiment(runtime, settings.experiment, None)


def _with_arguments(lineage: str | None, boot: Boot) -> str:
    """Add this process's arguments to its lineage, since all that a shell starts share one."""
    scratch = ascii(boot.scratch)[1:-1]  # Its name differs from run to run.
    return ascii((lineage, list(map(boot.copy.outside, sys.argv[1:])))).replace(scratch, "")


def _local(path: str) -> str:
    """Return a path as this process spells it. Under an ASCII locale its parent's differs."""
    return os.fsdecode(path.encode(errors="surrogateescape"))


def _with_local_paths(boot: Boot) -> Boot:
    return replace(
        boot,
        copy=CopyPaths(
            _local(boot.copy.base),
            tuple(map(_local, boot.copy.trees)),
            tuple(map(_local, boot.copy.linked)),
        ),
        root=_local(boot.root),
        cwd=_local(boot.cwd),
        scratch=_local(boot.scratch),
        workspace=_local(boot.workspace),
        plugins=[_local(plugin) for plugin in boot.plugins],
        audited={_local(path): shown for path, shown in boot.audited.items()},
        patched={_local(path): text for path, text in boot.patched.items()},
        packages=[[_local(part) for part in package] for package in boot.packages],
    )


def _with_local_sources(settings: RequestSettings) -> RequestSettings:
    changes = tuple(replace(change, file=_local(change.file)) for change in settings.changes)
    return settings._replace(changes=changes)


def _apply_plugin_axes(boot: Boot, path_with_mregtest: list[str]) -> None:
    """Load the plugins from where the worker found them, and leave the import path as it was."""
    wanted = [boot.cwd, boot.root, *path_with_mregtest]
    borrowed = [folder for folder in wanted if folder not in sys.path]
    sys.path += borrowed
    # A Python that a plugin starts must not join the world, or it would load the plugin again.
    worker_dir = os.environ.pop(WORKER_DIR_VARIABLE)
    try:
        load_plugins(boot)
    finally:
        os.environ[WORKER_DIR_VARIABLE] = worker_dir
        sys.path[:] = [folder for folder in sys.path if folder not in borrowed]


def _script_needs_loader(boot: Boot, settings: RequestSettings) -> bool:
    """Return True if this process runs a script that must be instrumented, mutated or patched."""
    arguments = getattr(sys, "argv", None)
    if not arguments or not arguments[0].endswith(".py"):
        return False
    if settings.experiment is not None and isinstance(settings.experiment.method, Ordering):
        return True  # That experiment rewrites every file.
    script = os.path.realpath(arguments[0])
    return script in boot.audited or script in boot.patched


def _restart_through_runpy() -> None:
    """Run this script again through runpy, and never return.

    The interpreter compiles the script on its command line itself, where no import hook sees it.
    """
    options = sys.orig_argv[1 : -len(sys.argv)]
    command = [sys.executable, *options, "-c", _RUN_SCRIPT, *sys.argv]
    if sys.platform != "win32":
        os.execv(sys.executable, command)
    # Windows cannot replace a process. The import is late to spare start-up time elsewhere.
    import subprocess

    os._exit(subprocess.call(command))
