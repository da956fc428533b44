"""Known misses, kept with their reasons in one file that is committed."""

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path

from mregtest.model.errors import UsageError
from mregtest.model.report import CAUGHT, MISSED, MutantEntry, Report
from mregtest.model.settings import Settings
from mregtest.project.files import check_format, read_text, write_file

ACCEPTED_FORMAT = 1
_PREFIX = "accepted: "


@dataclass(frozen=True)
class Accepted:
    """An accepted miss. The id alone names the mutant, and the rest is for a reviewer."""

    path: str
    function: str
    operator: str
    id: str
    original: str
    replacement: str
    reason: str


def accepted_file(settings: Settings) -> Path:
    return settings.replays_folder / "accepted.json"


def is_accepted(mutant: MutantEntry) -> bool:
    return mutant["verdict"] == "ignored" and (mutant["reason"] or "").startswith(_PREFIX)


def read_accepted(settings: Settings) -> dict[str, Accepted]:
    """Return the accepted misses by their ids."""
    path = accepted_file(settings)
    if not path.exists():
        return {}
    advice = "Mend it, or restore it from version control."
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}. {advice}") from error
    check_format(document.get("format") if type(document) is dict else None, ACCEPTED_FORMAT, path)
    if type(entries := document.get("accepted")) is not list:
        raise UsageError(f"{path} has no list named 'accepted'. {advice}")
    names = [field.name for field in fields(Accepted)]
    for number, entry in enumerate(entries, 1):
        for name in names:
            value = entry.get(name) if type(entry) is dict else None
            if type(value) is not str or (name == "reason" and not value.strip()):
                raise UsageError(f"entry {number} of {path} has no {name!r}. {advice}")
    return {entry["id"]: Accepted(*(entry[name] for name in names)) for entry in entries}


def write_accepted(settings: Settings, accepted: Iterable[Accepted]) -> None:
    entries = [asdict(entry) for entry in sorted(accepted, key=astuple)]
    document = {"format": ACCEPTED_FORMAT, "accepted": entries}
    write_file(accepted_file(settings), json.dumps(document, indent=2, ensure_ascii=False) + "\n")


def apply_accepted(
    report: Report,
    accepted: dict[str, Accepted],
    root: Path,
    searched: Collection[str],
    found: Collection[str],
) -> None:
    """Turn the report's accepted misses into ignored mutants, and list the stale entries.

    `searched` holds the files that were searched for mutants, and `found` the id of every mutant
    in them, whether this run took it or not.
    """

    def is_gone(entry: Accepted) -> bool:
        if entry.path in searched:
            return entry.operator in report["operators"]
        # An absolute path is that of an installed package, perhaps on another machine.
        return not Path(entry.path).is_absolute() and not (root / entry.path).exists()

    stale = {name for name in accepted.keys() - found if is_gone(accepted[name])}
    for mutant in report["mutants"]:
        if entry := accepted.get(mutant["id"]):
            if mutant["verdict"] in MISSED:
                mutant["verdict"], mutant["reason"] = "ignored", _PREFIX + entry.reason
            elif mutant["verdict"] in CAUGHT:
                stale.add(entry.id)
    report["stale_accepted"] = sorted(stale)
