"""Mutants and differences as the JSON report holds them."""

from dataclasses import asdict
from typing import cast

from mregtest.mutants.mutant import Mutant
from mregtest.replay.verdicts import Flagged, MutantVerdict, Survived
from mregtest.reports.schema import DivergenceEntry, MutantEntry
from mregtest.trace.lines import Divergence


def divergence_entry(divergence: Divergence | None) -> DivergenceEntry | None:
    return cast(DivergenceEntry, asdict(divergence)) if divergence else None


def mutant_entry(mutant: Mutant, verdict: MutantVerdict | None = None) -> MutantEntry:
    flag = verdict if isinstance(verdict, Flagged) else None
    entry: MutantEntry = {
        "id": mutant.id,
        "operator": mutant.operator,
        "path": mutant.path,
        "line": mutant.span.line,
        "end_line": mutant.span.end_line,
        "column": mutant.span.column,
        "end_column": mutant.span.end_column,
        "function": mutant.function,
        "original": mutant.original,
        "replacement": mutant.replacement,
        "diff": mutant.diff,
        "verdict": verdict.name if verdict else None,
        "how": flag.how if flag else None,
        "by": flag.by if flag else None,
        "world": flag.world if flag else None,
        "baseline_hash": flag.baseline_hash if flag else None,
        "hash": flag.hash if flag else None,
        "divergence": divergence_entry(flag.divergence) if flag else None,
        "reason": None if verdict is None or isinstance(verdict, Flagged) else verdict.reason,
    }
    if isinstance(verdict, Survived) and verdict.needs_threads:
        entry["needs_threads"] = True
    return {**entry, "apart": True} if flag and flag.is_apart else entry
