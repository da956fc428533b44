"""Says what a test must do to catch a mutant that ran and changed no trace."""

import ast
from collections.abc import Mapping

from mregtest.model.mutant import Mutant
from mregtest.model.mutation.noise import LOG_LINE, noise_kind
from mregtest.model.mutation.source_map import MutantLocation, SourceMap
from mregtest.model.results import StepResult

# What a test most often lacks, by the first of the operator's axes.
_MISSING_INPUTS = {
    "hash-order": "give it several strings that are out of order",
    "locale": "give it text that is not ASCII",
    "state": "make a second call or object",
    "schedule": "have two threads or tasks run it at once",
}


def advice_for_survivor(
    mutant: Mutant, location: MutantLocation, source_map: SourceMap, calls: Mapping[str, StepResult]
) -> str:
    """`calls` are those of the scenarios that ran the mutant's line, by name, the nearest first."""
    if noise_kind(mutant, location, source_map) == LOG_LINE:
        return "it changes only a log line, and logs are not traced; assert on it, or accept this."
    is_concurrent = any("schedule" in call["touched"] or call["python"] for call in calls.values())
    if mutant.axes == ("schedule",) and not is_concurrent:
        return "no test shares this object between threads or tasks; add one that does."
    if not calls:
        return "no scenario notices this change; add one whose output depends on this line."
    first, *others = calls
    names = f"{first} and {len(others)} more" if others else first
    advice = f"{names} ran this line and noticed nothing; {step_to_take(mutant, location)}."
    unseen = calls[first].get("unseen")
    if unseen and mutant.axes != ("schedule",):
        advice += f" If that is a {' or '.join(sorted(unseen))}, add a mregtest_encode hook for it."
    return advice


def step_to_take(mutant: Mutant, location: MutantLocation) -> str:
    """Return the input to add, if the operator suggests one, and the value to look at."""
    look = f"look at {_affected_value(mutant, location)}"
    missing = _MISSING_INPUTS.get(mutant.axes[0]) if mutant.axes else None
    return f"{missing}, and {look}" if missing else look


def _affected_value(mutant: Mutant, location: MutantLocation) -> str:
    match location.statement:
        case (
            ast.Assign(targets=[ast.Attribute() as kept])
            | ast.Assign(targets=[ast.Subscript(value=ast.Attribute() as kept)])
            | ast.AnnAssign(target=ast.Attribute() as kept)
            | ast.AugAssign(target=ast.Attribute() as kept)
            | ast.Expr(ast.Call(ast.Attribute(value=ast.Attribute() as kept)))
        ):
            return f"what depends on `{ast.unparse(kept)}`"
    nodes = list(ast.walk(location.function.node)) if location.function else []
    if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes):
        return f"what `{mutant.function}` yields"
    declared = getattr(nodes[0], "returns", None) if nodes else None
    returns_none = isinstance(declared, ast.Constant) and declared.value is None
    if not returns_none and any(isinstance(node, ast.Return) and node.value for node in nodes):
        return f"what `{mutant.function}` returns"
    return "what the line affects"
