"""The mutants that `show` and `accept` can name: those of the last run or listing."""

import json
import sys
from typing import NamedTuple

from mregtest.model.errors import UsageError, nearest
from mregtest.model.report import MutantEntry, Report
from mregtest.model.settings import Settings
from mregtest.project.store import Store

_JUDGED, _LISTED = "last run", "last listing"
_NO_RUN = "there are no mutants yet. Run `mregtest mutate` first."


class LastRun(NamedTuple):
    """What is stored of a run: its mutants, and the ids of the accepted misses that are stale."""

    mutants: list[MutantEntry]
    stale: list[str]


def open_store(settings: Settings) -> Store:
    """Open the store for a command that shows no progress, so notices go to the terminal."""
    return Store(settings.state_folder, lambda notice: print(notice, file=sys.stderr))


def remember_mutants(store: Store, report: Report, *, judged: bool) -> None:
    run = LastRun(report["mutants"], report["stale_accepted"])
    store.put(_JUDGED if judged else _LISTED, json.dumps(run).encode())


def _recall(settings: Settings, *keys: str) -> list[LastRun]:
    with open_store(settings) as store:
        stored = [store.get(key) for key in keys] if store.path.exists() else []
    if not any(stored):
        raise UsageError(_NO_RUN)
    return [LastRun(*json.loads(value)) for value in stored if value]


def last_run(settings: Settings) -> LastRun:
    return _recall(settings, _JUDGED)[0]


def find_mutant(settings: Settings, wanted: str) -> MutantEntry:
    """Return the one mutant whose id starts with `wanted`."""
    known = {
        mutant["id"]: mutant
        for run in _recall(settings, _LISTED, _JUDGED)
        for mutant in run.mutants
    }
    matches = [entry for name, entry in known.items() if wanted and name.startswith(wanted)]
    if len(matches) > 1:
        raise UsageError(f"{len(matches)} mutants have an id that starts {wanted!r}. Give more.")
    if not matches:
        hint = nearest(wanted, known) or " `mregtest mutate --list` shows the ids."
        raise UsageError(f"the last run has no mutant {wanted!r}.{hint}")
    return matches[0]
