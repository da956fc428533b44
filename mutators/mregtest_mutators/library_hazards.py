"""The hazards of `mregtest scan` in calls of data, concurrency, model and archive libraries."""

import re

import libcst as cst

from mregtest import Site
from mregtest_mutators.flow import order_matters
from mregtest_mutators.machine import is_archive
from mregtest_mutators.syntax import (
    ancestors,
    argument,
    callee,
    imports,
    inside,
    is_name,
    last_name,
    method_called_on,
    positional,
    receiver,
    target_of,
    text_of,
)
from mregtest_mutators.tables import STABLE_KINDS
from mregtest_mutators.tasks import AS_COMPLETED, WAITS

_QUERY_RUNNERS = {"execute", "read_sql", "read_sql_query", "sql", "query", "fetch"}
_SELECT = re.compile(r"\bselect\s+(?!(count|sum|min|max|avg|exists)\s*\().*\bfrom\b", re.I | re.S)
_PARTS_OF_A_TARGET = (cst.Element, cst.Tuple, cst.AssignTarget)
_MODEL_ENDPOINTS = {"completions", "messages", "responses"}


def _is_sorted_later(call: cst.Call, site: Site) -> bool:
    """Return True if a chain of method calls goes on to sort."""
    chain = (outer for outer in ancestors(call, site) if isinstance(outer, cst.Call))
    return any("sort" in last_name(outer) for outer in chain)


def is_unstable_sort(call: cst.Call, site: Site) -> bool:
    """Return True for a sort of NumPy or pandas that may reorder equal items."""
    kind = argument(call, "kind")
    if argument(call, "stable") or (kind and text_of(kind.value) in (*STABLE_KINDS, None)):
        return False
    if last_name(call) == "sort_values":  # By several columns it is always stable.
        keys = argument(call, "by", 0)
        return keys is not None and text_of(keys.value) is not None
    return last_name(call) == "argsort" and receiver(call) is not None


def leaves_rows_unordered(call: cst.Call, site: Site) -> bool:
    """Return True for a query with no ORDER BY, or for groups of polars in no fixed order."""
    name, operands = last_name(call), positional(call)
    if name in ("group_by", "unique") and receiver(call) and not callee(call, site):
        is_open = not argument(call, "maintain_order") and not _is_sorted_later(call, site)
        return is_open and imports(call, site, "polars")
    if name not in _QUERY_RUNNERS or not operands or not isinstance(operands[0], cst.BaseString):
        return False
    query = site.code(operands[0])
    if not _SELECT.search(query) or re.search(
        r"order\s+by|\b(insert|create|delete)\b", query, re.I
    ):
        return False
    if re.search(r"\blimit\b", query, re.I):
        return True
    is_listed = method_called_on(call, site) == "fetchall" or name.startswith("read_sql")
    return is_listed or (
        isinstance(site.parent(call), cst.For | cst.CompFor) and order_matters(call, site)
    )


def takes_completion_order(loop: cst.For | cst.CompFor, site: Site) -> bool:
    """Return True for a loop that lists results in the order in which they finish."""
    is_as_finished = callee(loop.iter, site) in AS_COMPLETED or (
        last_name(loop.iter) == "imap_unordered" or _is_done_set(loop.iter, site)
    )
    if not is_as_finished or not order_matters(loop.iter, site):
        return False
    if isinstance(loop, cst.CompFor):
        return True
    calls = {last_name(call) for call in inside(loop.body, cst.Call, site)}
    return bool(calls & {"append", "extend", "write"} or inside(loop.body, cst.Yield, site))


def _is_done_set(variable: cst.CSTNode, site: Site) -> bool:
    for bound in site.bindings(variable):
        step = next(
            outer for outer in ancestors(bound, site) if not isinstance(outer, _PARTS_OF_A_TARGET)
        )
        if isinstance(step, cst.Assign) and isinstance(target_of(step), cst.Tuple):
            return any(callee(call, site) in WAITS for call in inside(step, cst.Call, site))
    return False


def is_left_running(step: cst.Expr, site: Site) -> bool:
    return callee(step.value, site) in ("asyncio.create_task", "asyncio.ensure_future")


def lets_a_model_sample(call: cst.Call, site: Site) -> bool:
    """Return True for a request to a model's API that names no temperature."""
    is_request = last_name(call) == "create" and last_name(receiver(call)) in _MODEL_ENDPOINTS
    is_spelled_out = argument(call, "model") and not any(arg.star for arg in call.args)
    return bool(is_request and is_spelled_out and not argument(call, "temperature"))


def takes_machine_default(call: cst.Call, site: Site) -> bool:
    """Return True where the terminal, the umask or the number of cores reaches a result."""
    function, owner = callee(call, site), receiver(call)
    if function in ("shutil.get_terminal_size", "os.get_terminal_size"):
        return True
    if function.startswith("numba."):
        switch = argument(call, "parallel")
        return switch is not None and is_name(switch.value, "True")
    if owner is None or last_name(call) not in ("add", "write") or argument(call, "filter"):
        return False
    return is_archive(owner, site)
