"""The sorts of data frames, arrays and ORM queries, for `drop-sort` and `drop-tiebreak`."""

from collections.abc import Iterator
from typing import TypeGuard

import libcst as cst

from mregtest import Site
from mregtest_mutators.parameters import can_be_left_out
from mregtest_mutators.syntax import (
    argument,
    callee,
    enclosing,
    is_name,
    last_name,
    positional,
    receiver,
    shortened,
    target_of,
    text_of,
    with_value,
    without,
)

_QUERY_SORTS = {"order_by", "orderBy", "orderby", "sort_by", "sortby"}
_ARRAY_LIBRARIES = {"numpy", "torch", "jax", "cupy", "tensorflow", "scipy", "dask"}
_DIRECTIONS = ("ascending", "descending", "nulls_last")
STABLE_KINDS = ("stable", "mergesort")


def is_table_sort(call: cst.Call, site: Site) -> bool:
    """Return True for a method that gives a frame or a query sorted by some of its columns."""
    name = last_name(call)
    if receiver(call) is None or name not in ("sort", *_QUERY_SORTS) or not call.args:
        return False
    if callee(call, site).partition(".")[0] in _ARRAY_LIBRARIES or (
        name == "sort" and site.definition(call.func)
    ):
        return False
    is_used = not isinstance(site.parent(call), cst.Expr)  # A list sorts in place.
    return is_used and (name != "sort" or argument(call, "by", 0) is not None)


def is_model_ordering(node: cst.CSTNode | None, site: Site) -> bool:
    """Return True for the `ordering` in the `Meta` of a Django model."""
    if node is None or not is_name(target_of(node), "ordering"):
        return False
    owner = enclosing(node, cst.ClassDef, site)
    return owner is not None and owner.name.value == "Meta"


def unsorted(call: cst.Call, site: Site) -> Iterator[cst.CSTNode]:
    """Yield versions of a call that leave the order of its rows open."""
    if is_table_sort(call, site) and (table := receiver(call)):
        yield table
    for arg in call.args:
        keyword = last_name(arg.keyword)
        if keyword == "maintain_order" and last_name(call) != "sort":
            if not is_name(arg.value, "False") and text_of(arg.value) != "none":
                yield without(call, arg)
        elif keyword == "order_by" and not is_name(arg.value, "None", "False"):
            yield from [without(call, arg)] if can_be_left_out(call, arg, site) else []


def unstable(call: cst.Call) -> Iterator[cst.Call]:
    """Yield a sort without the argument that keeps equal items in their order."""
    if "sort" in last_name(call):
        for arg in call.args:
            is_flag = last_name(arg.keyword) in ("stable", "maintain_order")
            is_kind = last_name(arg.keyword) == "kind" and text_of(arg.value) in STABLE_KINDS
            if is_kind or (is_flag and is_name(arg.value, "True")):
                yield without(call, arg)


def without_last_key(call: cst.Call, site: Site) -> Iterator[cst.Call]:
    """Yield a sort by several columns without the one that decides last."""
    if callee(call, site) == "numpy.lexsort":
        match argument(call, "keys", 0):
            case cst.Arg(cst.Tuple([_, _, _, *_]) | cst.List([_, _, *_]) as keys) as arg:
                yield with_value(call, arg, keys.with_changes(elements=keys.elements[1:]))
            case cst.Arg(cst.Tuple([_, first]) as keys) as arg:
                only = first.with_changes(comma=cst.Comma())
                yield with_value(call, arg, keys.with_changes(elements=[only]))
        return
    is_sort = is_table_sort(call, site)
    # `drop-tiebreak` takes the list of `sort_values` as a node of its own unless it has directions.
    is_directed = last_name(call) == "sort_values" and argument(call, "ascending") is not None
    if is_sort or is_directed:
        listed = argument(call, "by", 0)
    else:
        listed = argument(call, "order" if "sort" in last_name(call) else "order_by")
    if is_sort and len(operands := positional(call)) > 1:
        if not any(isinstance(key, cst.Integer | cst.UnaryOperation) for key in operands):
            yield _with_fewer_directions(without(call, call.args[len(operands) - 1]))
    elif listed and _has_several(listed.value):
        yield _with_fewer_directions(with_value(call, listed, shortened(listed.value)))


def _has_several(node: cst.CSTNode) -> TypeGuard[cst.List | cst.Tuple]:
    return isinstance(node, cst.List | cst.Tuple) and len(node.elements) > 1


def _with_fewer_directions(call: cst.Call) -> cst.Call:
    """Shorten the lists that give a direction for each key."""
    for keyword in _DIRECTIONS:
        if (arg := argument(call, keyword)) and _has_several(arg.value):
            call = with_value(call, arg, shortened(arg.value))
    return call
