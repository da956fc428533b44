"""The `row-order` axis: the order of the rows that an SQL query leaves open."""

from mregtest.worlds.axes.row_order.other_drivers import OtherDrivers
from mregtest.worlds.axes.row_order.postgresql import patch_psycopg
from mregtest.worlds.axes.row_order.sqlite import SqliteOrder
from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.axis_definition import AxisDefinition, AxisHooks
from mregtest.worlds.world import Draw


def _install(context: AxisContext, draw: Draw | None) -> AxisHooks:
    SqliteOrder(context, draw).install()
    patch_psycopg(context)
    return OtherDrivers(context)


AXIS = AxisDefinition(name="row-order", install=_install)
