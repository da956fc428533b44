"""Copies, resets and restores that keep one call from affecting the next."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.apis import GENERATORS
from mregtest_mutators.flow import annotation, is_changed, is_local, kind_of
from mregtest_mutators.syntax import (
    ancestors,
    callee,
    calling,
    enclosing,
    inside,
    is_literal,
    is_name,
    last_name,
    last_word,
    operand,
    parameter,
    passed_to,
    positional,
    receiver,
    same,
    statements,
    target_of,
    value_bound,
    values,
    with_value,
    without,
    words,
)

_CONSTRUCTORS = ("__init__", "__post_init__", "__new__", "__setstate__")
_CONTAINERS = ("list", "dict", "set", "deque")
_COPY_METHODS = ("copy", "deepcopy", "clone")
_RESET_WORDS = {"reset", "clear", "restart", "reinit", "begin", "start", "flush"}
_UNDO_WORDS = {"rollback", "restore", "undo", "revert", "abort", "unwind", "refund"}
_SAVED_WORDS = {
    "old",
    "prev",
    "previous",
    "saved",
    "snapshot",
    "orig",
    "original",
    "backup",
    "before",
}


def _is_variable(node: cst.CSTNode | None) -> bool:
    return isinstance(node, cst.Name | cst.Attribute | cst.Subscript)


def _rebuilt(node: cst.CSTNode, site: Site) -> tuple[cst.BaseExpression, str] | None:
    """The source and type of `list(x)`, `x[:]`, `{**x}` and their like."""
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


def _protects(copy: cst.CSTNode, source: cst.BaseExpression, kind: str, site: Site) -> bool:
    """Whether this is there to keep two holders apart, rather than to convert a type."""
    known, holder = kind_of(source, site), site.parent(copy)
    if not _is_variable(source) or known not in ("", "list" if kind == "slice" else kind):
        return False
    target = target_of(holder)
    is_live = isinstance(source, cst.Attribute) and is_name(source.value, "self")
    converts = same(target, source, site) or annotation(source, site) or "iter" in last_word(source)
    if not known and (kind == "set" or (kind == "list" and converts)):
        return False
    if target is not None and is_changed(target, site):
        return True
    is_kept = isinstance(holder, cst.Return | cst.Yield | cst.DictElement | cst.Element) or (
        last_name(passed_to(copy, site)) in ("append", "put", "emit")
    )
    if is_live:
        return (is_kept or target is not None) and (bool(known) or is_changed(source, site))
    if isinstance(target, cst.Attribute) and parameter(source, site):
        return True
    return (is_kept or target is not None) and bool(known) and is_changed(source, site)


def _merged_in_place(copy: cst.CSTNode, source: cst.BaseExpression, site: Site) -> Iterator[str]:
    """A copy that is merged with a longer-lived dict protects that one too."""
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
    """The first dict in a merge, and the arguments with which `update` would add the rest."""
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


def _is_fresh(value: cst.CSTNode | None, site: Site) -> bool:
    """An empty container, or a counter or generator at its start."""
    if isinstance(value, cst.List | cst.Dict):
        return not value.elements
    if not isinstance(value, cst.Call):
        return False
    function = callee(value, site)
    if function in (*GENERATORS, "itertools.count", "collections.defaultdict", "io.StringIO"):
        return True
    return kind_of(value, site) in _CONTAINERS and not positional(value)


def _function_name(node: cst.CSTNode, site: Site) -> str:
    function = enclosing(node, cst.FunctionDef, site)
    return function.name.value if function else ""


def _has_first_value(target: cst.CSTNode, site: Site) -> bool:
    return any(
        value_bound(bound, site) and _function_name(bound, site) in ("", *_CONSTRUCTORS)
        for bound in site.bindings(target)
    )


def _kept(step: cst.Assign | cst.AnnAssign, site: Site) -> cst.CSTNode | None:
    """Where a reset also gives an attribute its first value, it goes on doing only that."""
    target, function = target_of(step), enclosing(step, cst.FunctionDef, site)
    if not (isinstance(target, cst.Attribute) and is_name(target.value, "self") and function):
        return None
    is_reset = not {"reset", "clear", "reinit"}.isdisjoint(words(function.name))
    is_private = target.attr.value.startswith("__")  # Its real name is another.
    if step.value is None or not is_reset or is_private:
        return None
    old = f"{site.use('builtins.getattr')}(self, {target.attr.value!r}, {site.code(step.value)})"
    return step.with_changes(value=cst.parse_expression(old))


def _resets(step: cst.Assign | cst.AnnAssign, site: Site) -> bool:
    target, function = target_of(step), enclosing(step, cst.FunctionDef, site)
    is_blank = is_literal(step.value) or _is_fresh(step.value, site)
    if target is None or function is None or not is_blank or is_local(target, site):
        return False
    is_named_so = not _RESET_WORDS.isdisjoint(words(function.name))
    if _is_fresh(step.value, site):
        return True
    is_zero = isinstance(step.value, cst.Integer | cst.Float) and step.value.value in ("0", "0.0")
    is_forgotten = is_name(step.value, "None") and _is_set_again(step, function, site)
    return (is_zero and is_changed(target, site)) or is_forgotten or is_named_so


def _is_set_again(step: cst.CSTNode, function: cst.FunctionDef, site: Site) -> bool:
    """Whether a function starts by blanking what another one fills in."""
    target = target_of(step)
    opening = [it for it in statements(function.body) if not isinstance(it, cst.Expr)][:1]
    return (
        target is not None
        and step in opening
        and any(
            _function_name(bound, site) not in ("", function.name.value, *_CONSTRUCTORS)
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
                yield from filter(None, [_kept(node, site)])
                return
        case _:
            found = False
    if found and _function_name(node, site) not in ("", *_CONSTRUCTORS):
        yield cst.Pass()


def _shared_default(default: cst.Name, site: Site) -> cst.BaseExpression | None:
    """The empty container that takes the place of a default of None."""
    taker = site.parent(default)
    if not isinstance(taker, cst.Param):
        return None
    guards = [site.parent(use) for use in site.reads(taker.name)]
    if not any(isinstance(guard, cst.Comparison) for guard in guards):
        return None  # `given or []` would still make a new one.
    for value in values(taker.name, site):
        for option in (value.body, value.orelse) if isinstance(value, cst.IfExp) else (value,):
            is_plain = (
                isinstance(option, cst.List | cst.Dict) or callee(option, site) == "builtins.set"
            )
            if is_plain and _is_fresh(option, site) and is_changed(taker.name, site):
                return option
    return None


@operator(
    "share-state",
    matches=(cst.Assign, cst.AnnAssign, cst.Name, cst.Call),
    axes=("state",),
    examples={
        "class A:\n    def __init__(self): self.log = []\n    def add(self): self.log.append(1)": (
            "class A:\n    def __init__(self): self.log = globals().setdefault('_A_log', [])\n"
            "    def add(self): self.log.append(1)"
        ),
        "def f(seen=None):\n    if seen is None: seen = []\n    seen.append(1)": (
            "def f(seen=[]):\n    if seen is None: seen = []\n    seen.append(1)"
        ),
        "dataclasses.field(default_factory=list)": (
            "dataclasses.field(default_factory=lambda shared=list(): shared)"
        ),
        "class A:\n    def __init__(self): self.size = 0": [],
    },
)
def share_state(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode]:
    """State of one instance or call is shared by all, as a class attribute would be."""
    if type(node) is cst.Name:
        if node.value == "None":
            yield from filter(None, [_shared_default(node, site)])
    elif isinstance(node, cst.Call):
        for arg in node.args:
            if last_name(arg.keyword) in ("default_factory", "factory") and is_name(
                arg.value, *_CONTAINERS
            ):
                yield with_value(node, arg, f"lambda shared={site.code(arg.value)}(): shared")
    elif isinstance(target := target_of(node), cst.Attribute) and is_name(target.value, "self"):
        assert isinstance(node, cst.Assign | cst.AnnAssign) and node.value
        if (
            _function_name(node, site) in _CONSTRUCTORS
            and _is_fresh(node.value, site)
            and (callee(node.value, site) in GENERATORS or is_changed(target, site))
        ):
            owner = site.function.rpartition(".")[0].replace(".", "_")
            key = f"_{owner}_{target.attr.value}"
            shared = (
                f"{site.use('builtins.globals')}().setdefault({key!r}, {site.code(node.value)})"
            )
            yield node.with_changes(value=cst.parse_expression(shared))


def _failure_path(node: cst.CSTNode, site: Site) -> cst.CSTNode | None:
    for parent in ancestors(node, site):
        if isinstance(parent, cst.FunctionDef):
            return parent if parent.name.value in ("__exit__", "__aexit__") else None
        if isinstance(parent, cst.ExceptHandler | cst.ExceptStarHandler | cst.Finally):
            return parent
    return None


def _puts_back(target: cst.CSTNode | None, value: cst.CSTNode, site: Site) -> bool:
    """Whether `value` was taken from `target` earlier."""
    if target is None or is_local(target, site) or not isinstance(value, cst.Name | cst.Attribute):
        return False
    parts = (part for saved in values(value, site) for part in site.walk(saved))
    return not _SAVED_WORDS.isdisjoint(words(value)) or any(same(p, target, site) for p in parts)


def _undoes(step: cst.CSTNode, path: cst.CSTNode | None, site: Site) -> bool:
    is_handler = isinstance(path, cst.ExceptHandler)
    if isinstance(path, cst.ExceptHandler) and last_name(path.type) == "StopIteration":
        return False
    match step:
        case cst.Expr(cst.Call() as call) | cst.Expr(cst.Await(cst.Call() as call)):
            if not _UNDO_WORDS.isdisjoint(words(call)) and callee(call, site) != "os.abort":
                is_conditional = enclosing(step, cst.If, site) is not None
                return path is not None or (is_conditional and last_word(call) != "abort")
            if path is not None and any(_SAVED_WORDS & set(words(a.value)) for a in call.args):
                return last_name(call) in (
                    "update",
                    "extend",
                    "setstate",
                    "seek",
                    "chdir",
                    "setattr",
                )
            takes_back = last_name(call) in ("pop", "remove", "discard", "appendleft", "unlink")
            return takes_back and is_handler and bool(inside(path or step, cst.Raise, site))
        case cst.Assign(value=value) if path is not None:
            target = target_of(step)
            if isinstance(target, cst.Tuple):
                return any(_puts_back(part.value, value, site) for part in target.elements)
            return _puts_back(target, value, site)
        case cst.AugAssign(target) | cst.Del(target) if is_handler and path is not None:
            attempt = site.parent(path)
            is_passed_on = isinstance(statements(getattr(path, "body", None))[-1], cst.Raise)
            changes = (
                inside(attempt.body, cst.AugAssign, site) if isinstance(attempt, cst.Try) else []
            )
            is_reversal = any(same(change.target, target, site) for change in changes)
            is_state = not is_local(target, site) and last_name(target) != "args"
            return is_state and (is_passed_on or is_reversal)
    return False


@operator(
    "drop-rollback",
    matches=(cst.Expr, cst.Assign, cst.AugAssign, cst.Del),
    axes=("state",),
    examples={
        "try: apply()\nexcept Error: db.rollback()": "try: apply()\nexcept Error: pass",
        "was = self.mode\ntry: apply()\nfinally: self.mode = was": (
            "was = self.mode\ntry: apply()\nfinally: pass"
        ),
        "try: send()\nexcept Full: self.n += 1; raise": "try: send()\nexcept Full: pass; raise",
        "if not ok: self.restore(saved)": "if not ok: pass",
        "try: apply()\nexcept Error: log('failed')": [],
    },
)
def drop_rollback(node: cst.BaseSmallStatement, site: Site) -> Iterator[cst.CSTNode]:
    """A failure path no longer restores what was changed, so half an update stays."""
    if _undoes(node, _failure_path(node, site), site):
        yield cst.Pass()
