"""Known misses and known unsteady tests, kept with their reasons in one file that is committed."""

import json
import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path

import msgspec

from mregtest._errors import UsageError
from mregtest.mutants.mutant import Span
from mregtest.mutants.source_map import SourceMap
from mregtest.mutate.accepted_matching import Accepted, match_accepted, surroundings_of
from mregtest.project.files import check_format, read_text, write_file
from mregtest.project.settings import Settings
from mregtest.reports.schema import (
    CAUGHT,
    MISSED,
    MutantEntry,
    Report,
    ScenarioEntry,
    is_failing,
    with_warnings,
)
from mregtest.worker.protocol.source import covering_id, file_of

ACCEPTED_FORMAT = 3
_NO_CAUSES = (
    "Some tests were accepted with no causes, so a new cause in them goes unseen. Run "
    "`mregtest accept --all --reason TEXT` to store their causes. They keep their reasons."
)
_FIELDS = ("path", "function", "operator", "id", "original", "replacement", "reason")


@dataclass(frozen=True)
class AcceptedTest:
    """Why a test may vary or fail, and for which causes. Before format 3 those were not stored."""

    reason: str
    causes: tuple[str, ...] | None = None


@dataclass
class AcceptedFile:
    """What `replays/accepted.json` holds."""

    misses: list[Accepted] = field(default_factory=list)
    tests: dict[str, AcceptedTest] = field(default_factory=dict)  # By the test's id.

    def held_in(self, settings: Settings) -> Settings:
        """Return the settings under which each accepted test has its causes held still."""
        causes = {name: test.causes for name, test in self.tests.items() if test.causes}
        return replace(settings, accepted_causes=causes)

    def excuses_all_of(self, test: str) -> bool:
        name = covering_id(test, self.tests)
        return name is not None and self.tests[name].causes is None


def causes_of(scenario: ScenarioEntry) -> list[str]:
    """Return why a test fails a run: some axes, "error" if it always fails, or "unknown"."""
    if not is_failing(scenario) or scenario["verdict"] == "changed":
        return []
    return ["error"] if scenario["verdict"] == "error" else scenario["causes"] or ["unknown"]


def read_accepted(settings: Settings) -> AcceptedFile:
    path = settings.accepted_file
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
        tests = msgspec.convert(document.get("tests", {}), dict[str, AcceptedTest | str])
        return AcceptedFile(
            misses,
            {
                name: AcceptedTest(one) if isinstance(one, str) else one
                for name, one in tests.items()
            },
        )
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} cannot be read: {error}. {advice}") from error


def write_accepted(settings: Settings, accepted: AcceptedFile) -> None:
    misses = sorted(accepted.misses, key=lambda entry: (*entry.change[:3], entry.id))
    document = {
        "format": ACCEPTED_FORMAT,
        "accepted": [asdict(entry) for entry in misses],
        "tests": {name: asdict(accepted.tests[name]) for name in sorted(accepted.tests)},
    }
    write_file(settings.accepted_file, json.dumps(document, indent=2, ensure_ascii=False) + "\n")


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


def with_accepted(
    report: Report,
    accepted: AcceptedFile,
    root: Path,
    found: Collection[MutantEntry],
    sources: Mapping[str, str],
    searched: Collection[str],
    agreeing: Collection[str] = (),
) -> Report:
    """Return the report with its accepted misses and tests marked, and the stale entries listed.

    `searched` holds the files that were searched for mutants, and `found` every mutant in them,
    whether this run took it or not. The `agreeing` tests gave one trace with nothing held still.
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
    mutants = [mutant.copy() for mutant in report["mutants"]]
    for mutant in mutants:
        similar = matches.unsure.get(mutant["id"]) or by_place.get(_place(mutant))
        if entry := matches.sure.get(mutant["id"]):
            mutant["accepted_as"] = entry.id
            if mutant["verdict"] in MISSED:
                mutant["verdict"], mutant["reason"] = "ignored", f"accepted: {entry.reason}"
                mutant["accepted"] = entry.reason
            elif mutant["verdict"] in CAUGHT:
                stale.add(entry.id)
        elif similar and mutant["verdict"] in MISSED:
            if mutant["id"] in matches.unsure:  # Accepting it then replaces that entry.
                mutant["resembles"] = similar.id
            mutant["reason"] = f"{mutant['reason']} {_offer(mutant, similar)}"
    scenarios, stale_tests = _marked_tests(report["scenarios"], accepted, root, agreeing)
    if any(one.causes is None for one in accepted.tests.values()):
        report = with_warnings(report, [_NO_CAUSES])
    return report | {
        "mutants": mutants,
        "scenarios": scenarios,
        "stale_accepted": sorted(stale | stale_tests),
    }


def _place(mutant: MutantEntry) -> tuple[str, int, int]:
    return mutant["path"], mutant["line"], mutant["column"]


def _offer(mutant: MutantEntry, entry: Accepted) -> str:
    command = shlex.join(["mregtest", "accept", mutant["id"], "--reason", entry.reason])
    return (
        f"It resembles the accepted miss {entry.id}, `{' '.join(entry.original.split())}` in "
        f"{entry.function} of {entry.path}. To carry that over: `{command}`"
    )


def _marked_tests(
    given: Iterable[ScenarioEntry], accepted: AcceptedFile, root: Path, agreeing: Collection[str]
) -> tuple[list[ScenarioEntry], set[str]]:
    """Return the scenarios with why each is accepted, and the entries that no test needs."""
    scenarios, seen, needed = [one.copy() for one in given], set(), set()
    for scenario in scenarios:
        name = covering_id(scenario["name"], accepted.tests) if scenario["kind"] == "test" else None
        if name is None or not (scenario["hashes"] and scenario["verdict"]):
            continue
        test, found = accepted.tests[name], causes_of(scenario)
        held = set(scenario["pin"]).intersection(test.causes or ())
        # A race may show only in further schedules, which a test that is held still does not get.
        still_varies = held and (scenario["name"] not in agreeing or "schedule" in held)
        seen.add(name)
        if not (is_failing(scenario) or still_varies):
            continue
        needed.add(name)
        if test.causes is None or set(found) <= set(test.causes):
            scenario["accepted"] = test.reason
        else:
            old = ", ".join(test.causes) or "no cause"
            new = ", ".join(cause for cause in found if cause not in test.causes)
            # `mutate` looks for no causes, so there the unknown one may be the accepted one.
            now = "this run has not found its cause" if new == "unknown" else f"not for {new}"
            only = f"it is accepted only for {old}, and {now}."
            reason = scenario["reason"] or ""
            scenario["reason"] = f"{only} {reason[:1].upper()}{reason[1:]}".strip()
    gone = {name for name in accepted.tests if not (root / file_of(name)).exists()}
    return scenarios, (seen | gone) - needed
