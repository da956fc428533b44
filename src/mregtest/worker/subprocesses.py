"""Carries the world and the mutant into Python processes that the user's code starts."""

import os
import sys
from collections.abc import Callable, Mapping
from os.path import join
from typing import Any

from mregtest.interpreter import lending
from mregtest.interpreter.patching import Function, after_import, wrap
from mregtest.worker.confinement.closed_network import NETWORK, OFFLINE_VARIABLE
from mregtest.worker.isolated_command import joining_command
from mregtest.worker.protocol import WORKER_DIR_VARIABLE
from mregtest.worker.protocol.boot import Boot
from mregtest.worlds.native import preload_variables

LINEAGE_VARIABLE = "MREGTEST_LINEAGE"
_WORLD_VARIABLES = ("PYTHONHASHSEED", "TZ")
_ENV_POSITION = 10  # The index of `env` among the positional arguments of Popen.

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__))

# Written to a folder that leads PYTHONPATH. A Python that lacks mregtest stays outside the world,
# and loads only the module that keeps it offline under a cassette.
SITECUSTOMIZE = f"""\
import os
import sys

_here = os.path.dirname(__file__)
_this = sys.modules.pop("sitecustomize")
sys.path[:] = [entry for entry in sys.path if entry != _here]
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = _this


def _forget_mregtest():
    for name in list(sys.modules):
        if name.partition(".")[0] == "mregtest":
            del sys.modules[name]


def _close_network_alone():
    _forget_mregtest()
    sys.modules["mregtest"] = type(sys)("mregtest")
    sys.modules["mregtest"].__path__ = [{_PACKAGE_FOLDER!a}]
    usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    from mregtest.worker.confinement.closed_network import NETWORK

    sys.dont_write_bytecode = usual
    _forget_mregtest()
    NETWORK.install(os.environ[{WORKER_DIR_VARIABLE!r}])


if {WORKER_DIR_VARIABLE!r} in os.environ:
    import gc

    gc.disable()
    try:
        if sys.implementation.cache_tag == {sys.implementation.cache_tag!r}:
            {lending.prelude()}pass
        from mregtest.worker.child import join_world
    except Exception:
        if sys.version_info >= (3, 9):
            _close_network_alone()
    else:
        join_world()
    gc.enable()
"""


def with_startup_folder(python_path: str | None, workspace: str) -> str:
    """Return a value of PYTHONPATH that starts with the folder of mregtest's `sitecustomize`."""
    startup = join(workspace, "startup")
    others = [
        entry for entry in (python_path or "").split(os.pathsep) if entry and entry != startup
    ]
    return os.pathsep.join([startup, *others])


def pass_world_to_subprocesses(boot: Boot, next_lineage: Callable[[], str]) -> None:
    """Make each Python that this process starts from now on join its world.

    `next_lineage` returns a new name for each child, which keeps the children's random values
    apart.
    """
    workspace, worker_dir = boot.workspace, boot.worker_dir
    NETWORK.install(worker_dir)
    os.environ[WORKER_DIR_VARIABLE] = worker_dir
    os.environ[LINEAGE_VARIABLE] = "child"
    os.environ["PYTHONPATH"] = with_startup_folder(os.environ.get("PYTHONPATH"), workspace)
    world = {name: os.environ[name] for name in _WORLD_VARIABLES if name in os.environ}

    def child_environment(given: Mapping[Any, Any] | None) -> dict[str, str]:
        # The variables are added again, since a test may clear os.environ or pass its own.
        source = os.environ if given is None else given
        decoded = {os.fsdecode(name): os.fsdecode(value) for name, value in source.items()}
        variables = {**world, **decoded}
        variables["PYTHONPATH"] = with_startup_folder(variables.get("PYTHONPATH"), workspace)
        variables |= preload_variables(variables, boot.preloaded_library)
        if NETWORK.is_offline():
            variables[OFFLINE_VARIABLE] = "1"
        return {**variables, WORKER_DIR_VARIABLE: worker_dir, LINEAGE_VARIABLE: next_lineage()}

    def wrap_popen(usual: Function) -> Function:
        def start(self: Any, *arguments: Any, **options: Any) -> None:
            if not arguments and "args" in options:
                arguments = (options.pop("args"),)
            if len(arguments) <= _ENV_POSITION:
                options["env"] = variables = child_environment(options.get("env"))
                if arguments and not options.get("shell") and not options.get("executable"):
                    command = joining_command(arguments[0], variables.get("PATH"))
                    usual(self, command, *arguments[1:], **options)
                    self.args = arguments[0]
                    return
            usual(self, *arguments, **options)

        return start

    def wrap_spawn(usual: Function) -> Function:
        def spawn(*arguments: Any) -> Any:
            os.putenv(LINEAGE_VARIABLE, next_lineage())
            return usual(*arguments)

        return spawn

    after_import("subprocess", lambda module: wrap(module.Popen, "__init__", wrap_popen))
    after_import("multiprocessing.util", lambda module: wrap(module, "spawnv_passfds", wrap_spawn))
