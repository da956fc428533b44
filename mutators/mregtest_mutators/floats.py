"""The operator that changes the order or precision of a sum of floats."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.apis import ORDER_AXES
from mregtest_mutators.flow import annotation
from mregtest_mutators.syntax import (
    as_argument,
    callee,
    calling,
    last_word,
    positional,
    values,
    with_value,
)

_FLOAT_WORDS = {
    *("float", "weight", "price", "prob", "probability", "probabilitie", "score", "loss"),
    *("losse", "rate", "ratio", "cost", "amount", "latency", "latencie", "sqrt", "log", "exp"),
}


def _has_floats(node: cst.CSTNode, site: Site) -> bool:
    """Return True if the terms of a sum seem to be floats."""
    terms = node.elt if isinstance(node, cst.GeneratorExp | cst.ListComp) else node
    if isinstance(terms, cst.Integer | cst.Comparison) or callee(terms, site) == "builtins.len":
        return False
    sources = [node, *values(node, site)]
    return any(
        isinstance(part, cst.Float | cst.Divide)
        or last_word(part).removesuffix("s") in _FLOAT_WORDS
        or "float" in annotation(part, site)
        for source in sources
        for part in site.walk(source)
    )


@operator(
    "float-order",
    matches=cst.Call,
    axes=ORDER_AXES,
    examples={
        "math.fsum(parts)": "sum(parts, 0.0)",
        "sum(weights)": "sum(list(weights)[::-1])",
        "sum(x / n for x in xs)": "sum(list(x / n for x in xs)[::-1])",
        "sum(len(x) for x in weights)": [],
        "sum(counts)": [],
    },
)
def float_order(node: cst.Call, site: Site) -> Iterator[cst.CSTNode]:
    """An exact sum becomes a plain one, or floats are added in another order."""
    function = callee(node, site)
    if function not in ("math.fsum", "builtins.sum") or len(positional(node)) != 1:
        return
    terms = node.args[0]
    if function == "math.fsum":
        plain = node.with_changes(args=[as_argument(terms.value), cst.Arg(cst.Float("0.0"))])
        yield calling(plain, site.use("builtins.sum"))
    elif _has_floats(terms.value, site):
        backward = f"{site.use('builtins.list')}({site.code(terms.value)})[::-1]"
        yield with_value(node, terms, backward)
