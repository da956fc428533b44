"""Reading JSON that mregtest wrote, and that anything may have happened to since."""

import json
import re
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    Any,
    Literal,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from mregtest.model.errors import UsageError
from mregtest.model.report import REPORT_FORMAT, Report
from mregtest.project.files import check_format, read_text

_T = TypeVar("_T")
_ABSURD = 1e18
_OTHER_REPORT = re.compile(r'[^\[]{,99}"command": "(scan|operators|cassettes \w+)"')
_hints = cache(get_type_hints)


class Malformed(UsageError):
    def __init__(self, what: Path | str, fault: str) -> None:
        self.fault = f"{what} is not as mregtest writes it: {fault}"
        super().__init__(f"{self.fault}. Restore it, or run the command that wrote it again.")


def read_report(path: Path) -> Report:
    if path.suffix == ".zip":
        raise UsageError(f"{path} is a packet, not a report. Unpack it, and name its report.json.")
    text = read_text(path)
    if other := _OTHER_REPORT.match(text):
        raise UsageError(
            f"{path} is the output of `mregtest {other[1]}`, which has no other format. "
            "Name a report of mutate, audit, merge, replay or conform."
        )
    return parse_report(text, path)


def parse_report(text: str | bytes, what: Path | str) -> Report:
    report = parse(text, Report, REPORT_FORMAT, what)
    for scenario in report["scenarios"]:
        if len(scenario["hashes"]) != len(scenario["worlds"]):
            raise Malformed(what, f"{scenario['name']} has not one hash for each world")
    return report


def parse(text: str | bytes, shape: type[_T], newest: int | None, what: Path | str) -> _T:
    """`shape` is a TypedDict. Fields beyond it are let through, as later releases add some."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Malformed(what, f"it is not JSON ({error})") from error
    if newest is not None:
        check_format(document.get("format") if type(document) is dict else None, newest, what)
    if fault := _fault(document, shape):
        raise Malformed(what, fault.lstrip(".") if fault[0] == "." else f"it{fault}")
    return cast(_T, document)


def _fault(value: Any, hint: Any) -> str | None:
    """The path to the first part of `value` that does not fit, and what is wrong with it."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        is_absent = value is None and NoneType in arguments
        return None if is_absent else _fault(value, arguments[0])
    kind: Any = dict if is_typeddict(hint) else str if origin is Literal else origin or hint
    if kind is float:
        return None if type(value) in (int, float) and abs(value) < _ABSURD else " is no number"
    if kind is not type(value):
        return f" is not of type {kind.__name__}"
    parts: list[tuple[object, Any, Any]]
    if is_typeddict(hint):
        if missing := hint.__required_keys__ - value.keys():
            return f".{min(missing)} is missing"
        parts = [(name, value[name], it) for name, it in _hints(hint).items() if name in value]
    elif origin in (dict, list) and arguments[-1] is not Any:
        items = value.items() if origin is dict else enumerate(value)
        parts = [(name, item, arguments[-1]) for name, item in items]
    else:
        return None
    for name, item, inner in parts:
        is_plain = inner is str and type(item) is str  # Most are, and this saves the call.
        if not is_plain and (fault := _fault(item, inner)):
            return f".{name}{fault}"
    return None
