"""Says what a scenario would have to do for an inert mutant to change a value."""

import ast
from collections.abc import Sequence

from mregtest.interpreter.rewriter import called_name
from mregtest.mutants.infection_sites import InfectionSite

# For each run of the baseline: the arguments of each site that were the same number in every call.
Bounds = Sequence[dict[str, list[str | None]]]


def advice_for(site: InfectionSite, bounds: Bounds) -> str:
    node = site.node
    if isinstance(node, ast.If):
        return _advice_for_guard(node, site, bounds)
    name = called_name(node)
    kept = getattr(node.func, "value", node) if site.kept is None else node.args[site.kept]
    value = f"`{ast.unparse(kept)}`"
    if name in ("sorted", "sort"):
        return f"{value} is already in order in every scenario; add one where it is not."
    if name in ("round", "abs"):
        return f"no scenario gives {value} a value that `{name}` changes; add one that does."
    if name.startswith(("min", "max")) and len(node.args) == 2 and site.kept is not None:
        limit = _limit(node.args, 1 - site.kept, site, bounds)
        side = "above" if name.startswith("min") else "below"
        return f"no scenario takes {value} {side} {limit}; add one that does."
    return f"no scenario takes {value} outside its bounds; add one that does."


def _advice_for_guard(node: ast.If, site: InfectionSite, bounds: Bounds) -> str:
    assert isinstance(node.test, ast.Compare)
    operands, comparison = [node.test.left, node.test.comparators[0]], node.test.ops[0]
    assigned = [ast.unparse(target) for target in getattr(node.body[0], "targets", ())]
    value_index = 1 if ast.unparse(operands[1]) in assigned else 0
    is_greater = isinstance(comparison, ast.Gt | ast.GtE)
    side = "above" if is_greater == (value_index == 0) else "below"
    if isinstance(comparison, ast.GtE | ast.LtE):
        side = f"to or {side}"
    limit = _limit(operands, 1 - value_index, site, bounds)
    value = f"`{ast.unparse(operands[value_index])}`"
    return f"no scenario takes {value} {side} {limit}; add one that does."


def _limit(operands: Sequence[ast.expr], index: int, site: InfectionSite, bounds: Bounds) -> str:
    """Return the limit's value if it was always the same number, and else its source text."""
    probe = site.probes[-1]
    values = {run[probe][index] for run in bounds if probe in run}
    number = values.pop() if len(values) == 1 else None
    return number or f"`{ast.unparse(operands[index])}`"
