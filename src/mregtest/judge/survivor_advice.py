"""Says what a test must do to catch a mutant that ran and changed no trace."""

import ast
import re
from collections.abc import Iterator, Mapping

from mregtest._shortening import first_names
from mregtest.interpreter.rewriter import Function
from mregtest.judge.noise import LOG_LINE, noise_kind
from mregtest.mutants.mutant import LOCK_OPERATORS, Mutant
from mregtest.mutants.source_map import MutantLocation, SourceMap, start_of
from mregtest.worker.protocol.results import CallResult

_AT_ONCE = "have two threads or tasks run it at once"
_SECOND_CALL = "make a second call or object"
# What a test most often lacks: an operator, a pattern for its change, and the step to take. The
# first row that fits is used. A change is written as `original -> replacement`.
_MISSING_INPUTS = (
    ("drop-sort", r"(?i)order[ _]by|^ordering\b", "store several rows in another order"),
    ("drop-sort", r"sort_(keys|dicts)|SORT_KEYS", "give it a dict whose keys are out of order"),
    ("drop-sort", r"listdir|scandir|glob\(|iterdir", "put several files in the folder"),
    ("drop-sort", "", "give it several items that are out of order"),
    ("drop-tiebreak", "", "give it several items that tie on the rest of the sort key"),
    ("set-order", "", "give it several different strings or objects"),
    ("float-order", "", "give it floats whose sum depends on their order, such as 0.1, 0.2, 0.3"),
    ("drop-seed", r"temperature|do_sample", "check the options that are sent to the model"),
    ("drop-seed", "", "run it twice with one seed"),
    ("global-rng", "", "run it twice with one seed"),
    ("fresh-entropy", "", "run it twice with the same input and seed"),
    ("wall-clock", "", "give it a clock or a time that is far from the real one"),
    ("drop-time-arg", "", "give it a clock or a time that is far from the real one"),
    ("ignore-epoch", "", "set `SOURCE_DATE_EPOCH`"),
    ("local-time", "", "set `TZ` to a zone other than UTC"),
    ("leak-address", "", "give it several objects"),
    ("drop-encoding", "", "give it text that is not ASCII"),
    ("absolute-path", "", "give it a file in a subfolder"),
    ("machine-default", r"strftime|calendar", "call `locale.setlocale` for another language"),
    ("machine-default", r"width|columns", "give it text that is longer than a line"),
    ("drop-copy", r"deepcopy", "change a nested part of the original or of the copy afterwards"),
    ("drop-copy", "", "change the original or the copy, check that the other is as it was"),
    ("drop-reset", "", "fill the state before this line runs, use it again afterwards"),
    ("share-state", "", _SECOND_CALL),
    ("drop-rollback", "", "make the work fail halfway"),
    ("drop-lock", "", _AT_ONCE),
    ("narrow-lock", "", _AT_ONCE),
    ("drop-fence", "", "deliver a message of an earlier generation after a later one"),
    ("completion-order", "", "give it several jobs, of which an earlier one finishes last"),
    ("drop-await", "", "make the work that it waits for take time"),
    ("drop-reference", "", "call `gc.collect()` while the task waits"),
    ("drop-clamp", "", "take the value past its limit"),
)
# For the operator of a plugin that names only this axis.
_MISSING_FOR_AXIS: dict[tuple[str, ...], str] = {
    ("hash-order",): "give it several strings that are out of order",
    ("state",): _SECOND_CALL,
    ("schedule",): _AT_ONCE,
}
_WRITES_A_FILE = re.compile(r"\bopen\(.*'[wax][bt+]*'|\.write_(text|bytes)\(|\bchmod\(")


def lacks_threads(
    mutant: Mutant, location: MutantLocation, calls: Mapping[str, CallResult]
) -> bool:
    """Return True if a mutant may add a race, and none of these calls could run into one."""
    if mutant.axes != ("schedule",):
        return False
    # The lock of a plain `with` holds off threads, so a test that only has tasks is no use.
    needs_threads = mutant.operator in LOCK_OPERATORS and type(location.statement) is ast.With
    return not any(_is_concurrent(call, needs_threads) for call in calls.values())


