"""Stores earlier audits, and the ledger: what they last found for each mutant."""

import json
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mregtest._errors import UsageError
from mregtest.audit.history_file import HistoryFile
from mregtest.judge.fingerprints import digest
from mregtest.mutants.source_map import SourceMap
from mregtest.project.database import HISTORY_NAME
from mregtest.project.files import check_format
from mregtest.project.git import Checkout
from mregtest.project.settings import Settings
from mregtest.reports.progress_bar import print_note
from mregtest.reports.reading import parse_report
from mregtest.reports.schema import (
    CAUGHT,
    MISSED,
    AuditEntry,
    MissEntry,
    MutantEntry,
    Report,
    TrendEntry,
    with_remarks,
    with_warnings,
)
from mregtest.reports.scoring import blocks_audit
from mregtest.trace.secrets.variables import ENVIRONMENT

HISTORY_FORMAT = 1
_TREND_LENGTH = 60
_MOST_MISSES_SHOWN = 10


class MutantHistory(NamedTuple):
    """The ledger's entry for one mutant."""

    code: str  # A digest of the function around it, when an audit last saw it.
    changed: bool  # Whether that code has changed since the mutant was last checked.
    checked: int  # The number of the audit that last checked it, or 0 if none did.
    outcome: str | None  # "caught", "missed", "accepted" or "ignored".


class History:
    """The audits of one project."""

    def __init__(self, folder: Path) -> None:
        self._file = HistoryFile(folder, print_note)
        (newest,) = self._file.execute("SELECT max(format) FROM audits")[0]
        check_format(newest or HISTORY_FORMAT, HISTORY_FORMAT, f"the history in {self._file.path}")

    def points(self) -> list[TrendEntry]:
        """Return the summary of each stored audit, oldest first."""
        rows = self._file.execute("SELECT point FROM audits ORDER BY id")
        return [json.loads(point) for (point,) in rows]

    def report(self, number: int) -> Report:
        """Return the report of the audit that has this number."""
        ((packed,),) = self._file.execute("SELECT report FROM audits WHERE id = ?", [number])
        return parse_report(self._unpacked(packed), f"audit {number} in {self._file.path}")

    def ledger(self, report: Report) -> dict[str, MutantHistory]:
        """Return the ledger by mutant id, marking the mutants whose code differs in `report`."""
        rows = self._file.execute("SELECT ledger FROM audits ORDER BY id DESC LIMIT 1")
        stored: dict[str, Any] = json.loads(self._unpacked(rows[0][0])) if rows else {}
        ledger = {name: MutantHistory(*fields) for name, fields in stored.items()}
        for mutant, code in zip(report["mutants"], _code_digests(report), strict=True):
            known = ledger.get(mutant["id"], MutantHistory(code, bool(rows), 0, None))
            changed = known.changed or known.code != code
            ledger[mutant["id"]] = known._replace(code=code, changed=changed)
        return ledger

    def with_what_was_known(self, report: Report) -> Report:
        """Return the report with the earlier misses that it did not judge, and new failures."""
        ledger, points = self.ledger(report), self.points()

        def with_earlier_miss(mutant: MutantEntry) -> MutantEntry:
            known = ledger[mutant["id"]]
            if mutant["verdict"] or known.outcome != "missed" or "accepted_as" in mutant:
                return mutant
            reason = f"it was missed in audit {known.checked}, and not judged since."
            return mutant | {"known_miss": True, "reason": reason}

        scenarios = report["scenarios"]
        if points and any(map(blocks_audit, scenarios)):
            last = self.report(points[-1]["id"])
            stable = {entry["name"] for entry in last["scenarios"] if entry["verdict"] == "stable"}
            was = f"It was stable in audit {points[-1]['id']}."
            scenarios = [
                with_remarks(one, was) if blocks_audit(one) and one["name"] in stable else one
                for one in scenarios
            ]
        mutants = [with_earlier_miss(mutant) for mutant in report["mutants"]]
        return report | {"mutants": mutants, "scenarios": scenarios}

    def described(
        self,
        report: Report,
        checkout: Checkout,
        fresh_world_seed: int,
        unrun: int,
        *,
        stalled: bool,
    ) -> tuple[Report, list[str]]:
        """Return a scored report with its `audit` field, which compares it with the ledger.

        With it come the ids of the earlier misses that are neither accepted nor checked.
        """
        points, ledger = self.points(), self.ledger(report)
        summary = report["summary"]
        point: TrendEntry = {
            "id": points[-1]["id"] + 1 if points else 1,
            "time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "commit": checkout.commit,
            "score": summary["score"],
            "caught": summary["caught"],
            "missed": summary["missed"],
            "passed": report["exit_code"] == 0,
            "accepted": sum("accepted" in mutant for mutant in report["mutants"]),
            "judged": len(report["mutants"]) - unrun,
            "mutants": len(report["mutants"]),
        }
        new, fixed, unchecked = [], [], []
        # An equal expression that is added above an accepted one takes over its id.
        taken_over = {mutant.get("accepted_as") for mutant in report["mutants"]}
        for mutant in report["mutants"]:
            before, now = ledger[mutant["id"]].outcome, _outcome(mutant)
            if now == "missed" and (before != "missed" or mutant["id"] in taken_over):
                new.append(_miss(mutant))
            elif now == "caught" and before in ("missed", "accepted"):
                fixed.append(_miss(mutant))
            elif now is None and before == "missed" and "accepted_as" not in mutant:
                unchecked.append(mutant["id"])
        audit: AuditEntry = {
            "id": point["id"],
            "time": point["time"],
            "commit": checkout.commit,
            "dirty": checkout.dirty,
            "passed": point["passed"],
            "fresh_world_seed": fresh_world_seed,
            "new": new,
            "fixed": fixed,
            "unrun": unrun,
            "stalled": stalled,
            "trend": [*points, point][-_TREND_LENGTH:],
        }
        warnings = () if "shard" in report else _unchecked_warning(unchecked)
        return with_warnings(report, warnings) | {"audit": audit}, unchecked

    def add(self, report: Report) -> Report:
        """Store a report that is `described`, and update the ledger. Return it as it is stored."""
        audit, ledger = report["audit"], self.ledger(report)
        for mutant in report["mutants"]:
            outcome = _outcome(mutant)
            if outcome:
                ledger[mutant["id"]] = MutantHistory(
                    ledger[mutant["id"]].code, False, audit["id"], outcome
                )
        point = audit["trend"][-1]
        while True:
            stored = _packed(ENVIRONMENT.scrub_document(report))
            row = [audit["id"], HISTORY_FORMAT, json.dumps(point), stored, _packed(ledger)]
            self._file.execute("INSERT OR IGNORE INTO audits VALUES (?, ?, ?, ?, ?)", row)
            if self._file.execute("SELECT report FROM audits WHERE id = ?", row[:1]) == [(stored,)]:
                break
            # An audit that ran at the same time has taken this number.
            point = point | {"id": audit["id"] + 1}
            audit = audit | {"id": point["id"], "trend": [*audit["trend"][:-1], point]}
            report = report | {"audit": audit}
        # Only the newest ledger is ever read.
        older = "UPDATE audits SET ledger = NULL WHERE id < ? AND ledger IS NOT NULL"
        self._file.execute(older, [audit["id"]])
        return report

    def _unpacked(self, packed: bytes) -> bytes:
        try:
            return zlib.decompress(packed)
        except (zlib.error, TypeError) as error:
            raise UsageError(
                f"the history in {self._file.path} is damaged. Restore that file, or move it "
                "away to start a new history."
            ) from error


