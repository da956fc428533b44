"""The rules of `mregtest scan`, which find in the source what the operators would inject."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import libcst as cst

from mregtest import Site
from mregtest_mutators import apis, library_hazards
from mregtest_mutators.clocks import reads_clock
from mregtest_mutators.entropy import ENTROPY_SOURCES
from mregtest_mutators.flow import (
    annotation,
    function_in_file,
    is_changed,
    is_local,
    kind_of,
    order_matters,
)
from mregtest_mutators.ordering import is_sort_key
from mregtest_mutators.parameters import default_sources, receiving_parameter
from mregtest_mutators.pinned_times import REAL_TIME
from mregtest_mutators.state import is_fresh
from mregtest_mutators.syntax import (
    ancestors,
    argument,
    callee,
    enclosing,
    inside,
    is_name,
    last_name,
    last_word,
    method_called_on,
    passed_to,
    receiver,
    target_of,
    text_of,
    values,
)

_ORDER_TAKERS = {
    *(f"builtins.{name}" for name in ("list", "tuple", "enumerate", "zip", "iter", "map")),
    *("builtins.filter", "builtins.str", "builtins.repr", "builtins.print", "collections.deque"),
    *("builtins.dict.fromkeys", "itertools.chain", "numpy.array"),
}
_JOINING = ("join", "extend", "writelines", "format")
_SET_LIKE_METHODS = {"add", "discard", "remove", "get", "setdefault", "pop"}


@dataclass(frozen=True)
class Rule:
    """One kind of hazard. `finds` is asked about each node of the classes in `kinds`."""

    name: str
    operator: str  # The operator that injects this hazard. A pragma may name either.
    message: str
    kinds: tuple[type[cst.CSTNode], ...]
    finds: Callable[[Any, Site], bool]


def _is_set(node: cst.CSTNode, site: Site) -> bool:
    """Return True if a value is known to be a set that may have several members."""
    if isinstance(node, cst.Set) and len(node.elements) == 1:
        return isinstance(node.elements[0], cst.StarredElement)
    if isinstance(node, cst.Call) and (function := function_in_file(node.func, site)):
        declared = site.code(function.returns.annotation) if function.returns else ""
        return declared.lower().partition("[")[0] in ("set", "frozenset")
    return kind_of(node, site) == "set"


def _shows_set_order(node: cst.BaseExpression, site: Site) -> bool:
    """Return True if the node is a set whose order can affect a result."""
    parent, call = site.parent(node), passed_to(node, site)
    if call is not None:
        is_joined = last_name(call) in _JOINING and receiver(call)
        # Lengths tie, and ties go by the order of the set.
        has_ties = any(
            is_name(arg.value, "len") and is_sort_key(arg.value, site) for arg in call.args
        )
        is_taken = bool(is_joined) or has_ties or callee(call, site) in _ORDER_TAKERS
    elif isinstance(parent, cst.Assign):
        is_taken = isinstance(target := target_of(parent), cst.Tuple) and len(target.elements) > 1
    elif isinstance(parent, cst.AugAssign):
        is_taken = isinstance(parent.operator, cst.AddAssign)
    elif isinstance(parent, cst.BinaryOperation):
        is_taken = isinstance(parent.operator, cst.Modulo) and parent.right is node
    elif isinstance(parent, cst.For | cst.CompFor):
        is_taken = parent.iter is node
    elif isinstance(parent, cst.StarredElement):
        whole = site.parent(parent) or parent
        is_taken = not isinstance(whole, cst.Set) and order_matters(whole, site)
    else:
        is_taken = isinstance(parent, cst.FormattedStringExpression | cst.From)
        is_taken = is_taken or method_called_on(node, site) == "pop"
    return is_taken and _is_set(node, site) and order_matters(node, site)


def _is_sorted_in_place(variable: cst.CSTNode, site: Site) -> bool:
    return any(method_called_on(use, site) == "sort" for use in site.reads(variable))


def _walk_is_sorted(call: cst.Call, site: Site) -> bool:
    """Return True if the order of a folder walk cannot affect a result.

    Either the whole walk is sorted, or the folders are sorted in place and the files before they
    are used.
    """
    is_whole_sorted = not order_matters(call, site)
    match site.parent(call):
        case cst.For(cst.Tuple([_, folders, files, *_]), body=body):
            is_replaced = any(
                isinstance(target := target_of(step), cst.Subscript)
                and site.code(target.value) == site.code(folders.value)
                and callee(step.value, site) == "builtins.sorted"
                for step in inside(body, cst.Assign, site)
            )
            are_files_safe = _is_sorted_in_place(files.value, site) or not any(
                order_matters(use, site) for use in site.reads(files.value)
            )
            is_descent_sorted = is_replaced or _is_sorted_in_place(folders.value, site)
            return is_whole_sorted or (is_descent_sorted and are_files_safe)
    return is_whole_sorted


def _is_path_walk(call: cst.Call, site: Site) -> bool:
    """Return True for `walk` on what seems to be a `Path`. Other classes have that method too."""
    if last_name(call) != "walk" or (owner := receiver(call)) is None:
        return False
    makers = [callee(value, site) for value in [owner, *values(owner, site)]]
    return "pathlib.Path" in makers or "Path" in annotation(owner, site)


def _is_unsorted_listing(call: cst.Call, site: Site) -> bool:
    """Return True if a call lists a folder, and the order can affect a result."""
    function = callee(call, site)
    if function in apis.WALKS or _is_path_walk(call, site):
        return not _walk_is_sorted(call, site)
    is_method = last_name(call) in apis.LISTING_METHODS and receiver(call) is not None
    if function not in apis.LISTING_FUNCTIONS and not is_method:
        return False
    match site.parent(call):
        case cst.WithItem(asname=cst.AsName(name)):
            return any(order_matters(use, site) for use in site.reads(name))
        case parent if (target := target_of(parent)) and _is_sorted_in_place(target, site):
            return False
    return order_matters(call, site)


def _is_wall_clock(call: cst.Call, site: Site) -> bool:
    """Return True if a call reads the time of day. Timers, which measure spans, do not count."""
    function = callee(call, site)
    if (factory := argument(call, "default_factory")) is not None:
        return site.resolve(factory.value) in apis.CLOCK_READS
    if function in apis.TIMERS or not reads_clock(call, site):
        return False
    if function == "gzip.GzipFile":
        modes = [text_of(arg.value) for arg in call.args]
        return any(mode in ("w", "wb", "a", "ab", "x", "xb") for mode in modes)
    # Falling back on the clock is how SOURCE_DATE_EPOCH is meant to be used.
    enclosing_statements = [
        ancestor for ancestor in ancestors(call, site) if isinstance(ancestor, cst.BaseStatement)
    ]
    scope = next(
        (ancestor for ancestor in enclosing_statements if isinstance(ancestor, cst.FunctionDef)),
        enclosing_statements[-1],
    )
    return "SOURCE_DATE_EPOCH" not in map(text_of, inside(scope, cst.SimpleString, site))


def _is_unseeded(call: cst.Call, site: Site) -> bool:
    """Return True if a call creates or seeds a generator without giving it a seed."""
    function = callee(call, site)
    if function in apis.GENERATORS or function in ("random.seed", "numpy.random.seed"):
        target = target_of(site.parent(call))
        uses = site.reads(target) if target else ()
        is_seeded_later = any(method_called_on(use, site) in ("seed", "setstate") for use in uses)
        return not is_seeded_later and all(is_name(arg.value, "None") for arg in call.args)
    return function == "random.SystemRandom"


def _is_fresh_id(call: cst.Call, site: Site) -> bool:
    """Return True if a call makes a random UUID, or names such a function as a default factory."""
    factory = argument(call, "default_factory")
    return site.resolve(factory.value if factory else call.func) in apis.FRESH_IDS


def _can_reach_output(node: cst.CSTNode, site: Site, depth: int = 3) -> bool:
    """Return False for a value that only serves as a key, or is compared for equality."""
    parent, call = site.parent(node), passed_to(node, site)
    if call is not None:
        is_key = last_name(call) in _SET_LIKE_METHODS and call.args[0].value is node
        return not is_key
    match parent:
        case cst.Index() | cst.Set() | cst.SetComp() | cst.Expr():
            return False
        case cst.DictElement(key) | cst.DictComp(key):
            return key is not node
        case cst.Comparison(comparisons=[test, *_]) | (cst.ComparisonTarget() as test):
            return "Than" in type(test.operator).__name__
        case cst.Element():
            return _can_reach_output(site.parent(parent) or parent, site, depth)
    if depth and (target := target_of(parent)) and is_local(target, site):
        return any(_can_reach_output(use, site, depth - 1) for use in site.reads(target))
    return True


def _leaks(builtin: str) -> Callable[[cst.Name, Site], bool]:
    """Return a test for uses of the builtin `id` or `hash` whose result can reach the output."""

    def finds(name: cst.Name, site: Site) -> bool:
        if name.value != builtin or site.resolve(name) != f"builtins.{builtin}":
            return False
        if not isinstance(call := site.parent(name), cst.Call):
            return is_sort_key(name, site)
        is_number = any(kind_of(arg.value, site) in ("int", "float") for arg in call.args)
        is_kept_for_later = last_word(target_of(site.parent(call))) == "hash"
        is_protocol = site.function.endswith("__hash__") or (
            is_kept_for_later and site.function.endswith(("__init__", "__setstate__"))
        )
        return not is_protocol and not is_number and _can_reach_output(call, site)

    return finds


def _is_not_passed_on(call: cst.Call, site: Site) -> bool:
    """Return True if a call leaves out a clock or generator that its own function was given."""
    caller = enclosing(call, cst.FunctionDef, site)
    if caller is None or any(arg.star for arg in call.args):
        return False
    at_hand = {one.name.value for one in inside(caller.params, cst.Param, site)}
    function = site.definition(call.func)
    given = [receiving_parameter(call, arg, site) for arg in call.args]
    return any(
        not default_sources(parameter).isdisjoint(REAL_TIME | ENTROPY_SOURCES)
        for parameter in (function and function.parameters) or ()
        if parameter.name in at_hand - {one.name for one in given if one}
    )


def _is_shared_by_instances(step: cst.Assign | cst.AnnAssign, site: Site) -> bool:
    """Return True for a container in a class body that the methods change through `self`."""
    owner, name = enclosing(step, cst.ClassDef, site), last_name(target_of(step))
    if owner is None or enclosing(step, cst.FunctionDef, site) or not is_fresh(step.value, site):
        return False
    if owner.decorators or owner.bases:  # Each instance of a record class may get a copy.
        return False
    uses = [one for one in inside(owner, cst.Attribute, site) if site.code(one) == f"self.{name}"]
    return bool(uses) and len(site.bindings(uses[0])) == 1 and is_changed(uses[0], site)


RULES = (
    Rule(
        "set-order",
        "drop-sort",
        "the order of a set differs between processes. Sort it, or use dict.fromkeys.",
        (cst.Name, cst.Attribute, cst.Call, cst.Set, cst.SetComp, cst.BinaryOperation),
        _shows_set_order,
    ),
    Rule(
        "unsorted-listing",
        "drop-sort",
        "the order of a listing depends on the file system. Sort it.",
        (cst.Call,),
        _is_unsorted_listing,
    ),
    Rule(
        "wall-clock",
        "drop-time-arg",
        "this reads the real clock. Pass in a clock or a time.",
        (cst.Call,),
        _is_wall_clock,
    ),
    Rule(
        "global-rng",
        "global-rng",
        "this draws from the global generator. Pass in a seeded one.",
        (cst.Call,),
        lambda call, site: callee(call, site) in apis.GLOBAL_DRAWS,
    ),
    Rule(
        "unseeded-rng",
        "drop-seed",
        "this generator starts from fresh entropy. Give it a seed.",
        (cst.Call,),
        _is_unseeded,
    ),
    Rule(
        "fresh-entropy",
        "fresh-entropy",
        "this identifier is new in every run. Derive it from the input or the seed.",
        (cst.Call,),
        _is_fresh_id,
    ),
    Rule(
        "builtin-hash",
        "builtin-hash",
        "hash() differs between processes and may reach the output. Use hashlib or zlib.crc32.",
        (cst.Name,),
        _leaks("hash"),
    ),
    Rule(
        "leak-address",
        "leak-address",
        "id() differs between runs and may reach the output. Use a counter or a name.",
        (cst.Name,),
        _leaks("id"),
    ),
    Rule(
        "not-passed-on",
        "drop-time-arg",
        "the callee falls back on the real clock or on entropy. Pass on the one that you have.",
        (cst.Call,),
        _is_not_passed_on,
    ),
    Rule(
        "shared-state",
        "share-state",
        "all instances share this container. Make it in __init__.",
        (cst.Assign, cst.AnnAssign),
        _is_shared_by_instances,
    ),
    Rule(
        "unstable-sort",
        "drop-tiebreak",
        "the order of equal items depends on the processor. Pass kind='stable'.",
        (cst.Call,),
        library_hazards.is_unstable_sort,
    ),
    Rule(
        "unordered-rows",
        "drop-sort",
        "these rows come in no fixed order. Add ORDER BY, a sort or maintain_order=True.",
        (cst.Call,),
        library_hazards.leaves_rows_unordered,
    ),
    Rule(
        "completion-order",
        "completion-order",
        "results are listed as they finish. Gather them in the order of their jobs.",
        (cst.For, cst.CompFor),
        library_hazards.takes_completion_order,
    ),
    Rule(
        "unawaited-task",
        "drop-await",
        "nothing waits for this task. Await it, or start it in a TaskGroup.",
        (cst.Expr,),
        library_hazards.is_left_running,
    ),
    Rule(
        "model-sampling",
        "drop-seed",
        "the model samples its answer. Pass temperature=0.",
        (cst.Call,),
        library_hazards.lets_a_model_sample,
    ),
    Rule(
        "machine-default",
        "machine-default",
        "this takes a width, mode, owner or thread count from the machine. Give it a fixed one.",
        (cst.Call,),
        library_hazards.takes_machine_default,
    ),
)
