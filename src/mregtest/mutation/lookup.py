"""The mutants that `show` and `accept` can name: those of the last run or listing."""

import json
import sys

from mregtest.model.errors import UsageError, nearest
from mregtest.model.report import MutantEntry
from mregtest.model.settings import Settings
from mregtest.project.store import Store

_JUDGED, _LISTED = "last judged mutants", "last listed mutants"


def remember_mutants(store: Store, mutants: list[MutantEntry], *, judged: bool) -> None:
    store.put(_JUDGED if judged else _LISTED, json.dumps(mutants).encode())


def last_mutants(settings: Settings, *, judged: bool = True) -> list[MutantEntry]:
    with Store(settings.state_folder, lambda notice: print(notice, file=sys.stderr)) as store:
        stored = store.get(_JUDGED if judged else _LISTED) if store.path.exists() else None
    mutants: list[MutantEntry] = json.loads(stored or "[]")
    return mutants


def find_mutant(settings: Settings, wanted: str) -> MutantEntry:
    """The start of an id is enough, if no other id starts so."""
    known = {it["id"]: it for it in last_mutants(settings, judged=False) + last_mutants(settings)}
    if not known:
        raise UsageError("there are no mutants yet. Run `mregtest mutate` first.")
    matches = [entry for name, entry in known.items() if name.startswith(wanted)]
    if len(matches) > 1:
        raise UsageError(f"{len(matches)} mutants have an id that starts {wanted!r}. Give more.")
    if not matches:
        hint = nearest(wanted, known) or " `mregtest mutate --list` shows the ids."
        raise UsageError(f"the last run has no mutant {wanted!r}.{hint}")
    return matches[0]
