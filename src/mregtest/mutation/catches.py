"""The table of what last caught each mutant."""

import json
from typing import NamedTuple

from mregtest.project.store import Store


class Catch(NamedTuple):
    """A test or scenario and a world, both named as in reports."""

    test: str
    world: str


class Catches:
    """Maps a mutant's id to what last caught it, by flagging it or by running past a limit.

    An entry says where to look and proves nothing: it outlives every edit, so whoever reads one
    must run that trial again.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, mutant_id: str) -> Catch | None:
        stored = self._store.get(f"catch:{mutant_id}")
        return None if stored is None else Catch(*json.loads(stored))

    def put(self, mutant_id: str, catch: Catch) -> None:
        self._store.put(f"catch:{mutant_id}", json.dumps(catch).encode())
