"""Known misses and known unsteady tests, kept with their reasons in one file that is committed."""

import json
import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

import msgspec

from mregtest.model.acceptance import Accepted, match_accepted, surroundings_of
from mregtest.model.errors import UsageError
from mregtest.model.mutant import Span
from mregtest.model.mutation.source_map import SourceMap
from mregtest.model.report import CAUGHT, MISSED, MutantEntry, Report, is_failing
from mregtest.model.settings import Settings
from mregtest.model.source import file_of
from mregtest.project.files import check_format, read_text, write_file

ACCEPTED_FORMAT = 2
_PREFIX = "accepted: "
_FIELDS = ("path", "function", "operator", "id", "original", "replacement", "reason")


@dataclass
class AcceptedFile:
    """What `replays/accepted.json` holds."""

    misses: list[Accepted] = field(default_factory=list)
    tests: dict[str, str] = field(default_factory=dict)  # The reason, by the test's id.

    def entry_for_test(self, name: str) -> str | None:
        """Return the id that accepts a test: its own, or its function's for all parameters."""
        return next((one for one in (name, name.partition("[")[0]) if one in self.tests), None)


def accepted_file(settings: Settings) -> Path:
    return settings.replays_folder / "accepted.json"


def is_accepted(mutant: MutantEntry) -> bool:
    return mutant["verdict"] == "ignored" and (mutant["reason"] or "").startswith(_PREFIX)


def read_accepted(settings: Settings) -> AcceptedFile:
    path = accepted_file(settings)
    if not path.exists():
        return AcceptedFile()
    advice = "Mend it, or restore it from version control."
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}. {advice}") from error
    check_format(document.get("format") if type(document) is dict else None, ACCEPTED_FORMAT, path)
    if type(entries := document.get("accepted")) is not list:
        raise UsageError(f"{path} has no list named 'accepted'. {advice}")
    for number, entry in enumerate(entries, 1):
        for name in _FIELDS:
            value = entry.get(name) if type(entry) is dict else None
            if type(value) is not str or (name == "reason" and not value.strip()):
                raise UsageError(f"entry {number} of {path} has no {name!r}. {advice}")
    try:
        misses = msgspec.convert(entries, list[Accepted])
        return AcceptedFile(misses, msgspec.convert(document.get("tests", {}), dict[str, str]))
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} cannot be read: {error}. {advice}") from error


def write_accepted(settings: Settings, accepted: AcceptedFile) -> None:
    misses = sorted(accepted.misses, key=lambda entry: (*entry.change[:3], entry.id))
    document = {
        "format": ACCEPTED_FORMAT,
        "accepted": [asdict(entry) for entry in misses],
        "tests": dict(sorted(accepted.tests.items())),
    }
    write_file(accepted_file(settings), json.dumps(document, indent=2, ensure_ascii=False) + "\n")


def as_entries(mutants: Iterable[MutantEntry], sources: Mapping[str, str]) -> list[Accepted]:
    """Return the entry that each mutant would have if it were accepted, with no reason."""
    source_map = cache(lambda path: SourceMap(path, sources[path]))
    return [
        Accepted(
            mutant["path"],
            mutant["function"],
            mutant["operator"],
            mutant["id"],
            mutant["original"],
            mutant["replacement"],
            "",
            surroundings_of(
                source_map(mutant["path"]),
                Span(mutant["line"], mutant["column"], mutant["end_line"], mutant["end_column"]),
                mutant["original"],
            ),
        )
        for mutant in mutants
    ]


def apply_accepted(
    report: Report,
    accepted: AcceptedFile,
    root: Path,
    found: Collection[MutantEntry],
    sources: Mapping[str, str],
    searched: Collection[str],
) -> None:
    """Mark the report's accepted misses and tests, and list the stale entries.

    `searched` holds the files that were searched for mutants, and `found` every mutant in them,
    whether this run took it or not.
    """

    def is_gone(entry: Accepted) -> bool:
        if entry.path in searched:
            return entry.operator in report["operators"]
        # An absolute path is that of an installed package, perhaps on another machine.
        return not Path(entry.path).is_absolute() and not (root / entry.path).exists()

    operators = {entry.operator for entry in accepted.misses}
    relevant = as_entries((one for one in found if one["operator"] in operators), sources)
    matches = match_accepted(accepted.misses, relevant, is_gone)
    unmatched = set(accepted.misses) - set(matches.sure.values())
    stale = {entry.id for entry in unmatched if is_gone(entry)}
    # A new name can bring a mutant of another operator to an expression that is accepted.
    by_place = {_place(one): matches.sure[one["id"]] for one in found if one["id"] in matches.sure}
    for mutant in report["mutants"]:
        similar = matches.unsure.get(mutant["id"]) or by_place.get(_place(mutant))
        if entry := matches.sure.get(mutant["id"]):
            mutant["accepted_as"] = entry.id
            if mutant["verdict"] in MISSED:
                mutant["verdict"], mutant["reason"] = "ignored", _PREFIX + entry.reason
            elif mutant["verdict"] in CAUGHT:
                stale.add(entry.id)
        elif similar and mutant["verdict"] in MISSED:
            if mutant["id"] in matches.unsure:  # Accepting it then replaces that entry.
                mutant["resembles"] = similar.id
            mutant["reason"] = f"{mutant['reason']} {_offer(mutant, similar)}"
    report["stale_accepted"] = sorted(stale | _mark_tests(report, accepted, root))


def _place(mutant: MutantEntry) -> tuple[str, int, int]:
    return mutant["path"], mutant["line"], mutant["column"]


def _offer(mutant: MutantEntry, entry: Accepted) -> str:
    command = shlex.join(["mregtest", "accept", mutant["id"], "--reason", entry.reason])
    return (
        f"It resembles the accepted miss {entry.id}, `{' '.join(entry.original.split())}` in "
        f"{entry.function} of {entry.path}. To carry that over: `{command}`"
    )


def _mark_tests(report: Report, accepted: AcceptedFile, root: Path) -> set[str]:
    """Give each accepted test its reason, and return the entries whose tests are gone or sound."""
    seen, needed = set(), set()
    for scenario in report["scenarios"]:
        name = accepted.entry_for_test(scenario["name"]) if scenario["kind"] == "test" else None
        if name is not None and scenario["hashes"] and scenario["verdict"]:
            seen.add(name)
            if is_failing(scenario):
                needed.add(name)
                scenario["accepted"] = accepted.tests[name]
    gone = {name for name in accepted.tests if not (root / file_of(name)).exists()}
    return (seen | gone) - needed
