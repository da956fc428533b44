"""Earlier audits, and what they last knew about each mutant."""

import json
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from mregtest.audit.stored import parse_report
from mregtest.model.errors import UsageError
from mregtest.model.mutation.source_map import SourceMap
from mregtest.model.report import CAUGHT, MISSED, MissEntry, MutantEntry, Report, TrendEntry
from mregtest.model.settings import Settings
from mregtest.mutation.accepted import is_accepted
from mregtest.mutation.fingerprints import digest
from mregtest.mutation.lookup import open_store
from mregtest.project.files import check_format
from mregtest.project.git import Checkout
from mregtest.project.store import Store
from mregtest.runtime.secrets.environment import ENVIRONMENT

HISTORY_FORMAT = 1
_TREND_LENGTH = 60
# The ledger is in the audit's row, so that one statement stores both or neither.
_TABLE = """CREATE TABLE IF NOT EXISTS audits (
    id INTEGER PRIMARY KEY, format INTEGER, point TEXT, report BLOB, ledger BLOB
)"""


class MutantHistory(NamedTuple):
    """One mutant in the ledger."""

    code: str  # A digest of the function around it, when an audit last saw it.
    changed: bool  # That code has changed since the mutant was last checked.
    checked: int  # By this audit; 0 is never.
    outcome: str | None  # "caught", "missed", "accepted" or "ignored".


class History:
    def __init__(self, store: Store) -> None:
        self._store = store
        store.execute(_TABLE)
        (newest,) = store.execute("SELECT max(format) FROM audits")[0]
        check_format(newest or HISTORY_FORMAT, HISTORY_FORMAT, f"the history in {store.path}")

    def points(self) -> list[TrendEntry]:
        rows = self._store.execute("SELECT point FROM audits ORDER BY id")
        return [json.loads(point) for (point,) in rows]

    def report(self, number: int) -> Report:
        ((packed,),) = self._store.execute("SELECT report FROM audits WHERE id = ?", [number])
        return parse_report(self._unpacked(packed), f"audit {number} in {self._store.path}")

    def standings(self, report: Report) -> dict[str, MutantHistory]:
        """The ledger, brought up to date with the code that `report` holds."""
        rows = self._store.execute("SELECT ledger FROM audits ORDER BY id DESC LIMIT 1")
        stored: dict[str, Any] = json.loads(self._unpacked(rows[0][0])) if rows else {}
        ledger = {name: MutantHistory(*fields) for name, fields in stored.items()}
        for mutant, code in zip(report["mutants"], _code_digests(report), strict=True):
            known = ledger.get(mutant["id"], MutantHistory(code, bool(rows), 0, None))
            changed = known.changed or known.code != code
            ledger[mutant["id"]] = known._replace(code=code, changed=changed)
        return ledger

    def describe(
        self, report: Report, checkout: Checkout, fresh_world_seed: int, unrun: int
    ) -> list[str]:
        """Fill in `audit`, for a scored report. Returns the known misses that it did not check."""
        points, ledger = self.points(), self.standings(report)
        summary = report["summary"]
        point: TrendEntry = {
            "id": points[-1]["id"] + 1 if points else 1,
            "time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "commit": checkout.commit,
            "score": summary["score"],
            "caught": summary["caught"],
            "missed": summary["missed"],
            "passed": report["exit_code"] == 0,
        }
        moves = [(it, ledger[it["id"]].outcome, _outcome(it)) for it in report["mutants"]]
        report["audit"] = {
            "id": point["id"],
            "time": point["time"],
            "commit": checkout.commit,
            "dirty": checkout.dirty,
            "passed": point["passed"],
            "fresh_world_seed": fresh_world_seed,
            "new": [_miss(it) for it, was, now in moves if now == "missed" and was != "missed"],
            "fixed": [
                _miss(it)
                for it, was, now in moves
                if now == "caught" and was in ("missed", "accepted")
            ],
            "unrun": unrun,
            "trend": [*points, point][-_TREND_LENGTH:],
        }
        return [it["id"] for it, was, now in moves if was == "missed" and now is None]

    def add(self, report: Report) -> None:
        """Keep a report that has been described."""
        audit, ledger = report["audit"], self.standings(report)
        for mutant in report["mutants"]:
            if outcome := _outcome(mutant):
                ledger[mutant["id"]] = MutantHistory(
                    ledger[mutant["id"]].code, False, audit["id"], outcome
                )
        point = audit["trend"][-1]
        while True:
            stored = _packed(ENVIRONMENT.scrub_document(report))
            row = [audit["id"], HISTORY_FORMAT, json.dumps(point), stored, _packed(ledger)]
            self._store.execute("INSERT OR IGNORE INTO audits VALUES (?, ?, ?, ?, ?)", row)
            if self._store.execute("SELECT changes()")[0][0]:
                break
            audit["id"] = point["id"] = audit["id"] + 1  # Another audit took the number.
        older = "UPDATE audits SET ledger = NULL WHERE id < ? AND ledger IS NOT NULL"
        self._store.execute(older, [audit["id"]])

    def _unpacked(self, packed: bytes) -> bytes:
        try:
            return zlib.decompress(packed)
        except (zlib.error, TypeError) as error:
            raise UsageError(
                f"the history in {self._store.path} is damaged. Restore that file, or move it "
                "away to start a new history."
            ) from error


def stored_points(settings: Settings) -> list[TrendEntry]:
    with open_store(settings) as store:
        points = History(store).points() if store.path.exists() else []
    if not points:
        raise UsageError(
            f"{settings.root} has no audits yet. Run `mregtest audit`, or name a JSON report."
        )
    return points


def stored_report(settings: Settings, number: str | None) -> Report:
    """With no number, that of the last audit."""
    numbers = [str(point["id"]) for point in stored_points(settings)]
    if number is not None and number not in numbers:
        raise UsageError(f"there is no audit {number}. `mregtest report --list` shows them.")
    with open_store(settings) as store:
        return History(store).report(int(number or numbers[-1]))


def unchecked_warning(misses: Sequence[str]) -> list[str]:
    shown = ", ".join(misses[:10]) + ", ..." * (len(misses) > 10)
    return [f"Missed in an earlier audit, and not checked in this one: {shown}"] if misses else []


def _packed(value: object) -> bytes:
    return zlib.compress(json.dumps(value).encode())


def _outcome(mutant: MutantEntry) -> str | None:
    verdict = mutant["verdict"]
    if verdict == "ignored":
        return "accepted" if is_accepted(mutant) else "ignored"
    return "caught" if verdict in CAUGHT else "missed" if verdict in MISSED else None


def _miss(mutant: MutantEntry) -> MissEntry:
    return {
        "id": mutant["id"],
        "operator": mutant["operator"],
        "path": mutant["path"],
        "line": mutant["line"],
    }


def _code_digests(report: Report) -> list[str]:
    """From the report alone, so that `merge` needs no checkout."""

    @cache
    def by_line(path: str) -> dict[int, str]:
        try:
            source_map = SourceMap(path, report["sources"].get(path, ""))
        except (SyntaxError, ValueError, RecursionError):  # Written for a newer Python.
            return {}
        digests = {number: digest(line) for number, line in enumerate(source_map.lines, 1)}
        for first, last in (unit.lines for unit in source_map.units):
            digests |= dict.fromkeys(
                range(first, last + 1), digest(source_map.lines[first - 1 : last])
            )
        return digests

    return [by_line(it["path"]).get(it["line"], "") for it in report["mutants"]]
