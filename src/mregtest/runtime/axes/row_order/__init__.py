"""The `row-order` axis: the order of the rows that an SQL query leaves open."""

from mregtest.model.world import Draw
from mregtest.runtime.axes.context import AxisContext
from mregtest.runtime.axes.interface import AxisDefinition, AxisHooks
from mregtest.runtime.axes.row_order.other_drivers import OtherDrivers
from mregtest.runtime.axes.row_order.postgresql import patch_psycopg
from mregtest.runtime.axes.row_order.sqlite import SqliteOrder


def _install(context: AxisContext, draw: Draw | None) -> AxisHooks:
    SqliteOrder(context, draw).install()
    patch_psycopg(context)
    return OtherDrivers(context)


AXIS = AxisDefinition(name="row-order", install=_install)
