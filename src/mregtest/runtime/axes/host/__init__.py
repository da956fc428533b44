"""The `host` axis: process id, host name, user, CPU count and umask."""

import os

from mregtest.model.world import Draw
from mregtest.runtime.axes.context import AxisContext
from mregtest.runtime.axes.host.machine import Machine, user_name
from mregtest.runtime.axes.host.process_ids import ProcessIds
from mregtest.runtime.axes.interface import AxisDefinition, AxisHooks, Launch, Variables

_UMASKS = (0o022, 0o077, 0o002, 0o027)


def _variables(draw: Draw | None, launch: Launch) -> Variables:
    if draw is None:
        return {}
    return dict.fromkeys(("USER", "LOGNAME", "USERNAME"), user_name(draw))


def _install(context: AxisContext, draw: Draw | None) -> AxisHooks | None:
    if draw is None:
        return None
    # A child inherits its umask, which its parent may have set on purpose.
    if not context.lineage:
        os.umask(draw.pick(_UMASKS))
    process_ids = ProcessIds(context)
    Machine(context, draw, process_ids).install()
    return process_ids


AXIS = AxisDefinition(name="host", variables=_variables, install=_install)
