"""The operator that removes limits which keep a value in range."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.syntax import (
    argument,
    callee,
    is_literal,
    is_name,
    last_name,
    positional,
    receiver,
    same,
    statements,
    target_of,
    with_value,
    words,
)

_EXTREMES = {
    *("builtins.min", "builtins.max", "numpy.minimum", "numpy.maximum", "numpy.fmin"),
    *("numpy.fmax", "torch.minimum", "torch.maximum", "jax.numpy.minimum", "jax.numpy.maximum"),
}
_CLAMP_WORDS = {"clamp", "clamped", "clip", "constrain", "saturate"}
_LIMIT_KEYWORDS = {"lower", "upper", "min", "max", "a_min", "a_max", "lo", "hi", "low", "high"}
_BOUND_WORDS = {
    *("min", "max", "minimum", "maximum", "lo", "hi", "low", "high", "lower", "upper", "limit"),
    *("cap", "capacity", "floor", "ceil", "ceiling", "bound", "threshold", "eps", "epsilon"),
    *("maxsize", "maxlen", "budget", "quota", "remaining", "available"),
}
_LOGGING = {"debug", "info", "warning", "warn", "log", "print"}
_ORDERINGS = (cst.LessThan, cst.LessThanEqual, cst.GreaterThan, cst.GreaterThanEqual)


def _limit_score(node: cst.BaseExpression, site: Site) -> int:
    """Score how much an operand looks like the limit, rather than like the limited value."""
    if is_literal(node):
        return 4
    if callee(node, site) in _EXTREMES:
        return 0
    if isinstance(node, cst.UnaryOperation):
        return _limit_score(node.expression, site)
    if isinstance(node, cst.BinaryOperation):
        return min(_limit_score(node.left, site), _limit_score(node.right, site))
    if last_name(node).isupper() and len(last_name(node)) > 1:
        return 3
    return 2 if callee(node, site) == "builtins.len" or _BOUND_WORDS & set(words(node)) else 1


def _are_alike(sides: list[cst.BaseExpression], site: Site) -> bool:
    """Return True for two operands of one kind, such as two lengths or two entries.

    To take the lower of those is a choice between them, and no limit.
    """
    match sides:
        case [cst.Call(left), cst.Call(right)] if callee(sides[0], site) not in _EXTREMES:
            return same(left, right, site)
        case [cst.Subscript(left), cst.Subscript(right)]:
            return same(left, right, site) and not any(map(last_name, sides))
    return False


def _limited(
    sides: list[cst.BaseExpression], target: cst.CSTNode | None, site: Site
) -> list[cst.BaseExpression]:
    """Return the operand that is held in range, or both if nothing tells them apart."""
    lowest = min(_limit_score(side, site) for side in sides)
    found = [side for side in sides if _limit_score(side, site) == lowest and not is_literal(side)]
    steps: list[cst.BaseExpression] = [
        side
        for side in found
        if isinstance(side, cst.BinaryOperation) and same(side.left, target, site)
    ]
    return steps or found


def _unclamped(call: cst.Call, site: Site) -> Iterator[cst.BaseExpression]:
    """Yield the value that a call such as `min`, `max` or `clip` holds in range."""
    operands = positional(call)
    if callee(call, site) in _EXTREMES:
        if len(operands) == len(call.args) == 2 and not _are_alike(operands, site):
            yield from _limited(operands, target_of(site.parent(call)), site)
    elif words(call)[:1] == words(call)[-1:] and _CLAMP_WORDS & set(words(call)):
        owner = receiver(call)
        limits = [arg for arg in call.args if last_name(arg.keyword) in _LIMIT_KEYWORDS]
        is_function = owner is None or is_name(owner, "self", "cls") or len(operands) == 3
        if is_function or callee(call, site).startswith(("numpy.", "torch.", "jax.")):
            is_in_place = argument(call, "out") is not None
            if operands and not is_in_place and (len(call.args) > 1 or "clip" not in words(call)):
                yield operands[0]
        elif owner is not None and (limits or len(operands) == 2):
            yield owner


def _is_clamp(test: cst.CSTNode, value: cst.CSTNode | None, limit: cst.CSTNode, site: Site) -> bool:
    """Return True if `test` compares `value` with `limit` by order."""
    match test:
        case cst.Comparison(left, [cst.ComparisonTarget(ordering, right)]):
            return isinstance(ordering, _ORDERINGS) and any(
                same(one, value, site) and same(other, limit, site)
                for one, other in ((left, right), (right, left))
            )
    return False


def _is_at(new: cst.CSTNode | None, limit: cst.BaseExpression, site: Site) -> bool:
    """Return True for the limit itself, or the limit plus or minus a number."""
    match new, limit:
        case cst.Integer() | cst.Float(), cst.Integer() | cst.Float():
            return getattr(new, "evaluated_value", None) == limit.evaluated_value
        case cst.BinaryOperation(left, cst.Add() | cst.Subtract(), cst.Integer()), _:
            return same(left, limit, site) or same(new, limit, site)
    return same(new, limit, site)


def _otherwise(node: cst.If, site: Site) -> list[cst.CSTNode]:
    """Return the statement that runs if neither this `if` nor one after it is taken, if any."""
    while isinstance(node.orelse, cst.If):
        node = node.orelse
    if node.orelse is not None:
        return statements(node.orelse.body)
    while isinstance(parent := site.parent(node), cst.If):
        node = parent
    steps = statements(parent)
    return [step for step in steps[steps.index(node) + 1 :] if not isinstance(step, cst.If)][:1]


def _logs(step: cst.CSTNode) -> bool:
    return isinstance(step, cst.Expr) and last_name(step.value) in _LOGGING


def _holds_at(
    node: cst.If, value: cst.BaseExpression, limit: cst.BaseExpression, site: Site
) -> bool:
    """Return True if an `if` puts the limit in place of the value, and besides only logs."""
    is_limit = _limit_score(limit, site) > _limit_score(value, site)
    match [step for step in statements(node.body) if not _logs(step)]:
        case [cst.Return(new)] if is_limit and _is_at(new, limit, site):
            match _otherwise(node, site):
                case [cst.Return(usual)]:
                    return same(usual, value, site)
        case [cst.Assign([cst.AssignTarget(target)], new)]:
            if site.code(value) == f"len({(items := site.code(target))})":
                end = site.code(limit)
                return site.code(new) in (f"{items}[:{end}]", f"{items}[-{end}:]")
            if same(target, value, site):  # A running maximum has this form too, but no offset.
                return _is_at(new, limit, site) and (is_limit or not same(new, limit, site))
            match _otherwise(node, site):
                case [cst.Assign([cst.AssignTarget(other)], usual)] if is_limit:
                    is_passed_on = same(other, target, site) and same(usual, value, site)
                    return is_passed_on and _is_at(new, limit, site)
    return False


def _clamps(node: cst.If, test: cst.BaseExpression, site: Site) -> bool:
    """Return True if `test`, or one side of its `and`, makes an `if` hold a value in range."""
    match test, statements(node.body):
        case cst.BooleanOperation(left, cst.And(), right), _:
            return _clamps(node, left, site) or _clamps(node, right, site)
        case _, [cst.Assign(value=new) as step] if test is node.test and _is_clamp(
            test, target_of(step), new, site
        ):
            return True
        case cst.Comparison(left, [cst.ComparisonTarget(ordering, right)]), _:
            return isinstance(ordering, _ORDERINGS) and (
                _holds_at(node, left, right, site) or _holds_at(node, right, left, site)
            )
    return False


@operator(
    "drop-clamp",
    matches=(cst.Call, cst.If, cst.IfExp),
    axes=(),
    examples={
        "min(window + 1, MAX_WINDOW)": "window + 1",
        "2 * max(0, a - b)": "2 * (a - b)",
        "max(lo, min(x, hi))": ["min(x, hi)", "max(lo, x)"],
        "numpy.clip(x, 0, 1)": "x",
        "frame.clip(lower=0)": "frame",
        "clamp(x, lo, hi)": "x",
        "if x > hi: x = hi": "pass",
        "if x < lo: x = lo\nelif x > hi: x = hi": [
            "if False: x = lo\nelif x > hi: x = hi",
            "if x < lo: x = lo\nelif False: x = hi",
        ],
        "if cap and x > cap: log(x); x = cap": "pass",
        "if at >= size: at = size - 1": "pass",
        "if len(rows) > n: rows = rows[:n]": "pass",
        "def f(x):\n    if x > MAX: return MAX\n    return x": "def f(x):\n    pass\n    return x",
        "if x < 0: y = 0.0\nelse: y = x": "if False: y = 0.0\nelse: y = x",
        "hi if x > hi else x": "x",
        "collections.deque(maxlen=8)": "collections.deque(maxlen=None)",
        "max(scores)": [],
        "if len(data) > n: unread(data[n:]); data = data[:n]": [],
        "if ok and score > best: best = score": [],
        "def f(n):\n    if n < 0: return 0\n    return g(n)": [],
        "min(len(a), len(b))": [],
        "def f(min): return min(x, 1)": [],
    },
)
def drop_clamp(node: cst.Call | cst.If | cst.IfExp, site: Site) -> Iterator[cst.CSTNode]:
    """A limit is removed, so a value can leave its range."""
    if isinstance(node, cst.Call):
        yield from _unclamped(node, site)
        if (
            callee(node, site) == "collections.deque"
            and (limit := argument(node, "maxlen", 1))
            and (not is_literal(limit.value) or site.code(limit.value) not in ("0", "1"))
        ):
            yield with_value(node, limit, "None")
    elif isinstance(node, cst.IfExp):
        if _is_clamp(node.test, node.body, node.orelse, site):
            yield from _limited([node.body, node.orelse], None, site)
    elif _clamps(node, node.test, site):
        is_chained = node.orelse is not None or isinstance(site.parent(node), cst.If)
        yield node.with_changes(test=cst.Name("False")) if is_chained else cst.Pass()
