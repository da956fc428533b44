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
        "hi if x > hi else x": "x",
        "collections.deque(maxlen=8)": "collections.deque(maxlen=None)",
        "max(scores)": [],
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
    else:
        match statements(node.body):
            case [cst.Assign(value=value) as step] if _is_clamp(
                node.test, target_of(step), value, site
            ):
                is_chained = node.orelse is not None or isinstance(site.parent(node), cst.If)
                yield node.with_changes(test=cst.Name("False")) if is_chained else cst.Pass()
