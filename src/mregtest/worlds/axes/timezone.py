"""The `timezone` axis: the local time zone, which `TZ` sets."""

import os
import time

from mregtest.worlds.axis_definition import AxisDefinition, Launch, Variables
from mregtest.worlds.world import Draw

_IS_AVAILABLE = hasattr(time, "tzset")

# Each zone comes with a POSIX rule, which is used where the zone database is not installed.
# The signs alternate, so that two neighbouring runs lie on both sides of UTC.
_ZONES = (
    ("UTC", "UTC0"),
    ("America/Los_Angeles", "PST8PDT,M3.2.0,M11.1.0"),
    ("Asia/Kolkata", "IST-5:30"),
    ("America/St_Johns", "NST3:30NDT,M3.2.0,M11.1.0"),
    ("Pacific/Kiritimati", "<+14>-14"),
    ("Pacific/Pago_Pago", "SST11"),
    ("Europe/Berlin", "CET-1CEST,M3.5.0,M10.5.0/3"),
    ("Pacific/Marquesas", "<-0930>9:30"),
    ("Asia/Kathmandu", "<+0545>-5:45"),
    ("America/New_York", "EST5EDT,M3.2.0,M11.1.0"),
    ("Australia/Lord_Howe", "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0"),
)


def _variables(draw: Draw | None, launch: Launch) -> Variables:
    if draw is None or not _IS_AVAILABLE:
        return {}
    name, rule = draw.pick(_ZONES)
    database = os.environ.get("TZDIR") or "/usr/share/zoneinfo"
    return {"TZ": name if os.path.isfile(os.path.join(database, name)) else rule}


AXIS = AxisDefinition(
    name="timezone", variables=_variables, is_available=_IS_AVAILABLE, needs_python=False
)
