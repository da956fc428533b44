"""The verdicts of some mutants, and what else was learnt of them."""

from collections import Counter
from dataclasses import dataclass, field

from mregtest.replay.verdicts import MutantVerdict
from mregtest.reports.schema import FacedEntry


@dataclass
class Decisions:
    """Each mapping is by the mutant's id."""

    verdicts: dict[str, MutantVerdict] = field(default_factory=dict)
    work: Counter[str] = field(default_factory=Counter)  # Mutants "run", "cached" and "pruned".
    nearest: dict[str, str] = field(default_factory=dict)  # The scenario to start from, for a miss.
    faced: dict[str, FacedEntry] = field(default_factory=dict)

    def add(self, other: "Decisions") -> None:
        self.verdicts |= other.verdicts
        self.nearest |= other.nearest
        self.faced |= other.faced
        self.work += other.work