def stored_points(settings: Settings) -> list[TrendEntry]:
    """Return the summary of each audit of the project. It is an error if there are none."""
    folder = settings.state_folder
    points = History(folder).points() if (folder / HISTORY_NAME).exists() else []
    if not points:
        raise UsageError(
            f"{settings.root} has no audits yet. Run `mregtest audit`, or name a JSON report."
        )
    return points


def stored_report(settings: Settings, number: str | None) -> Report:
    """Return the report of the audit that has this number, or else of the last one."""
    numbers = [str(point["id"]) for point in stored_points(settings)]
    if number is not None and number not in numbers:
        raise UsageError(f"there is no audit {number}. `mregtest report --list` shows them.")
    return History(settings.state_folder).report(int(number or numbers[-1]))


def _unchecked_warning(misses: Sequence[str]) -> list[str]:
    """Return a list with the warning about these unchecked misses, or an empty one."""
    if not misses:
        return []
    shown = ", ".join(misses[:_MOST_MISSES_SHOWN])
    if len(misses) > _MOST_MISSES_SHOWN:
        shown += ", ..."
    return [f"Missed in an earlier audit, and not checked in this one: {shown}"]


def _packed(value: object) -> bytes:
    return zlib.compress(json.dumps(value).encode())


def _outcome(mutant: MutantEntry) -> str | None:
    """Return the ledger's word for a mutant's verdict, or None if it was not checked."""
    verdict = mutant["verdict"]
    if verdict == "ignored":
        return "accepted" if "accepted" in mutant else "ignored"
    if verdict in CAUGHT:
        return "caught"
    if verdict in MISSED:
        return "missed"
    return None


def _miss(mutant: MutantEntry) -> MissEntry:
    return {
        "id": mutant["id"],
        "operator": mutant["operator"],
        "path": mutant["path"],
        "line": mutant["line"],
    }


def _code_digests(report: Report) -> list[str]:
    """Return a digest of the function or line around each mutant.

    The code comes from the report, so that `merge` needs no checkout.
    """

    @cache
    def by_line(path: str) -> dict[int, str]:
        try:
            source_map = SourceMap(path, report["sources"].get(path, ""))
        except (SyntaxError, ValueError, RecursionError):  # The file may need a newer Python.
            return {}
        digests = {number: digest(line) for number, line in enumerate(source_map.lines, 1)}
        for first, last in (unit.lines for unit in source_map.functions):
            digests |= dict.fromkeys(
                range(first, last + 1), digest(source_map.lines[first - 1 : last])
            )
        return digests

    return [by_line(mutant["path"]).get(mutant["line"], "") for mutant in report["mutants"]]
