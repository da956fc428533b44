"""Reads JSON that mregtest wrote earlier, which may have been damaged or edited since."""

import json
import re
from pathlib import Path
from typing import TypeVar, cast

import msgspec

from mregtest._errors import UsageError
from mregtest.project.files import check_format, read_text
from mregtest.reports.schema import REPORT_FORMAT, MutantEntry, Report, ScenarioEntry

_T = TypeVar("_T")
_LARGEST_NUMBER = 1e18
_MOST_DIGITS = 300
_OTHER_REPORT = re.compile(r'[^\[]{,99}"command": "(scan|operators|cassettes \w+)"')


class Malformed(UsageError):
    """A stored document does not have the shape that mregtest writes."""

    def __init__(self, what: Path | str, fault: str) -> None:
        self.fault = f"{what} is not as mregtest writes it: {fault}"
        super().__init__(f"{self.fault}. Restore it, or run the command that wrote it again.")


def read_report(path: Path) -> Report:
    """Read a JSON report from a file that the user named."""
    if path.suffix == ".zip":
        raise UsageError(f"{path} is a packet, not a report. Unpack it, and name its report.json.")
    text = read_text(path)
    other = _OTHER_REPORT.match(text)
    if other:
        raise UsageError(
            f"{path} is the output of `mregtest {other[1]}`, which has no other format. "
            "Name a report of mutate, audit, merge, replay or conform."
        )
    return parse_report(text, path)


def parse_report(text: str | bytes, what: Path | str) -> Report:
    """Return the checked report in `text`. `what` names it in errors."""
    report = parse(text, Report, REPORT_FORMAT, what)
    for scenario in report["scenarios"]:
        if len(scenario["hashes"]) != len(scenario["worlds"]):
            raise Malformed(what, f"{scenario['name']} has not one hash for each world")
    if report["version"].startswith(("0.1.", "0.2.")):
        scenarios = [*map(_scenario_as_of_0_3, report["scenarios"])]
        mutants = [*map(_mutant_as_of_0_3, report["mutants"])]
        return report | {"scenarios": scenarios, "mutants": mutants}
    return report


def _scenario_as_of_0_3(scenario: ScenarioEntry) -> ScenarioEntry:
    """Migrate an entry that gave a fact only in the words of its reason."""
    is_flaky = "In some worlds only" in (scenario["reason"] or "")
    return scenario | {"flaky": True} if is_flaky else scenario


def _mutant_as_of_0_3(mutant: MutantEntry) -> MutantEntry:
    reason = mutant["reason"] or ""
    if mutant["verdict"] == "ignored" and reason.startswith("accepted: "):
        return mutant | {"accepted": reason.removeprefix("accepted: ")}
    if reason.startswith("no test shares this object"):
        return mutant | {"needs_threads": True}
    return mutant


def parse(text: str | bytes, shape: type[_T], newest: int | None, what: Path | str) -> _T:
    """Return the JSON in `text`, checked against the TypedDict `shape`.

    `newest` is the highest `format` that this release reads, or None if the document has no such
    field. `what` names the document in errors. Unknown fields are kept, as later releases add some.
    """
    try:
        # msgspec's own parser refuses the lone surrogates that stand for bytes in file names.
        document = json.loads(text, parse_int=_integer, parse_float=_number, parse_constant=_number)
    except (ValueError, RecursionError) as error:
        raise Malformed(what, f"it is not JSON ({error})") from error
    if newest is not None:
        found = document.get("format") if isinstance(document, dict) else None
        check_format(found, newest, what)
    try:
        msgspec.convert(document, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Malformed(what, str(error)) from error
    return cast(_T, document)


def _integer(text: str) -> int:
    """Parse a JSON integer. One that no float can hold is refused, as it breaks older msgspec."""
    if len(text) > _MOST_DIGITS:
        raise ValueError(f"a number of {len(text)} digits is out of range")
    return int(text)


def _number(text: str) -> float:
    """Parse a JSON number. NaN and huge values are refused, because no report can show them."""
    number = float(text)
    if not abs(number) < _LARGEST_NUMBER:
        raise ValueError(f"the number {text} is out of range")
    return number
