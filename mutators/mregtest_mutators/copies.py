"""The operator that removes copies, so that two owners share one value."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.flow import annotation, is_changed, is_local, kind_of
from mregtest_mutators.syntax import (
    callee,
    calling,
    enclosing,
    is_name,
    last_name,
    last_word,
    method_called_on,
    operand,
    parameter,
    passed_to,
    positional,
    receiver,
    same,
    target_of,
    without,
)

_COPY_METHODS = ("copy", "deepcopy", "clone")


def _is_variable(node: cst.CSTNode | None) -> bool:
    return isinstance(node, cst.Name | cst.Attribute | cst.Subscript)


def _rebuilt(node: cst.CSTNode, site: Site) -> tuple[cst.BaseExpression, str] | None:
    """Return the source and type of a copy such as `list(x)`, `x[:]` or `{**x}`, or None."""
    match node:
        case cst.Call(args=[cst.Arg(source, None, star="")]):
            if callee(node, site) in ("builtins.list", "builtins.dict", "builtins.set"):
                return source, last_name(node)
            if callee(node, site) == "collections.OrderedDict":
                return source, "dict"
        case cst.Subscript(source, [cst.SubscriptElement(cst.Slice(None, None, None))]):
            return source, "slice"
        case cst.Dict([cst.StarredDictElement(source)]):
            return source, "dict"
        case cst.List([cst.StarredElement(source)]):
            return source, "list"
    return None


def _is_never_a_shared_list(source: cst.BaseExpression, site: Site) -> bool:
    """Return True for a slice, a path's `parts` or `*args`, which `list` can only convert."""
    match source:
        case cst.Subscript(slice=[cst.SubscriptElement(cst.Slice())]):
            return True
        case cst.Attribute(owner, cst.Name("parts")):
            return not is_name(owner, "self")
    return getattr(parameter(source, site), "star", "") == "*"


def _protects(copy: cst.CSTNode, source: cst.BaseExpression, kind: str, site: Site) -> bool:
    """Return True if a copy seems meant to prevent sharing, rather than to convert a type."""
    if isinstance(source, cst.BooleanOperation):  # As in `dict(given or {})`.
        source = source.left
    known, parent = kind_of(source, site), site.parent(copy)
    if not _is_variable(source) or known not in ("", "list" if kind == "slice" else kind):
        return False
    if kind == "list" and not known and _is_never_a_shared_list(source, site):
        return False
    target = target_of(parent)
    is_own_attribute = isinstance(source, cst.Attribute) and is_name(source.value, "self")
    converts = same(target, source, site) or annotation(source, site) or "iter" in last_word(source)
    if not known and (kind == "set" or (kind == "list" and converts)):
        return False
    if target is not None and is_changed(target, site):
        return True
    is_kept = isinstance(parent, cst.Return | cst.Yield | cst.DictElement | cst.Element) or (
        last_name(passed_to(copy, site)) in ("append", "put", "emit")
    )
    if is_own_attribute:
        return (is_kept or target is not None) and (bool(known) or is_changed(source, site))
    if isinstance(target, cst.Attribute) and parameter(source, site):
        return True
    return (is_kept or target is not None) and bool(known) and is_changed(source, site)


def _merged_in_place(copy: cst.CSTNode, source: cst.BaseExpression, site: Site) -> Iterator[str]:
    """Yield code that merges into a longer-lived dict, where a copy was updated from it."""
    target, function = target_of(site.parent(copy)), enclosing(copy, cst.FunctionDef, site)
    for use in site.reads(target) if target and function else ():
        match site.parent(site.parent(use) or use):
            case cst.Call(
                cst.Attribute(attr=cst.Name("update")),
                [cst.Arg(cst.Name() as other, None, star="")],
            ):
                owners = {enclosing(bound, cst.FunctionDef, site) for bound in site.bindings(other)}
                if owners and function not in owners:
                    yield f"{other.value}.update({site.code(source)}) or {other.value}"


