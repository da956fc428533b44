"""The operator that passes an ordered collection through a set."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.flow import has_hashable_items, kind_of, order_matters
from mregtest_mutators.ordered_sets import (
    holds_members,
    is_iterated,
    is_ordered_set,
    is_returned_list,
    is_unhashable,
)
from mregtest_mutators.syntax import (
    as_argument,
    callee,
    calling,
    inside,
    is_name,
    last_name,
    last_word,
    parsed,
    passed_to,
    positional,
    receiver,
    same,
    statements,
    text_of,
    with_value,
)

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
# For the examples.
_CELLS = (
    "class Grid:\n    def leave(self, at, x): self.cells[at].remove(x)\n"
    "    def enter(self, at, x): {}"
)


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
    matches=(
        *(cst.Call, cst.For, cst.ListComp, cst.GeneratorExp, cst.DictComp, cst.Name),
        *(cst.Attribute, cst.Expr),
    ),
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
        "seen: dict[str, None] = {}\nbest = max(seen, key=len)": (
            "seen: dict[str, None] = {}\nbest = max(set(seen), key=len)"
        ),
        "def f(x):\n    out = []\n    if x not in out: out.append(x)\n    return out": (
            "def f(x):\n    out = []\n    if x not in out: out.append(x)\n    return list(set(out))"
        ),
        _CELLS.format("self.cells[at].append(x)"): (
            _CELLS.format("self.cells[at][:] = {*self.cells[at], x}")
        ),
        _CELLS.format("self.cells[at].append(x); self.cells[at].pop()"): [],
        "[row for row in rows]": [],
    },
)
def set_order(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode | str]:
    """An ordered collection or de-duplication goes through a set, and takes its order."""
    if type(node) is cst.Name and node.value in _ORDERED_SETS:
        if _is_chosen_type(node, site):
            yield site.use("builtins.set")
    elif type(node) is cst.Name or type(node) is cst.Attribute:
        yield from _ordered_set_as_set(node, site)
    elif type(node) is cst.Expr:
        yield from _added_as_to_a_set(node, site)
    else:
        yield from _iteration_through_set(node, site)


def _added_as_to_a_set(step: cst.Expr, site: Site) -> Iterator[str]:
    """Yield an `append` to a list attribute, changed to leave the items in a set's order.

    The attribute stays a list, since code in other files may need one.
    """
    match step.value:
        case cst.Call(
            cst.Attribute(items, cst.Name("append")),
            [cst.Arg(cst.Name() | cst.Attribute() as item, star="")],
        ) if holds_members(items, site) and last_word(items) not in _SEQUENCE_WORDS:
            is_mutated_where_read = is_ordered_set(items, site) and any(
                is_iterated(use, site) or is_returned_list(use, site) for use in site.reads(items)
            )
            if not is_mutated_where_read and not is_unhashable(item, site):
                yield f"{site.code(items)}[:] = {{*{site.code(items)}, {site.code(item)}}}"


def _iteration_through_set(node: cst.CSTNode | None, site: Site) -> Iterator[cst.CSTNode | str]:
    """Yield versions of a loop, call or comprehension that take its items from a set."""
    if isinstance(node, cst.For):
        if _can_be_a_set(node.iter, site) and _loop_is_ordered(node, site):
            yield node.with_changes(iter=_through_set(node.iter, site))
    elif isinstance(node, cst.Call):
        if node.args or last_name(node) in _ORDERED_SETS:
            yield from (new for new in _call_through_set(node, site) if order_matters(node, site))
    elif isinstance(node, cst.ListComp | cst.GeneratorExp | cst.DictComp):
        loop = node.for_in
        if _stands_for_a_set(node, site) and order_matters(node, site):
            yield node.with_changes(for_in=loop.with_changes(iter=_through_set(loop.iter, site)))


def _ordered_set_as_set(variable: cst.Name | cst.Attribute, site: Site) -> Iterator[str]:
    """Yield `set(variable)` where the order of a dict or list that stands for a set is used."""
    parent = site.parent(variable)
    items: cst.CSTNode = variable
    if type(parent) is cst.Attribute:
        if parent.attr.value != "keys" or type(view := site.parent(parent)) is not cst.Call:
            return
        items, parent = view, site.parent(view)
    if is_iterated(items, site) and is_ordered_set(variable, site) and order_matters(items, site):
        user = parent if type(parent) is cst.For else parent and site.parent(parent)
        if not any(_iteration_through_set(user, site)):  # That would be the same mutant.
            as_set = f"{site.use('builtins.set')}({site.code(variable)})"
            yield as_set if items is variable else f"{site.use('builtins.dict')}.fromkeys({as_set})"
    elif is_returned_list(variable, site) and is_ordered_set(variable, site):
        yield f"{site.use('builtins.list')}({site.use('builtins.set')}({site.code(variable)}))"
