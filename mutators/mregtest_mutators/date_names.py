"""Recognises a lookup in a table of English day or month names, for `machine-default`."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site
from mregtest_mutators.flow import annotation
from mregtest_mutators.syntax import enclosing, method_called_on, operand, text_of, values

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
# For each table: its `strftime` directive, and the table of `calendar` that is made with it.
_TABLES = {
    _DAYS: ("%A", "day_name"),
    _MONTHS: ("%B", "month_name"),
    tuple(name[:3] for name in _DAYS): ("%a", "day_abbr"),
    tuple(name[:3] for name in _MONTHS): ("%b", "month_abbr"),
}
_DATE_METHODS = {"weekday", "isoweekday", "strftime", "isoformat", "timetuple"}


def _names_in(table: cst.CSTNode) -> tuple[str, ...]:
    """Return the strings of a list, tuple or dict, with "" for any other item."""
    if type(table) in (cst.List, cst.Tuple, cst.Dict):
        return tuple(text_of(element.value) or "" for element in getattr(table, "elements", ()))
    return ()


def _date_of(number: cst.BaseExpression, site: Site) -> cst.BaseExpression | None:
    """Return `date` for `date.weekday()` or `date.month - 1`, if `date` is known to be one."""
    match number:
        case cst.BinaryOperation(left, cst.Subtract(), cst.Integer("1")):
            return _date_of(left, site)
        case cst.Call(cst.Attribute(date, cst.Name("weekday" | "isoweekday"))):
            return date
        case cst.Attribute(date, cst.Name("month")):
            methods = {method_called_on(use, site) for use in site.reads(date)}
            return date if methods & _DATE_METHODS or "date" in annotation(date, site) else None
    return None


def named_by_locale(lookup: cst.Subscript, site: Site) -> Iterator[str]:
    """Yield code that takes from the locale the name that `MONTHS[date.month - 1]` looks up."""
    index = lookup.slice[0].slice
    if not isinstance(index, cst.Index) or type(index.value) is cst.SimpleString:
        return
    table = next(iter(values(lookup.value, site)), lookup.value)
    names = _names_in(table)
    is_padded = len(names) in (8, 13)  # An unused first item lets the index count from 1.
    if (known := _TABLES.get(names[is_padded:])) is None:
        return
    directive, localised = known
    if date := _date_of(index.value, site):
        around = enclosing(lookup, cst.FormattedString, site)
        quote = "'" if around and '"' in around.end else '"'
        yield f"{site.code(date)}.strftime({quote}{directive}{quote})"
    elif not isinstance(table, cst.Dict):
        # `calendar` counts days from 0 and months from 1.
        shift = localised.startswith("month") - is_padded
        code = site.code(index.value)
        if shift == 1 and code.endswith(" - 1"):
            code = code.removesuffix(" - 1")
        elif shift:
            code = f"{operand(index.value, site)} {'+' if shift == 1 else '-'} 1"
        yield f"{site.use(f'calendar.{localised}')}[{code}]"
