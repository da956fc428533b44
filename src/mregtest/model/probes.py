"""The shapes of code that get probes, and the probes' names. Planning reads them back."""

import ast

Function = ast.FunctionDef | ast.AsyncFunctionDef

MUTANT_RAN = "the mutant ran"  # The probe that only mutated code holds.

# What a witness appends to its probe. It also appends the index of each argument that the
# result ever differed from.
RECEIVER_CHANGED = "#self"
GUARD_TAKEN = "#taken"
SEEN = "#seen"
IMPURE = "#impure"  # Evaluating it may have done more than give a value.

_WITNESSED = frozenset({"min", "max", "sorted", "sort", "round", "abs", "minimum", "maximum"})
_COMPILERS = frozenset({"jit", "njit", "vectorize", "guvectorize", "cfunc", "script", "kernel"})


def statement_probe(shown: str, statement: ast.stmt) -> str:
    return f"{shown}:{statement.lineno}:{statement.col_offset}"


def function_probe(shown: str, name: str) -> str:
    """For a function that is in no other. The empty name is the module's own code."""
    return f"{shown}::{name}"


def infection_probe(shown: str, node: ast.Call | ast.If) -> str:
    return f"{shown}:{node.lineno}:{node.col_offset}-{node.end_lineno}:{node.end_col_offset}"


def called_name(node: ast.expr) -> str:
    callee = node.func if isinstance(node, ast.Call) else node
    return getattr(callee, "id", None) or getattr(callee, "attr", "")


def is_compiled_elsewhere(function: Function) -> bool:
    """Compilers such as Numba read the bytecode, and would refuse the probes."""
    return any(called_name(decorator) in _COMPILERS for decorator in function.decorator_list)


def has_infection_probe(call: ast.Call) -> bool:
    """A call that often hands back one of its arguments as it was."""
    name = called_name(call)
    if name not in _WITNESSED and "clip" not in name and "clamp" not in name:
        return False
    return not any(isinstance(argument, ast.Starred) for argument in call.args)


def is_guard(statement: ast.If) -> bool:
    """`if x > hi: x = hi` and its kin."""
    test = statement.test
    return (
        not statement.orelse
        and len(statement.body) == 1
        and isinstance(test, ast.Compare)
        and len(test.ops) == 1
        and isinstance(test.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE)
    )
