"""Recognises dicts and lists that stand for ordered sets, for `set-order`."""

import ast
import re

import libcst as cst

from mregtest import Site
from mregtest_mutators.flow import annotation, kind_of, order_matters
from mregtest_mutators.syntax import (
    callee,
    enclosing,
    inside,
    is_literal,
    is_name,
    last_name,
    method_called_on,
    passed_to,
    positional,
    same,
    target_of,
    values,
)

_OF_NONE = re.compile(r"(?i:dict)\[.*,\s*None\]")
_COMPARES = re.compile(r"\b(dataclass|define)\b(?!.*(frozen=True|eq=False))")
_METHODS_OF_MEMBERS = {"", "append", "extend", "remove", "clear", "copy"}
_COMBINATIONS = {f"itertools.{name}" for name in ("combinations", "permutations", "product")}
_ITERATING_CALLS = {
    *(f"builtins.{name}" for name in ("list", "tuple", "iter", "enumerate", "zip", "map")),
    *("builtins.min", "builtins.max", "builtins.sorted", "builtins.filter", "collections.deque"),
}


def is_ordered_set(variable: cst.CSTNode, site: Site) -> bool:
    """Return True for a dict whose values mean nothing, or a list that is kept free of repeats."""
    if not site.bindings(variable):
        return False
    if _OF_NONE.search(annotation(variable, site)):
        return True
    assigned = values(variable, site)
    if assigned and all(_has_only_keys(value) for value in assigned):
        return True
    kind = kind_of(variable, site)
    if kind == "dict" and not any(isinstance(one, cst.Dict) and one.elements for one in assigned):
        stored = [value for use in site.reads(variable) if (value := _stored_in(use, site))]
        return bool(stored) and all(is_name(value, "None", "True") for value in stored)
    if kind == "list":
        if any(callee(inner, site) in _COMBINATIONS for one in assigned for inner in _listed(one)):
            return True
        appends = [use for use in site.reads(variable) if method_called_on(use, site) == "append"]
        return bool(appends) and all(_is_checked_first(use, site) for use in appends)
    return False


def holds_members(items: cst.BaseExpression, site: Site) -> bool:
    """Return True for a list in an attribute, or in a cell of one, that a set could replace.

    Items are looked for or removed by value, and never by position.
    """
    attribute, depth = items, 0
    while isinstance(attribute, cst.Subscript):
        attribute, depth = attribute.value, depth + 1
    if not isinstance(attribute, cst.Attribute) or not (depth or kind_of(items, site) == "list"):
        return False
    if any("deque" in site.code(value) for value in values(attribute, site)):
        return False
    uses = list(site.reads(attribute))
    for _ in range(depth):
        uses = [cell for use in uses if type(cell := site.parent(use)) is cst.Subscript]
    methods = {method_called_on(use, site) for use in uses}
    places = {type(site.parent(use)) for use in uses}
    if cst.Subscript in places or not methods <= _METHODS_OF_MEMBERS:
        return False
    is_searched = "remove" in methods or cst.ComparisonTarget in places
    # Code that reads the cells seldom names them as the code that fills them does.
    return is_searched and (depth > 0 or any(order_matters(use, site) for use in uses))


def is_unhashable(item: cst.CSTNode, site: Site) -> bool:
    """Return True for a container, or an object of the project that compares but has no hash."""
    for value in values(item, site):
        if isinstance(value, cst.Call) and (made := site.definition(value.func)):
            decorators = " ".join(map(ast.unparse, getattr(made.node, "decorator_list", ())))
            compares = made.member("__eq__") or _COMPARES.search(decorators)
            if compares and not made.member("__hash__"):
                return True
    return kind_of(item, site) in ("list", "dict", "set")


def is_iterated(node: cst.CSTNode, site: Site) -> bool:
    """Return True where the items of a collection are taken one by one."""
    parent = site.parent(node)
    if call := passed_to(node, site):
        takes_items = callee(call, site) in _ITERATING_CALLS or last_name(call) in (
            "join",
            "extend",
        )
    elif isinstance(parent, cst.For | cst.CompFor):
        takes_items = parent.iter is node
    else:
        is_unpacked = isinstance(parent, cst.Arg) and parent.star == "*"
        takes_items = is_unpacked or isinstance(parent, cst.StarredElement | cst.From)
    return takes_items


def _listed(value: cst.CSTNode) -> list[cst.BaseExpression]:
    return positional(value) if isinstance(value, cst.Call) and last_name(value) == "list" else []


def _has_only_keys(value: cst.CSTNode) -> bool:
    if isinstance(value, cst.DictComp):
        return is_name(value.value, "None", "True")
    return isinstance(value, cst.Call) and last_name(value) == "fromkeys" and len(value.args) == 1


def _stored_in(use: cst.CSTNode, site: Site) -> cst.BaseExpression | None:
    """Return the value of `use[key] = value` or `use.setdefault(key, value)`, or None."""
    access = site.parent(use)
    above = site.parent(access) if access else None
    if isinstance(above, cst.Call) and method_called_on(use, site) == "setdefault":
        return above.args[1].value if len(above.args) > 1 else cst.Name("None")
    statement = site.parent(above) if isinstance(above, cst.AssignTarget) else None
    is_item = isinstance(access, cst.Subscript) and access.value is use
    return statement.value if is_item and isinstance(statement, cst.Assign) else None


def _is_checked_first(use: cst.CSTNode, site: Site) -> bool:
    """Return True if `use.append(item)` stands under a test that `item` was not seen yet."""
    call, guard = enclosing(use, cst.Call, site), enclosing(use, cst.If, site)
    if call is None or guard is None or len(call.args) != 1 or is_literal(call.args[0].value):
        return False
    return any(
        isinstance(test.comparisons[0].operator, cst.NotIn)
        and same(test.left, call.args[0].value, site)
        for test in inside(guard.test, cst.Comparison, site)
    )


def is_returned_list(node: cst.CSTNode, site: Site) -> bool:
    """Return True where a list leaves its function, or is stored in an attribute."""
    parent = site.parent(node)
    leaves = isinstance(parent, cst.Return) or isinstance(target_of(parent), cst.Attribute)
    return leaves and kind_of(node, site) == "list"
