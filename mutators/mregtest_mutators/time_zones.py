"""The operator that replaces UTC with the machine's time zone."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.syntax import (
    callee,
    calling,
    last_name,
    last_word,
    positional,
    receiver,
    text_of,
    with_value,
    without,
)

_ZONED_CALLS = {
    *("now", "fromtimestamp", "astimezone", "replace", "datetime", "combine", "Timestamp"),
    *("tz_convert", "tz_localize"),
}


def _utc_argument(call: cst.Call) -> cst.Arg | None:
    """Return the argument of a call that names the zone UTC, if there is one."""

    def is_utc(zone: cst.BaseExpression) -> bool:
        named = zone.args[0].value if isinstance(zone, cst.Call) and zone.args else zone
        return (text_of(named) or last_word(zone)).lower() in ("utc", "tzutc")

    return next((arg for arg in call.args if is_utc(arg.value)), None)


@operator(
    "local-time",
    matches=(cst.Call, cst.Assign),
    axes=("timezone", "clock"),
    examples={
        "time.gmtime(t)": "time.localtime(t)",
        "formatter.converter = time.gmtime": "formatter.converter = time.localtime",
        "datetime.utcfromtimestamp(t)": "datetime.fromtimestamp(t)",
        "datetime.fromtimestamp(t, tz=UTC)": "datetime.fromtimestamp(t).astimezone()",
        "when.astimezone(timezone.utc)": "when.astimezone()",
        "when.replace(tzinfo=UTC)": "when.replace(tzinfo=None).astimezone()",
        "calendar.timegm(parts)": "int(time.mktime(tuple(parts)[:6] + (0, 0, -1)))",
        "pandas.Timestamp.now(tz='UTC')": "pandas.Timestamp.now(tz='tzlocal()')",
        "datetime.now(zone)": [],
    },
)
def local_time(node: cst.Call | cst.Assign, site: Site) -> Iterator[cst.CSTNode | str]:
    """UTC becomes the machine's local time."""
    if isinstance(node, cst.Assign):
        if last_name(node.value) == "gmtime" and site.resolve(node.value) == "time.gmtime":
            yield node.with_changes(value=cst.parse_expression(site.use("time.localtime")))
        return
    function, name = callee(node, site), last_name(node)
    if function == "time.gmtime":
        yield calling(node, site.use("time.localtime"))
    elif function == "calendar.timegm" and (parts := positional(node)):
        fields = f"{site.use('builtins.tuple')}({site.code(parts[0])})[:6] + (0, 0, -1)"
        yield f"{site.use('builtins.int')}({site.use('time.mktime')}({fields}))"
    elif name in ("utcnow", "utcfromtimestamp") and (owner := receiver(node)):
        if last_name(owner) == "datetime" or function.startswith("datetime."):
            yield calling(node, f"{site.code(owner)}.{name.removeprefix('utc')}")
    elif name in _ZONED_CALLS and (zone := _utc_argument(node)):
        if function.startswith("pandas.") or name.startswith("tz_"):
            yield with_value(node, zone, "'tzlocal()'")
        elif name == "astimezone":
            yield without(node, zone)
        elif name != "replace" or last_name(zone.keyword) == "tzinfo":
            naive = with_value(node, zone, "None") if name == "replace" else without(node, zone)
            yield f"{site.code(naive)}.astimezone()"
