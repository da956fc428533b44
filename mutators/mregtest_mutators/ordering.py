"""The operators that undo a sort, an ordered collection or a tie-break."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.apis import ORDER_AXES
from mregtest_mutators.flow import has_hashable_items, kind_of, order_matters
from mregtest_mutators.syntax import (
    argument,
    as_argument,
    callee,
    calling,
    enclosing,
    inside,
    is_name,
    last_name,
    last_word,
    operand,
    parsed,
    passed_to,
    positional,
    receiver,
    same,
    statements,
    text_of,
    with_value,
    without,
    words,
)

_SORTING_HELPERS = {"ordered", "natsorted", "humansorted", "os_sorted", "sorted_nicely"}
_FRAME_SORTS = {"sort_values", "sort_index"}
_ORDERED_SETS = {"OrderedSet", "FrozenOrderedSet", "IndexedSet", "SortedSet", "oset"}
_DEDUPLICATORS = {
    *("unique", "uniq", "uniquify", "unique_everseen", "unique_list", "dedup", "dedupe"),
    *("deduplicate", "remove_duplicates", "ordered_unique", "stable_unique", "dedup_list"),
}
# In values with these names, order and repeats are the content, so nobody would use a set.
_SEQUENCE_WORDS = {"lines", "content", "text", "parts", "args", "argv", "tokens", "stack", "path"}
_CHOOSING = {"choice", "random_element"}
_TAKING_ITEMS = {"fromkeys", "list", "tuple", "join", *_CHOOSING}
_OUTPUTS = {"append", "extend", "write", "writeline", "print", "emit", "send", "put"}
_RANKERS = {"sorted", "sort", "min", "max", "nsmallest", "nlargest", "merge", "natsorted"}


@operator(
    "drop-sort",
    matches=(cst.Call, cst.Expr, cst.Attribute),
    axes=ORDER_AXES,
    examples={
        "sorted(names, key=len)": "list(names)",
        "sorted((n for n in names), reverse=True)": "list((n for n in names))",
        "dirs.sort()": "pass",
        "json.dumps(x, sort_keys=True)": "json.dumps(x, sort_keys=False)",
        "json.dumps(x, default=sorted)": "json.dumps(x, default=list)",
        "orjson.dumps(x, option=orjson.OPT_SORT_KEYS)": "orjson.dumps(x, option=0)",
        "y = frame.sort_values('id')": "y = frame.copy()",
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
def drop_sort(node: cst.Call | cst.Expr | cst.Attribute, site: Site) -> Iterator[cst.CSTNode | str]:
    """A sort is removed, so items keep whatever order they came in."""
    if isinstance(node, cst.Attribute):
        if node.attr.value == "OPT_SORT_KEYS":
            yield "0"
        return
    if isinstance(node, cst.Expr):
        if isinstance(call := node.value, cst.Call) and receiver(call) is not None:
            is_in_place = last_name(call) in _FRAME_SORTS and argument(call, "inplace")
            if is_in_place or (last_name(call) == "sort" and not positional(call)):
                yield cst.Pass()
        return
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
    elif function == "numpy.sort" and operands:
        yield calling(without(node, *node.args[1:]), site.use("numpy.array"))
    elif function.startswith("bisect.insort") and len(operands) == 2:
        if kind_of(operands[0], site) in ("list", ""):
            yield f"{operand(operands[0], site)}.append({site.code(operands[1])})"
    elif name in _FRAME_SORTS and (frame := receiver(node)) and not argument(node, "inplace"):
        yield f"{site.code(frame)}.copy()"


def _through_set(items: cst.BaseExpression, site: Site) -> cst.Call:
    """Return the call `set(items)`."""
    return cst.Call(parsed(site.use("builtins.set")), [as_argument(items)])


def _tests_membership(test: cst.CSTNode, item: cst.CSTNode, site: Site) -> bool:
    """Return True if `test` asks whether `item` is in a collection."""
    return any(
        same(found.left, item, site)
        and isinstance(found.comparisons[0].operator, cst.In | cst.NotIn)
        and kind_of(found.comparisons[0].comparator, site) != "str"
        for found in inside(test, cst.Comparison, site)
    )


def _can_be_a_set(items: cst.CSTNode, site: Site) -> bool:
    """Return True for a plain collection that a programmer might have turned into a set."""
    is_plain = isinstance(items, cst.Name | cst.Attribute | cst.List | cst.Tuple)
    is_sequence = last_word(items) in _SEQUENCE_WORDS or kind_of(items, site) in ("set", "str")
    return (is_plain or last_name(items) == "keys") and not is_sequence


def _is_collection(items: cst.CSTNode, site: Site) -> bool:
    """Return True for a call that may give the left side of a set difference."""
    is_text = last_name(items) in ("split", "splitlines", "lower", "upper", "strip", "readlines")
    is_numbers = callee(items, site) == "builtins.range"
    return type(items) is cst.Call and not (is_text or is_numbers or kind_of(items, site) == "set")


def _is_chosen_type(node: cst.CSTNode, site: Site) -> bool:
    """Return True where a class is chosen or passed on, to be called later."""
    parent = site.parent(node)
    if isinstance(parent, cst.Subscript):
        call = site.parent(parent)
        return parent.value is node and isinstance(call, cst.Call) and call.func is parent
    if isinstance(parent, cst.Arg):
        is_factory = last_word(parent.keyword) == "factory"
        return is_factory or last_name(site.parent(parent)) == "defaultdict"
    return isinstance(parent, cst.IfExp) and parent.test is not node


def _loop_is_ordered(loop: cst.For, site: Site) -> bool:
    """Return True for a loop that removes duplicates in order, or puts out keys in order."""
    if type(loop.target) is not cst.Name or loop.asynchronous:
        return False
    calls = inside(loop.body, cst.Call, site)
    if not inside(loop.body, cst.Yield, site) and _OUTPUTS.isdisjoint(map(last_name, calls)):
        return False
    guards = [step.test for step in statements(loop.body) if isinstance(step, cst.If)]
    return has_hashable_items(loop.iter, site) or (
        any(_tests_membership(test, loop.target, site) for test in guards)
    )


def _call_through_set(call: cst.Call, site: Site) -> Iterator[cst.CSTNode | str]:
    """Yield versions of a call that pass its items through a set."""
    name, function, operands = last_name(call), callee(call, site), positional(call)
    if name in _ORDERED_SETS and len(call.args) == len(operands) <= 1:
        yield calling(call, site.use("builtins.set"))
    is_known = name in _TAKING_ITEMS or name.lstrip("_") in _DEDUPLICATORS
    if not is_known or not operands or kind_of(items := operands[0], site) == "set":
        return
    as_set = _through_set(items, site)
    as_list = cst.Call(parsed(site.use("builtins.list")), [cst.Arg(as_set)])
    if name == "fromkeys" and function.startswith(("builtins.", "collections.")):
        if len(call.args) == 1 or is_name(call.args[1].value, "None"):
            yield with_value(call, call.args[0], as_set)
    elif len(call.args) > 1:
        return
    elif name.lstrip("_") in _DEDUPLICATORS and not function.startswith(("numpy.", "torch.")):
        yield with_value(call, call.args[0], as_list)
    elif name in ("list", "tuple") and last_name(passed_to(call, site)) in _CHOOSING:
        if _can_be_a_set(items, site):
            yield with_value(call, call.args[0], as_set)
    elif _can_be_a_set(items, site) and has_hashable_items(items, site):
        separator = text_of(receiver(call)) if name == "join" else None
        if function in ("builtins.list", "builtins.tuple") or "," in (separator or ""):
            yield with_value(call, call.args[0], as_set)
        elif name in _CHOOSING:
            yield with_value(call, call.args[0], as_list)


def _stands_for_a_set(node: cst.ListComp | cst.GeneratorExp | cst.DictComp, site: Site) -> bool:
    """Return True for a comprehension that does in order what a set operation would do."""
    loop = node.for_in
    if type(loop.target) is not cst.Name or loop.asynchronous:
        return False
    if isinstance(node, cst.DictComp):
        is_only_keys = same(node.key, loop.target, site) and is_name(node.value, "None")
        return is_only_keys and _can_be_a_set(loop.iter, site)
    if same(node.elt, loop.target, site) and any(
        _tests_membership(condition, loop.target, site) for condition in loop.ifs
    ):
        return _can_be_a_set(loop.iter, site) or _is_collection(loop.iter, site)
    return _can_be_a_set(loop.iter, site) and has_hashable_items(loop.iter, site)


@operator(
    "set-order",
    matches=(cst.Call, cst.For, cst.ListComp, cst.GeneratorExp, cst.DictComp, cst.Name),
    axes=("hash-order", "address"),
    examples={
        "list(dict.fromkeys(names))": "list(dict.fromkeys(set(names)))",
        "OrderedSet(names)": "set(names)",
        "defaultdict(OrderedSet)": "defaultdict(set)",
        "list({x: None for x in xs})": "list({x: None for x in set(xs)})",
        "[x for x in a if x not in b]": "[x for x in set(a) if x not in b]",
        "[x for x in f(a) if x not in b]": "[x for x in set(f(a)) if x not in b]",
        "random.choice(tuple(xs))": "random.choice(tuple(set(xs)))",
        "for x in xs:\n    if x not in out: out.append(x)": (
            "for x in set(xs):\n    if x not in out: out.append(x)"
        ),
        "', '.join(table.keys())": "', '.join(set(table.keys()))",
        "unique_everseen(xs)": "unique_everseen(list(set(xs)))",
        "def f(xs, x):\n    seen = dict.fromkeys(xs)\n    return x in seen": [],
        "for k in 'a', 'b': print(k)": "for k in set(('a', 'b')): print(k)",
        "[row for row in rows]": [],
    },
)
def set_order(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode | str]:
    """An ordered collection or de-duplication goes through a set, and takes its order."""
    if type(node) is cst.Name:
        if node.value in _ORDERED_SETS and _is_chosen_type(node, site):
            yield site.use("builtins.set")
    elif isinstance(node, cst.For):
        if _can_be_a_set(node.iter, site) and _loop_is_ordered(node, site):
            yield node.with_changes(iter=_through_set(node.iter, site))
    elif isinstance(node, cst.Call):
        if node.args or last_name(node) in _ORDERED_SETS:
            yield from (new for new in _call_through_set(node, site) if order_matters(node, site))
    elif isinstance(node, cst.ListComp | cst.GeneratorExp | cst.DictComp):
        loop = node.for_in
        if _stands_for_a_set(node, site) and order_matters(node, site):
            yield node.with_changes(for_in=loop.with_changes(iter=_through_set(loop.iter, site)))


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


def _shortened(node: cst.Tuple | cst.List) -> cst.BaseExpression:
    """Return a tuple or list without its last element."""
    *kept, last = node.elements
    comma = cst.Comma() if len(kept) == 1 and isinstance(node, cst.Tuple) else last.comma
    return node.with_changes(elements=[*kept[:-1], kept[-1].with_changes(comma=comma)])


@operator(
    "drop-tiebreak",
    matches=(cst.Tuple, cst.List, cst.Call, cst.Comparison),
    axes=ORDER_AXES,
    examples={
        "sorted(xs, key=lambda x: (len(x), x))": "sorted(xs, key=lambda x: (len(x),))",
        "max(xs, key=operator.itemgetter(1, 0))": "max(xs, key=operator.itemgetter(1))",
        "def rate(x): return x.score, x.name\nxs.sort(key=rate)": (
            "def rate(x): return x.score,\nxs.sort(key=rate)"
        ),
        "frame.sort_values(['day', 'id'])": "frame.sort_values(['day'])",
        "def __lt__(a, b): return (a.t, a.n) < (b.t, b.n)": (
            "def __lt__(a, b): return (a.t,) < (b.t,)"
        ),
        "groupby(xs, key=lambda x: (x.a, x.b))": [],
    },
)
def drop_tiebreak(
    node: cst.Tuple | cst.List | cst.Call | cst.Comparison, site: Site
) -> Iterator[cst.CSTNode]:
    """A sort key loses its last part, so equal items keep whatever order they came in."""
    match node:
        case cst.Call(args=[_, *_, last]) if is_sort_key(node, site):
            if callee(node, site) in ("operator.itemgetter", "operator.attrgetter"):
                yield without(node, last)
        case cst.Tuple([_, _, *_]) | cst.List([_, _, *_]):
            call = passed_to(node, site)
            is_columns = (
                call is not None
                and last_name(call) == "sort_values"
                and site.parent(node) is argument(call, "by", 0)
                and not argument(call, "ascending")
            )
            if is_columns or _is_key_result(node, site):
                yield _shortened(node)
        case cst.Comparison(
            cst.Tuple([_, _, *_]) as left,
            [cst.ComparisonTarget(_, cst.Tuple([_, _, *_]) as right) as target],
        ) if site.function.endswith(("__lt__", "__gt__")):
            shorter = target.with_changes(comparator=_shortened(right))
            yield node.with_changes(left=_shortened(left), comparisons=[shorter])