def advice_for_survivor(
    mutant: Mutant, location: MutantLocation, source_map: SourceMap, calls: Mapping[str, CallResult]
) -> str:
    """`calls` are those of the scenarios that ran the mutant's line, by name, the nearest first."""
    if noise_kind(mutant, location, source_map) == LOG_LINE:
        return "it changes only a log line, and logs are not traced; assert on it, or accept this."
    if lacks_threads(mutant, location, calls):
        return "no test shares this object between threads or tasks; add one that does."
    if not calls:
        return "no scenario notices this change; add one whose output depends on this line."
    first = next(iter(calls))
    step = step_to_take(mutant, location, source_map)
    advice = f"{first_names([*calls])} ran this line and noticed nothing; {step}."
    unseen = calls[first].get("unseen")
    if unseen and mutant.axes != ("schedule",):
        advice += f" If that is a {' or '.join(sorted(unseen))}, add a mregtest_encode hook for it."
    return advice


def _is_concurrent(call: CallResult, needs_threads: bool) -> bool:
    if call["python"] or "thread_use" in call or "schedule" in call.get("unvaried", ()):
        return True
    return "schedule" in call["touched"] and (call.get("threads", False) or not needs_threads)


def step_to_take(mutant: Mutant, location: MutantLocation, source_map: SourceMap) -> str:
    """Return the input to add and the value to look at, as far as the operator and line tell."""
    change = f"{mutant.original} -> {mutant.replacement}"
    fitting = (
        step
        for operator, pattern, step in _MISSING_INPUTS
        if operator == mutant.operator and re.search(pattern, change)
    )
    missing = next(fitting, _MISSING_FOR_AXIS.get(mutant.axes or ()))
    value = _affected_value(mutant, location, source_map)
    steps = filter(None, (missing, value and f"look at {value}"))
    return ", and ".join(steps) or "add an assertion that fails with this change"


def _affected_value(mutant: Mutant, location: MutantLocation, source_map: SourceMap) -> str | None:
    """Return what the mutant's statement changes, or else what its function gives or changes."""
    statement, name = location.statement, f"`{mutant.function}`"
    if effect := _effect_of(statement, name):
        return effect
    around = source_map.statements_around(start_of(statement))
    if not (functions := [outer for outer in around if isinstance(outer, Function)]):
        targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
        return f"what depends on `{ast.unparse(targets[0])}`" if targets[0] else None
    function = functions[-1]
    nodes = list(_own_nodes(function))
    if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes):
        return f"what {name} yields"
    returns_none = isinstance(function.returns, ast.Constant) and function.returns.value is None
    if not returns_none and any(isinstance(node, ast.Return) and node.value for node in nodes):
        return f"what {name} returns"
    later = [
        node
        for node in nodes
        if isinstance(node, ast.stmt) and start_of(node) >= start_of(statement)
    ]
    return next(
        filter(None, (_effect_of(step, name) or _receiver_in(step) for step in later)), None
    )


def _own_nodes(parent: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes of a function in source order, without those of the functions inside it."""
    for node in ast.iter_child_nodes(parent):
        if not isinstance(node, Function):
            yield node
            yield from _own_nodes(node)


def _effect_of(statement: ast.stmt, function: str) -> str | None:
    """Return what a statement changes outside its function, or None if the text does not say."""
    if _WRITES_A_FILE.search(ast.unparse(statement).partition("\n")[0]):
        return f"the file that {function} writes"
    match statement:
        case (
            ast.Assign(targets=[ast.Attribute() as kept])
            | ast.Assign(targets=[ast.Subscript(value=ast.Attribute() as kept)])
            | ast.AnnAssign(target=ast.Attribute() as kept)
            | ast.AugAssign(target=ast.Attribute() as kept)
            | ast.Expr(ast.Call(ast.Attribute(value=ast.Attribute(ast.Name("self")) as kept)))
        ):
            return f"what depends on `{ast.unparse(kept)}`"
        case ast.Expr(ast.Call(ast.Name("print"))):
            return f"what {function} prints"
        case ast.If(body=[*_, ast.Raise()]) | ast.Assert():
            return f"whether {function} raises"
        case ast.Raise():
            return f"the error that {function} raises"
    return None


def _receiver_in(statement: ast.stmt) -> str | None:
    """Return the call or the collection to which a statement hands a value, or None."""
    match statement:
        case ast.Assign(targets=[ast.Subscript(kept)]):
            return f"what `{ast.unparse(kept)}` holds"
        case ast.Expr(ast.Await(ast.Call(called))):
            return f"what `{ast.unparse(called)}` has done by then"
        case ast.Expr(ast.Call(ast.Attribute(kept), [], [])):
            return f"what depends on `{ast.unparse(kept)}`"
        case ast.Expr(ast.Call(called, [_, *_])) | ast.Return(ast.Call(called, [_, *_])):
            return f"what `{ast.unparse(called)}` is given"
    return None
