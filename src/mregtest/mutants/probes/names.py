"""The names of probes, and the shapes of code that get one.

A probe is a mark in instrumented code that reports when it is reached. Workers insert the probes,
and the judge reads their names back.
"""

import ast

from mregtest.interpreter.rewriter import called_name

# An infection probe reports its name with one of these suffixes. It also reports its name with
# the index of each argument that the result ever differed from.
RECEIVER_CHANGED = "#self"
CLAMP_TAKEN = "#taken"
SEEN = "#seen"
IMPURE = "#impure"  # Evaluating it may have done more than give a value.

_MAY_RETURN_AN_ARGUMENT = frozenset(
    {"min", "max", "sorted", "sort", "round", "abs", "minimum", "maximum"}
)


def statement_probe(shown: str, statement: ast.stmt) -> str:
    """Return the name of a statement's probe. `shown` is its file's path as reports show it."""
    return f"{shown}:{statement.lineno}:{statement.col_offset}"


def function_probe(shown: str, name: str) -> str:
    """Return the name of an outermost function's probe. An empty name is the module's code."""
    return f"{shown}::{name}"


def infection_probe(shown: str, node: ast.Call | ast.If) -> str:
    """Return the name of the probe that notes whether a call or an `if` changed a value."""
    return f"{shown}:{node.lineno}:{node.col_offset}-{node.end_lineno}:{node.end_col_offset}"


def has_infection_probe(call: ast.Call) -> bool:
    """Return True for a call that often returns one of its arguments unchanged."""
    name = called_name(call)
    if name not in _MAY_RETURN_AN_ARGUMENT and "clip" not in name and "clamp" not in name:
        return False
    return not any(isinstance(argument, ast.Starred) for argument in call.args)


def may_be_clamp(statement: ast.If) -> bool:
    """Return True for an `if` that may be a clamp, such as `if x > hi: x = hi`."""
    test = statement.test
    return (
        not statement.orelse
        and len(statement.body) == 1
        and isinstance(test, ast.Compare)
        and len(test.ops) == 1
        and isinstance(test.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE)
    )
