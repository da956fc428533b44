"""Past fixes, found by the error that they mended."""

from dataclasses import dataclass

TOP_K = 3


@dataclass(frozen=True)
class Fix:
    id: str
    error: str
    advice: str


@dataclass(frozen=True)
class Retrieval:
    status: str  # "hit", "degraded", "miss" or "skipped".
    fixes: tuple[Fix, ...] = ()


class Store:
    def __init__(self, fixes: list[Fix], *, index_is_up: bool = True) -> None:
        self._fixes = fixes
        self._index_is_up = index_is_up

    def search(self, error: str) -> Retrieval:
        """Without its index, the store can only compare the type of the error."""
        kind = error.partition(":")[0]
        alike = [fix for fix in self._fixes if fix.error.startswith(f"{kind}:")]
        if not alike:
            return Retrieval("miss")
        if not self._index_is_up:
            return Retrieval("degraded", (min(alike, key=lambda fix: fix.id),))
        words = set(error.split())
        ranked = sorted(alike, key=lambda fix: (-len(words & set(fix.error.split())), fix.id))
        return Retrieval("hit", tuple(ranked[:TOP_K]))
