"""Threads ask one iCalendar time zone for the offsets of dates that overflow its cache."""

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from dateutil import tz


def component(kind, start, month, before, after):
    return [
        f"BEGIN:{kind}",
        f"DTSTART:{start}",
        f"RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH={month}",
        f"TZOFFSETFROM:{before}",
        f"TZOFFSETTO:{after}",
        f"END:{kind}",
    ]


def scenario():
    winter = component("STANDARD", "20181104T020000", 11, "-0400", "-0500")
    summer = component("DAYLIGHT", "20180401T020000", 4, "-0500", "-0400")
    text = "\n".join(["BEGIN:VTIMEZONE", "TZID:Coast", *winter, *summer, "END:VTIMEZONE"])
    zone = tz.tzical(io.StringIO(text)).get()
    # The rules fill a cache of their own at the first use, and that is not the bug.
    datetime(2021, 1, 1, tzinfo=zone).utcoffset()

    def offsets(step):
        months = [1 + turn * step % 12 for turn in range(36)]
        return [datetime(2020, month, 20, tzinfo=zone).utcoffset() for month in months]

    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(offsets, (1, 5, 7)))
