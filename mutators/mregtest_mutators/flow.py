"""Infers from one file what type a value has, and what is done with it."""

import re

import libcst as cst

from mregtest import Site
from mregtest_mutators.syntax import (
    ancestors,
    callee,
    enclosing,
    inside,
    is_literal,
    is_name,
    last_name,
    method_called_on,
    passed_to,
    positional,
    receiver,
    statements,
    target_of,
    values,
)

_DEPTH = 4  # How many assignments are followed.
_STRINGS = re.compile(r"(\w+\.)?(list|sequence|iterable|tuple)\[str(\]|, \.\.\.)", re.IGNORECASE)
_LITERAL_KINDS: dict[type, str] = {
    **dict.fromkeys((cst.List, cst.ListComp), "list"),
    **dict.fromkeys((cst.Dict, cst.DictComp), "dict"),
    **dict.fromkeys((cst.Set, cst.SetComp), "set"),
    **dict.fromkeys((cst.SimpleString, cst.FormattedString, cst.ConcatenatedString), "str"),
    cst.Tuple: "tuple",
    cst.Integer: "int",
    cst.Float: "float",
    cst.GeneratorExp: "iterable",
}
_NAMED_KINDS = {
    **{name: name for name in ("list", "dict", "set", "tuple", "str", "int", "float", "deque")},
    **dict.fromkeys(("defaultdict", "ordereddict", "counter"), "dict"),
    **dict.fromkeys(("frozenset", "abstractset", "mutableset"), "set"),
    **dict.fromkeys(("iterable", "iterator", "sequence", "collection", "range"), "iterable"),
    "sorted": "list",
}
_SET_OPERATIONS = {"union", "intersection", "difference", "symmetric_difference"}
_SET_OPERATORS = (cst.BitOr, cst.BitAnd, cst.BitXor, cst.Subtract)
CHANGING_METHODS = {
    *("append", "appendleft", "extend", "insert", "add", "update", "setdefault", "pop", "popleft"),
    *("popitem", "remove", "discard", "clear", "sort", "reverse", "put", "put_nowait", "fill"),
    *("difference_update", "intersection_update", "write"),
}
_ORDER_IGNORING_CALLS = {
    *(f"builtins.{name}" for name in ("len", "set", "frozenset", "any", "all", "bool", "sum")),
    *("builtins.isinstance", "math.fsum"),
}
_RANKING_CALLS = {"builtins.sorted", "builtins.min", "builtins.max"}
_ORDER_KEEPING_CALLS = {
    f"builtins.{name}" for name in ("list", "tuple", "iter", "reversed", "map", "filter")
}
_ORDER_IGNORING_METHODS = {
    *("append", "extend", "add", "update", "discard", "remove", "clear", "count", "get"),
    *("issubset", "issuperset", "isdisjoint", "sort"),
}


def annotation(node: cst.CSTNode, site: Site) -> str:
    """Return the declared type of a variable as text, or ""."""
    for bound in site.bindings(node):
        if declared := getattr(site.parent(bound), "annotation", None):
            return site.code(declared.annotation).strip("'\"")
    return ""


def kind_of(node: cst.CSTNode, site: Site, depth: int = _DEPTH) -> str:
    """Return a built-in type's name, "iterable" for other collections, or "" if it is unknown."""
    if type(node) in _LITERAL_KINDS:
        return _LITERAL_KINDS[type(node)]
    if not depth:
        return ""
    if type(node) is cst.Call:
        if callee(node, site).startswith(("builtins.", "collections.")):
            return _NAMED_KINDS.get(last_name(node).lower(), "")
        owner = receiver(node)
        if owner is not None and last_name(node) in (*_SET_OPERATIONS, "copy"):
            return kind_of(owner, site, depth - 1)
        return ""
    if type(node) is cst.BinaryOperation and isinstance(node.operator, _SET_OPERATORS):
        sides = (node.left, node.right)
        is_view = any(type(side) is cst.Call and last_name(side) == "keys" for side in sides)
        is_set = is_view or any(kind_of(side, site, depth - 1) == "set" for side in sides)
        return "set" if is_set else ""
    if declared := re.match(r"(?:\w+\.)?(?:Optional\[)?(?:\w+\.)?(\w+)", annotation(node, site)):
        return _NAMED_KINDS.get(declared[1].lower(), "")
    bindings = [
        bound for bound in site.bindings(node) if type(site.parent(bound)) is not cst.AugAssign
    ]
    assigned = values(node, site)
    kinds = {kind_of(value, site, depth - 1) for value in assigned if not is_name(value, "None")}
    return kinds.pop() if len(kinds) == 1 and len(assigned) == len(bindings) else ""


def is_local(node: cst.CSTNode, site: Site) -> bool:
    """Return True for a variable or parameter of a function."""
    if type(node) is not cst.Name or not (bindings := site.bindings(node)):
        return False
    functions = [enclosing(bound, cst.FunctionDef, site) for bound in bindings]
    return all(
        function is not None
        and not any(
            last_name(item.name) == node.value for item in inside(function, cst.NameItem, site)
        )
        for function in set(functions)
    )


