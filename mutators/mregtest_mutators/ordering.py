"""The operators that undo a sort or a tie-break."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators import sql, tables
from mregtest_mutators.apis import ORDER_AXES
from mregtest_mutators.flow import kind_of, order_matters
from mregtest_mutators.syntax import (
    argument,
    callee,
    calling,
    enclosing,
    is_name,
    last_name,
    last_word,
    operand,
    passed_to,
    positional,
    receiver,
    shortened,
    with_value,
    without,
    words,
)

_SORTING_HELPERS = {"ordered", "natsorted", "humansorted", "os_sorted", "sorted_nicely"}
_FRAME_SORTS = {"sort_values", "sort_index"}
_RANKERS = {"sorted", "sort", "min", "max", "nsmallest", "nlargest", "merge", "natsorted"}


@operator(
    "drop-sort",
    matches=(cst.Call, cst.Expr, cst.Attribute, cst.Assign, cst.SimpleString, cst.FormattedString),
    axes=ORDER_AXES,
    examples={
        "sorted(names, key=len)": "list(names)",
        "sorted((n for n in names), reverse=True)": "list((n for n in names))",
        "dirs.sort()": "pass",
        "json.dumps(x, sort_keys=True)": "json.dumps(x, sort_keys=False)",
        "json.dumps(x, default=sorted)": "json.dumps(x, default=list)",
        "orjson.dumps(x, option=orjson.OPT_SORT_KEYS)": "orjson.dumps(x, option=0)",
        "y = frame.sort_values('id')": "y = frame.copy()",
        "y = frame.sort('a', descending=True)": "y = frame",
        "frame.unique('a', maintain_order=True)": "frame.unique('a')",
        "rows = query.order_by(User.id).all()": "rows = query.all()",
        "class Meta: ordering = ['id']": "class Meta: pass",
        "run('SELECT a FROM t ORDER BY f(a, b) LIMIT 3')": "run('SELECT a FROM t LIMIT 3')",
        "say('in order by name')": [],
        "first = min(set(names))": "first = next(iter(set(names)))",
        "y = numpy.sort(x)": "y = numpy.array(x)",
        "bisect.insort(queue, job)": "queue.append(job)",
        "from builtins import sorted as s\ns(x)": "from builtins import sorted as s\nlist(x)",
        "len(sorted(x))": [],
        "x in sorted(xs)": [],
        "{f(x) for x in sorted(xs)}": [],
        "def f(sorted): return sorted(x)": [],
        "if TYPE_CHECKING: y = sorted(x)": [],
    },
)
def drop_sort(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode | str]:
    """A sort is removed, so items keep whatever order they came in."""
    match node:
        case cst.Attribute(attr=cst.Name("OPT_SORT_KEYS")):
            yield "0"
        case cst.Expr(cst.Call(cst.Attribute()) as call):
            is_in_place = last_name(call) in _FRAME_SORTS and argument(call, "inplace")
            if is_in_place or (last_name(call) == "sort" and not positional(call)):
                yield cst.Pass()
        case cst.Assign() if tables.is_model_ordering(node, site):
            yield cst.Pass()
        case cst.SimpleString() | cst.FormattedString():
            yield from sql.without_order(node, site, last_key_only=False)
        case cst.Call():
            yield from _unsorted_call(node, site)
            yield from tables.unsorted(node, site)


def _unsorted_call(node: cst.Call, site: Site) -> Iterator[cst.CSTNode | str]:
    """Yield versions of a call that do not sort."""
    name, function, operands = last_name(node), callee(node, site), positional(node)
    for arg in node.args:
        if last_name(arg.keyword) in ("sort_keys", "sort", "sort_dicts", "sort_index") and is_name(
            arg.value, "True"
        ):
            yield with_value(node, arg, "False")
        elif is_name(arg.value, "sorted") and site.resolve(arg.value) == "builtins.sorted":
            is_applied = function == "builtins.map"
            if is_applied or last_name(arg.keyword) in ("default", "converter"):
                yield with_value(node, arg, site.use("builtins.list"))
    is_helper = name in _SORTING_HELPERS and (function or receiver(node) is None)
    if (function == "builtins.sorted" or is_helper) and operands:
        is_in_order = callee(operands[0], site) == "builtins.range" and len(node.args) == 1
        if not is_in_order and order_matters(node, site):
            yield calling(without(node, *node.args[1:]), site.use("builtins.list"))
    elif function in ("builtins.min", "builtins.max") and len(node.args) == len(operands) == 1:
        if kind_of(operands[0], site) == "set":
            any_item = f"{site.use('builtins.iter')}({site.code(operands[0])})"
            yield f"{site.use('builtins.next')}({any_item})"
    elif function == "numpy.sort" and operands:
        yield calling(without(node, *node.args[1:]), site.use("numpy.array"))
    elif function.startswith("bisect.insort") and len(operands) == 2:
        if kind_of(operands[0], site) in ("list", ""):
            yield f"{operand(operands[0], site)}.append({site.code(operands[1])})"
    elif name in _FRAME_SORTS and (frame := receiver(node)) and not argument(node, "inplace"):
        yield f"{site.code(frame)}.copy()"


def is_sort_key(node: cst.CSTNode, site: Site) -> bool:
    """Return True if the node is the `key=` argument of a call such as `sorted` or `min`."""
    parent = site.parent(node)
    is_key = type(parent) is cst.Arg and last_name(parent.keyword) == "key"
    return is_key and last_name(passed_to(node, site)) in _RANKERS


def _is_key_result(node: cst.CSTNode, site: Site) -> bool:
    """Return True if the node is what a sort key function returns."""
    parent = site.parent(node)
    if type(parent) is cst.Lambda:
        return is_sort_key(parent, site)
    function = enclosing(node, cst.FunctionDef, site) if type(parent) is cst.Return else None
    if function is None:
        return False
    named = words(function.name)
    is_named_so = last_word(function.name) == "sortkey" or (
        "key" in named and not {"sort", "sorting", "order"}.isdisjoint(named)
    )
    return is_named_so or any(is_sort_key(use, site) for use in site.reads(function.name))


@operator(
    "drop-tiebreak",
    matches=(cst.Tuple, cst.List, cst.Call, cst.Comparison, cst.SimpleString, cst.FormattedString),
    axes=ORDER_AXES,
    examples={
        "sorted(xs, key=lambda x: (len(x), x))": "sorted(xs, key=lambda x: (len(x),))",
        "max(xs, key=operator.itemgetter(1, 0))": "max(xs, key=operator.itemgetter(1))",
        "def rate(x): return x.score, x.name\nxs.sort(key=rate)": (
            "def rate(x): return x.score,\nxs.sort(key=rate)"
        ),
        "frame.sort_values(['day', 'id'])": "frame.sort_values(['day'])",
        "frame.sort_values(['a', 'b'], ascending=[True, False])": (
            "frame.sort_values(['a'], ascending=[True])"
        ),
        "y = frame.sort('a', 'b')": "y = frame.sort('a')",
        "numpy.lexsort((ids, days))": "numpy.lexsort((days,))",
        "numpy.argsort(losses, kind='stable')": "numpy.argsort(losses)",
        "rows = query.order_by('-day', 'id')": "rows = query.order_by('-day')",
        "f'select rank() over (order by a, id) from {t}'": (
            "f'select rank() over (order by a) from {t}'"
        ),
        "def __lt__(a, b): return (a.t, a.n) < (b.t, b.n)": (
            "def __lt__(a, b): return (a.t,) < (b.t,)"
        ),
        "groupby(xs, key=lambda x: (x.a, x.b))": [],
    },
)
def drop_tiebreak(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode | str]:
    """A sort loses its last key or its stability, so the order of equal items is left open."""
    match node:
        case cst.SimpleString() | cst.FormattedString():
            yield from sql.without_order(node, site, last_key_only=True)
        case cst.Call(args=[_, *_, last]) if is_sort_key(node, site):
            if callee(node, site) in ("operator.itemgetter", "operator.attrgetter"):
                yield without(node, last)
        case cst.Call():
            yield from tables.unstable(node)
            yield from tables.without_last_key(node, site)
        case cst.Tuple([_, _, *_]) | cst.List([_, _, *_]):
            call = passed_to(node, site)
            is_columns = (
                call is not None
                and last_name(call) == "sort_values"
                and site.parent(node) is argument(call, "by", 0)
                and not argument(call, "ascending")
            )
            is_ordering = tables.is_model_ordering(site.parent(node), site)
            if is_columns or is_ordering or _is_key_result(node, site):
                yield shortened(node)
        case cst.Comparison(
            cst.Tuple([_, _, *_]) as left,
            [cst.ComparisonTarget(_, cst.Tuple([_, _, *_]) as right) as target],
        ) if site.function.endswith(("__lt__", "__gt__")):
            shorter = target.with_changes(comparator=shortened(right))
            yield node.with_changes(left=shortened(left), comparisons=[shorter])
