"""The `host` axis. `HOST_PARTS` (worlds/world.py) lists what it varies."""

import os

from mregtest.worlds.axes.host.machine import Machine, user_name
from mregtest.worlds.axes.host.process_ids import ProcessIds
from mregtest.worlds.axes.host.terminal import intercept_variables, terminal_variables
from mregtest.worlds.axes.host.umask import intercept_permissions, umask_of
from mregtest.worlds.axes.host.vector_instructions import vector_variables
from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.axis_definition import AxisDefinition, AxisHooks, Launch, Variables
from mregtest.worlds.world import Draw

_THREAD_VARIABLES = (
    *("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"),
    *("RAYON_NUM_THREADS", "POLARS_MAX_THREADS"),
)
# The plain world has one, since OpenBLAS turns every count past the machine's cores into that.
_THREAD_COUNTS = ("1", "2", "3", "4")


def _variables(draw: Draw | None, launch: Launch) -> Variables:
    return {} if draw is None else _common_variables(draw) | vector_variables(draw)


def _common_variables(draw: Draw) -> Variables:
    users = dict.fromkeys(("USER", "LOGNAME", "USERNAME"), user_name(draw))
    threads = dict.fromkeys(_THREAD_VARIABLES, draw.part("thread counts").pick(_THREAD_COUNTS))
    return {**users, **threads, **terminal_variables(draw)}


class Host(AxisHooks):
    """The host axis in a process."""

    def __init__(self, context: AxisContext, draw: Draw) -> None:
        self._context = context
        self._draw = draw
        # A child inherits its umask, which its parent may have set on purpose.
        if not context.lineage:
            os.umask(umask_of(draw))
        self._process_ids = ProcessIds(context)
        Machine(context, draw, self._process_ids).install()

    def forked(self, *, by_user: bool) -> None:
        self._process_ids.forked(by_user=by_user)

    def intercept(self) -> None:
        own, plain = _common_variables(self._draw), _common_variables(Draw("host", 0, 0))
        intercept_variables(self._context, own, plain)
        intercept_permissions(self._context, self._draw)


def _install(context: AxisContext, draw: Draw | None) -> Host | None:
    return None if draw is None else Host(context, draw)


AXIS = AxisDefinition(name="host", variables=_variables, install=_install)
