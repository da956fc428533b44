"""The operator that lets one call affect the next, by a lost reset."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.apis import GENERATORS
from mregtest_mutators.flow import is_changed, is_local, kind_of
from mregtest_mutators.syntax import (
    callee,
    enclosing,
    is_literal,
    is_name,
    positional,
    statements,
    target_of,
    value_bound,
    words,
)

CONSTRUCTORS = ("__init__", "__post_init__", "__new__", "__setstate__")
CONTAINERS = ("list", "dict", "set", "deque")
_RESET_WORDS = {"reset", "clear", "restart", "reinit", "begin", "start", "flush"}


def is_fresh(value: cst.CSTNode | None, site: Site) -> bool:
    """Return True for an empty container, or a new counter or generator."""
    if isinstance(value, cst.List | cst.Dict):
        return not value.elements
    if not isinstance(value, cst.Call):
        return False
    function = callee(value, site)
    if function in (*GENERATORS, "itertools.count", "collections.defaultdict", "io.StringIO"):
        return True
    return kind_of(value, site) in CONTAINERS and not positional(value)


def function_name(node: cst.CSTNode, site: Site) -> str:
    function = enclosing(node, cst.FunctionDef, site)
    return function.name.value if function else ""


def _has_first_value(target: cst.CSTNode, site: Site) -> bool:
    """Return True if a constructor, or code outside any function, assigns the target."""
    return any(
        value_bound(bound, site) and function_name(bound, site) in ("", *CONSTRUCTORS)
        for bound in site.bindings(target)
    )


def _initialising_only(step: cst.Assign | cst.AnnAssign, site: Site) -> cst.CSTNode | None:
    """Change a reset of an attribute so that it only gives the attribute its first value."""
    target, function = target_of(step), enclosing(step, cst.FunctionDef, site)
    if not (isinstance(target, cst.Attribute) and is_name(target.value, "self") and function):
        return None
    is_reset = not {"reset", "clear", "reinit"}.isdisjoint(words(function.name))
    # Python mangles the name, so `getattr` would miss it.
    is_private = target.attr.value.startswith("__")
    if step.value is None or not is_reset or is_private:
        return None
    old = f"{site.use('builtins.getattr')}(self, {target.attr.value!r}, {site.code(step.value)})"
    return step.with_changes(value=cst.parse_expression(old))


def _resets(step: cst.Assign | cst.AnnAssign, site: Site) -> bool:
    """Return True if an assignment puts lasting state back to an empty or zero value."""
    target, function = target_of(step), enclosing(step, cst.FunctionDef, site)
    is_blank = is_literal(step.value) or is_fresh(step.value, site)
    if target is None or function is None or not is_blank or is_local(target, site):
        return False
    is_named_so = not _RESET_WORDS.isdisjoint(words(function.name))
    if is_fresh(step.value, site):
        return True
    is_zero = isinstance(step.value, cst.Integer | cst.Float) and step.value.value in ("0", "0.0")
    is_forgotten = is_name(step.value, "None") and _is_set_again(step, function, site)
    return (is_zero and is_changed(target, site)) or is_forgotten or is_named_so


def _is_set_again(step: cst.CSTNode, function: cst.FunctionDef, site: Site) -> bool:
    """Return True if a function starts by clearing what another function fills in."""
    target = target_of(step)
    opening = [
        statement for statement in statements(function.body) if not isinstance(statement, cst.Expr)
    ][:1]
    return (
        target is not None
        and step in opening
        and any(
            function_name(bound, site) not in ("", function.name.value, *CONSTRUCTORS)
            and not is_name(value_bound(bound, site), "None")
            for bound in site.bindings(target)
        )
    )


@operator(
    "drop-reset",
    matches=(cst.Expr, cst.Assign, cst.AnnAssign, cst.Del),
    axes=("state",),
    examples={
        "def run(self): self.seen.clear()": "def run(self): pass",
        "def run(parser): parser.reset()": "def run(parser): pass",
        "def run(self): del self.stack[:]": "def run(self): pass",
        "class A:\n    notes = None\n    def run(self): self.notes = []": (
            "class A:\n    notes = None\n    def run(self): pass"
        ),
        "n = 0\ndef reset(): global n; n = 0": "n = 0\ndef reset(): global n; pass",
        "def reset(self): self.notes = []": (
            "def reset(self): self.notes = getattr(self, 'notes', [])"
        ),
        "class A:\n    def __init__(self): self.notes = []": [],
        "def run():\n    notes = []": [],
    },
)
def drop_reset(node: cst.BaseSmallStatement, site: Site) -> Iterator[cst.CSTNode]:
    """State is no longer cleared, so one call sees what the last one left."""
    match node:
        case cst.Expr(cst.Call(args=[]) as call):
            found = not {"reset", "clear"}.isdisjoint(words(call)[:1] + words(call)[-1:])
        case cst.Del(cst.Subscript(_, [cst.SubscriptElement(cst.Slice(None, None, None))])):
            found = True
        case cst.Assign() | cst.AnnAssign():
            found = _resets(node, site)
            # Without a first value elsewhere, removing this one would only crash.
            if found and not _has_first_value(target_of(node) or node, site):
                yield from filter(None, [_initialising_only(node, site)])
                return
        case _:
            found = False
    if found and function_name(node, site) not in ("", *CONSTRUCTORS):
        yield cst.Pass()