def _merged(node: cst.CSTNode, site: Site) -> tuple[cst.BaseExpression, str] | None:
    """Return the first dict of a merge, and the arguments for `update` that add the rest."""
    match node:
        case cst.Dict([cst.StarredDictElement(base), cst.StarredDictElement(extra)]):
            return base, site.code(extra)
        case cst.Dict([cst.StarredDictElement(base), _, *_]):
            rest = node.with_changes(elements=node.elements[1:])
            return (base, site.code(rest)) if _outlives_the_call(base, site) else None
        case cst.Call(args=[cst.Arg(base, None, star=""), _, *_]):
            if callee(node, site) == "builtins.dict" and _outlives_the_call(base, site):
                return base, "".join(map(site.code, node.args[1:]))
        case cst.BinaryOperation(base, cst.BitOr(), extra):
            if kind_of(base, site) == "dict" and _outlives_the_call(base, site):
                return base, site.code(extra)
    return None


def _outlives_the_call(node: cst.CSTNode, site: Site) -> bool:
    """Return True for a variable that a function uses but does not own."""
    is_in_a_call = enclosing(node, cst.FunctionDef, site) is not None
    return is_in_a_call and _is_variable(node) and not is_local(node, site)


@operator(
    "drop-copy",
    matches=(cst.Call, cst.Subscript, cst.Dict, cst.List, cst.BinaryOperation),
    axes=("state",),
    examples={
        "options = defaults.copy()": "options = defaults",
        "saved = copy.deepcopy(state)": ["saved = state", "saved = copy.copy(state)"],
        "d = dict(base)\nd.update(extra)": "d = base\nd.update(extra)",
        "BASE = {}\ndef f(given): d = dict(given); d.update(BASE)": [
            "BASE = {}\ndef f(given): d = given; d.update(BASE)",
            "BASE = {}\ndef f(given): d = BASE.update(given) or BASE; d.update(BASE)",
        ],
        "d = dict(given or {})\nd['a'] = 1": "d = given or {}\nd['a'] = 1",
        "def f(self, xs): self.xs = xs[:]": "def f(self, xs): self.xs = xs",
        "class A:\n    log = []\n    def snapshot(self): return list(self.log)": (
            "class A:\n    log = []\n    def snapshot(self): return self.log"
        ),
        "merged = {**DEFAULTS, **extra}": "merged = DEFAULTS.update(extra) or DEFAULTS",
        "def f(kw): return dict(BASE, **kw)": "def f(kw): return BASE.update(**kw) or BASE",
        "def f(n): return {**BASE, 'n': n}": "def f(n): return BASE.update({'n': n}) or BASE",
        "A = {}\ndef f(b): return A | b": "A = {}\ndef f(b): return A.update(b) or A",
        "y = numpy.array(x)\ny[0] = 1": "y = numpy.asarray(x)\ny[0] = 1",
        "for key in list(table): del table[key]": [],
        "load().copy()": [],
        "def f(*args): xs = list(args); xs.pop()": [],
        "names = list(path.parts)\nnames.pop()": [],
        "class A:\n    def keys(self): return self.copy().keys()": [],
    },
)
def drop_copy(node: cst.BaseExpression, site: Site) -> Iterator[cst.CSTNode | str]:
    """A copy becomes the object itself, or a deep copy a shallow one, so changes leak."""
    if rebuilt := _rebuilt(node, site):
        if _protects(node, *rebuilt, site):
            yield rebuilt[0]
            yield from _merged_in_place(node, rebuilt[0], site)
    elif merged := _merged(node, site):
        if _is_variable(merged[0]):
            shared = operand(merged[0], site)
            yield f"{shared}.update({merged[1]}) or {shared}"
    elif type(node) is cst.Call and not isinstance(site.parent(node), cst.For | cst.CompFor):
        function, operands = callee(node, site), positional(node)
        source = operands[0] if operands else receiver(node)
        is_copy = function.startswith(("copy.", "numpy.")) or last_name(node) in _COPY_METHODS
        if source is None or not is_copy or not _is_variable(source):
            return
        if is_name(source, "self") and site.function.endswith(f".{method_called_on(node, site)}"):
            return  # The method would call itself for ever.
        if function in ("copy.copy", "copy.deepcopy", "numpy.copy") and operands:
            yield source
            if function == "copy.deepcopy":
                yield calling(without(node, *node.args[1:]), site.use("copy.copy"))
        elif function == "numpy.array" and (target := target_of(site.parent(node))):
            if operands and is_changed(target, site) and kind_of(source, site) == "":
                yield calling(node, site.use("numpy.asarray"))
        elif (
            last_name(node) in _COPY_METHODS
            and not operands
            and all(last_name(arg.keyword) == "deep" for arg in node.args)
        ):
            yield source