def is_changed(variable: cst.CSTNode, site: Site) -> bool:
    """Return True if the object in this variable is changed in place."""
    for use in site.reads(variable):
        parent = site.parent(use)
        method = method_called_on(use, site)
        if method in CHANGING_METHODS or method.startswith(("add_", "remove_")):
            return True
        if type(parent) is cst.Subscript and parent.value is use:
            is_target = isinstance(above := site.parent(parent), cst.AssignTarget | cst.Del)
            if is_target or getattr(above, "target", None) is parent:
                return True
            if method_called_on(parent, site) in CHANGING_METHODS:
                return True
        if last_name(passed_to(use, site)) in ("shuffle", "heappush", "heappop", "insort", "next"):
            return True
    return any(type(site.parent(bound)) is cst.AugAssign for bound in site.bindings(variable))


def order_matters(node: cst.CSTNode, site: Site, depth: int = _DEPTH) -> bool:
    """Return False only if the order of this collection certainly has no effect."""
    parent = site.parent(node)
    if call := passed_to(node, site):
        function = callee(call, site)
        if function in _ORDER_KEEPING_CALLS:
            return order_matters(call, site, depth)
        if function in _RANKING_CALLS:  # With a key, ties keep the order that they came in.
            return len(positional(call)) != 1 or any(
                last_name(arg.keyword) == "key" for arg in call.args
            )
        if (owner := receiver(call)) is not None and kind_of(owner, site) == "set":
            return last_name(call) == "add"
        return function not in _ORDER_IGNORING_CALLS
    match parent:
        case cst.ComparisonTarget(operator=cst.In() | cst.NotIn()) | cst.UnaryOperation():
            return False
        case cst.If() | cst.While() | cst.IfExp() | cst.Assert() if parent.test is node:
            return False
        case cst.CompFor() if parent.iter is node:
            whole = next(
                ancestor for ancestor in ancestors(node, site) if type(ancestor) is not cst.CompFor
            )
            return type(whole) is not cst.SetComp and order_matters(whole, site, depth)
        case cst.For() if parent.iter is node:
            return not all(_ignores_order(step, site) for step in statements(parent.body))
        case cst.Assign() | cst.AnnAssign() if depth:
            target = target_of(parent)
            if target is not None and is_local(target, site) and not _is_sorted_next(parent, site):
                return any(order_matters(use, site, depth - 1) for use in site.reads(target))
            return not _is_sorted_next(parent, site)
    return method_called_on(node, site) not in _ORDER_IGNORING_METHODS


def _is_sorted_next(assignment: cst.CSTNode, site: Site) -> bool:
    """Return True if the statement after an assignment sorts its target in place."""
    parent = site.parent(assignment)
    steps = statements(site.parent(parent) if type(parent) is cst.SimpleStatementLine else parent)
    following = steps[steps.index(assignment) + 1 :][:1] if assignment in steps else []
    match following:
        case [cst.Expr(cst.Call(cst.Attribute(owner, cst.Name("sort")), []))]:
            return site.code(owner) == site.code(target_of(assignment) or assignment)
    return False


def _ignores_order(step: cst.CSTNode, site: Site) -> bool:
    """Return True if running this statement for each item gives one result in any order."""
    match step:
        case cst.If():
            other = step.orelse.body if isinstance(step.orelse, cst.Else) else None
            steps = [*statements(step.body), *statements(other)]
            return (
                not isinstance(step.orelse, cst.If)
                and not inside(step.test, cst.Call, site)
                and all(_ignores_order(inner, site) for inner in steps)
            )
        case cst.Expr(cst.Call(cst.Attribute(owner, cst.Name("add" | "discard" | "update")))):
            return kind_of(owner, site) == "set" and len(inside(step, cst.Call, site)) == 1
    return isinstance(step, cst.Pass | cst.Continue)


def has_hashable_items(node: cst.CSTNode, site: Site, depth: int = _DEPTH) -> bool:
    """Return True if the items seem to be strings or keys, which a set would reorder."""
    if isinstance(node, cst.List | cst.Tuple):
        texts = {
            site.code(element.value)
            for element in node.elements
            if type(element.value) is cst.SimpleString
        }
        return len(texts) == len(node.elements) > 1
    if type(node) is cst.Call and last_name(node) == "keys":
        return not node.args
    if _STRINGS.match(annotation(node, site)):
        return True
    if kind_of(node, site) == "dict":
        return True
    assigned = values(node, site) if depth else []
    return bool(assigned) and all(has_hashable_items(value, site, depth - 1) for value in assigned)


def function_in_file(function: cst.CSTNode, site: Site) -> cst.FunctionDef | None:
    """Return the function of this file that a name stands for, or a class's `__init__`."""
    match [site.parent(bound) for bound in site.bindings(function)]:
        case [*_, cst.FunctionDef() as found]:
            return found
        case [cst.ClassDef(body=body)]:
            methods = (step for step in statements(body) if isinstance(step, cst.FunctionDef))
            return next((method for method in methods if method.name.value == "__init__"), None)
    return None


def is_constant(node: cst.CSTNode) -> bool:
    """Return True for literals and names in capitals, and for what is calculated from them."""
    if isinstance(node, cst.BinaryOperation):
        return is_constant(node.left) and is_constant(node.right)
    is_named = isinstance(node, cst.Name | cst.Attribute) and last_name(node).isupper()
    return is_named or is_literal(node)
