"""The operator that replaces an injected clock or sleep, or a passed-in time."""

import ast
import re
import sys
from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.apis import CLOCK_READS, DEFAULTS_TO_NOW, TIMERS
from mregtest_mutators.flow import annotation, function_in_file, kind_of
from mregtest_mutators.syntax import (
    ancestors,
    argument,
    callee,
    calling,
    inside,
    is_literal,
    is_name,
    last_name,
    last_word,
    operand,
    parameter,
    positional,
    receiver,
    same,
    statements,
    target_of,
    values,
    words,
)
from mregtest_mutators.tasks import uses_asyncio

_CLOCK_WORDS = {"clock", "timer", "timefunc", "clk"}
_TIME_METHODS = {"time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns"}
_NOW_NAMES = {"now", "utcnow", "utc_now", "now_utc", "today", "current_time", "get_time"}
_MOMENTS = {*_NOW_NAMES, "timestamp", "as_of", "current_date", "when", "ts"}
_SCALES = {"ms": 1000, "millis": 1000, "us": 1_000_000, "ns": 1_000_000_000}
_TIME_TYPE = re.compile(r"(?i)\b(float|int)\b|date|time(?!r)|second|instant|moment|epoch")
_DATETIME_USE = re.compile(
    r"\b(timedelta|strftime|isoformat|astimezone|total_seconds|weekday|tzinfo|timetuple)\b"
    r"|\.(year|month|day|days|hour|minute|date\(|timestamp\()"
)


def is_standard(node: cst.CSTNode, site: Site) -> bool:
    """Return True for a name from the standard library, pandas or NumPy."""
    root, dot, _ = (site.resolve(node) or "").partition(".")
    return bool(dot) and (root in sys.stdlib_module_names or root in ("pandas", "numpy"))


def reads_clock(call: cst.Call, site: Site) -> bool:
    """Return True if this library call reads the real clock."""
    function = callee(call, site)
    if function in DEFAULTS_TO_NOW:
        given = argument(call, *DEFAULTS_TO_NOW[function])
        return is_name(given.value, "None") if given else not any(arg.star for arg in call.args)
    return function in CLOCK_READS or function in TIMERS


def reads_real_clock(node: cst.CSTNode, site: Site) -> bool:
    """Return True if any call within the node reads the real clock."""
    return any(reads_clock(call, site) for call in inside(node, cst.Call, site))


def _plain_name(node: cst.CSTNode) -> str:
    """Return a node's name without leading underscores or a trailing unit such as `_ms`."""
    named = words(node)
    return "_".join(named[:-1] if last_word(node) in _SCALES else named)


def _is_injected_read(call: cst.Call, site: Site) -> bool:
    """Return True if a call seems to read an injected clock, as `self.clock.time()` does."""
    name, owner, named = last_name(call).lstrip("_"), receiver(call), words(call)
    if call.args and name != "now":
        return False
    if name in _TIME_METHODS or name in ("seconds", "timestamp", "read"):
        is_clock = owner is not None and (
            not _CLOCK_WORDS.isdisjoint(words(owner))
            or "Clock" in annotation(owner, site)
            or (name in _TIME_METHODS and last_word(owner) in ("loop", "time", "source", "self"))
        )
        is_parameter = name in _TIME_METHODS and parameter(call.func, site) is not None
        return (is_clock or is_parameter) and not is_standard(call.func, site)
    is_about_time = not {"time", "now", "clock"}.isdisjoint(named)
    is_callable = is_about_time and last_word(call) in ("fn", "func", "source", "provider")
    is_clock = name in _CLOCK_WORDS and not isinstance(site.parent(call), cst.WithItem)
    is_read = is_callable or is_clock or _plain_name(call) in _NOW_NAMES
    return is_read and not is_standard(call.func, site)


def _is_injected_sleep(call: cst.Call, site: Site) -> bool:
    """Return True for a call such as `self.sleep(1)`, of a function that came from outside."""
    named = set(words(call)) - {"fn", "func", "function", "async"}
    if named not in ({"sleep"}, {"sleeper"}, {"delayfunc"}) or len(call.args) != 1:
        return False
    is_waited_for = isinstance(site.parent(call), cst.Expr | cst.Await)
    is_imported = callee(call, site).partition(".")[0] not in ("", "self")
    return is_waited_for and len(positional(call)) == 1 and not is_imported


def _time_type(node: cst.BaseExpression, site: Site) -> str:
    """Return "datetime", "date", "int" or "float", by the declared type or else by its uses."""
    subject = node.func if isinstance(node, cst.Call) else node
    declared = annotation(subject, site)
    function = function_in_file(subject, site)
    if function is None and isinstance(node, cst.Call):
        module = [node, *ancestors(node, site)][-1]
        methods = inside(module, cst.FunctionDef, site)
        function = next(
            (method for method in methods if method.name.value == last_name(node)), None
        )
    if function is not None:
        declared = site.code(function.returns.annotation if function.returns else function.body)
    for source in [*values(subject, site), getattr(parameter(subject, site), "default", None)]:
        declared += f" {site.code(source)}" if source else ""
    declared = re.sub(r"datetime\.(?=date\b)", "", declared)
    for found in ("datetime", "date", "float", "int"):
        if re.search(rf"\b{found}\b", declared):
            return found
    if last_word(node) in ("today", "date"):
        return "date"
    variable = target_of(site.parent(node))
    uses = [node, *site.reads(node), *(site.reads(variable) if variable else ())]
    lines = [
        next(
            ancestor
            for ancestor in ancestors(use, site)
            if not isinstance(ancestor, cst.BaseExpression)
        )
        for use in uses
    ]
    shown = " ".join(site.code(getattr(line, "test", line)) for line in lines)
    return "datetime" if "utc" in last_name(node) or _DATETIME_USE.search(shown) else "float"


def _real_clock(node: cst.BaseExpression, site: Site) -> str:
    """Return code that reads the real clock and has the type of `node`."""
    name = last_name(node).lstrip("_")
    if name in _TIME_METHODS:
        return f"{site.use(f'time.{name}')}()"
    if scale := _SCALES.get(last_word(node)):
        return f"{site.use('builtins.int')}({site.use('time.time')}() * {scale})"
    match _time_type(node, site):
        case "date":
            return f"{site.use('datetime:date.today')}()"
        case "datetime":  # The zone is kept, since naive and aware times do not mix.
            return f"{site.use('datetime:datetime.now')}({operand(node, site)}.tzinfo)"
        case "int":
            return f"{site.use('builtins.int')}({site.use('time.time')}())"
    return f"{site.use('time.time')}()"


def _is_value_read(node: cst.CSTNode, site: Site) -> bool:
    """Return True if the node's value is used.

    To call it, to test whether it was given, or to pass it to a fallback does not count.
    """
    parent = site.parent(node)
    if isinstance(parent, cst.Comparison):
        return not isinstance(parent.comparisons[0].operator, cst.Is | cst.IsNot)
    if isinstance(parent, cst.BooleanOperation | cst.IfExp):
        return not reads_real_clock(parent, site) and getattr(parent, "test", None) is not node
    if isinstance(parent, cst.Arg) and last_name(site.parent(parent)) == "isinstance":
        return False
    is_called = isinstance(parent, cst.Call | cst.Decorator)
    return not is_called and not isinstance(parent, cst.If | cst.UnaryOperation | cst.Expr)


def _is_a_function(node: cst.Name | cst.Attribute, site: Site) -> bool:
    """Return True for a clock that is passed on uncalled, as in `default=timezone.now`."""
    if words(node)[0] == "get" or "Callable" in annotation(node, site):
        return True
    if type(node) is not cst.Attribute or not (site.resolve(node) and site.bindings(node.value)):
        return False
    found = site.definition(node) or site.definition(node.value)
    return found is None or isinstance(found.node, ast.FunctionDef)


def _is_passed_in_time(node: cst.Name | cst.Attribute, site: Site) -> bool:
    """Return True for a parameter or attribute, such as `now`, that holds the current time."""
    if _plain_name(node) not in _MOMENTS or not _is_value_read(node, site):
        return False
    if _is_a_function(node, site):
        return False
    if isinstance(node, cst.Name):
        is_callable = any(isinstance(site.parent(use), cst.Call) for use in site.reads(node))
        is_vague = node.value in ("when", "ts") and not _TIME_TYPE.search(annotation(node, site))
        is_given = parameter(node, site) is not None and not values(node, site)
        return is_given and not (is_callable or is_vague or kind_of(node, site) == "str")
    is_method = (found := function_in_file(node, site)) is not None and not found.decorators
    is_setting = last_word(node.value) in ("config", "settings", "options", "args")
    return (
        _plain_name(node) in _NOW_NAMES
        and not (is_method or is_setting)
        and not is_standard(node, site)
    )


def _without_given_time(node: cst.CSTNode, site: Site) -> cst.CSTNode | None:
    """Change code that reads the clock only if no time is given, so that it always does."""
    match node:
        case cst.BooleanOperation(cst.Name() | cst.Attribute(), cst.Or(), right):
            return right if reads_real_clock(right, site) else None
        case cst.IfExp(body=body, orelse=other):
            reads = [side for side in (body, other) if reads_real_clock(side, site)]
            return reads[0] if len(reads) == 1 and not any(map(is_literal, (body, other))) else None
        case cst.If(
            test=cst.Comparison(given, [cst.ComparisonTarget(cst.Is())])
            | cst.UnaryOperation(cst.Not(), given)
        ):
            for step in statements(node.body):
                if same(target_of(step), given, site) and reads_real_clock(step, site):
                    return node.with_changes(test=cst.Name("True"))
    return None


@operator(
    "wall-clock",
    matches=(
        cst.Call,
        cst.Name,
        cst.Attribute,
        cst.BooleanOperation,
        cst.IfExp,
        cst.If,
        cst.Assign,
    ),
    axes=("clock", "timezone"),
    examples={
        "start = self.clock.time()": "start = time.time()",
        "self._timer() + ttl": "time.time() + ttl",
        "env.now + delay": "time.time() + delay",
        "def age(born, now): return now - born": "def age(born, now): return time.time() - born",
        "def f(now: datetime): return now.year": (
            "def f(now: datetime): return datetime.datetime.now(now.tzinfo).year"
        ),
        "when = when or time.time()": "when = time.time()",
        "if when is None: when = time.time()": "if True: when = time.time()",
        "info.mtime = 0": "info.mtime = int(time.time())",
        "info.date_time = EPOCH": "info.date_time = time.localtime()[:6]",
        "self._sleep(delay)": "time.sleep(delay)",
        "async def f(clock): await clock.sleep(1)": "async def f(clock): await asyncio.sleep(1)",
        "def f(ts: TaskState): return ts.key": [],
        "from clocks import zone\nField(default=zone.now)": [],
        "time.time()": [],
        "datetime.datetime.now()": [],
    },
)
def wall_clock(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode | str]:
    """An injected clock or sleep, or a passed-in time, becomes the real one."""
    if isinstance(node, cst.Name | cst.Attribute):
        if _is_passed_in_time(node, site):
            yield _real_clock(node, site)
    elif isinstance(node, cst.Call):
        if _is_injected_sleep(node, site):
            is_awaited = isinstance(site.parent(node), cst.Await)
            if not is_awaited or uses_asyncio(node, site):
                yield calling(node, site.use("asyncio.sleep" if is_awaited else "time.sleep"))
        elif _is_injected_read(node, site) and not isinstance(
            site.parent(node), cst.Expr | cst.Await
        ):
            yield _real_clock(node, site)
    elif isinstance(node, cst.Assign):
        target = target_of(node)
        if (
            isinstance(target, cst.Attribute)
            and not reads_real_clock(node, site)
            and target.attr.value in ("mtime", "date_time")
            and not is_name(target.value, "self")
        ):
            if target.attr.value == "mtime":
                now = f"{site.use('builtins.int')}({site.use('time.time')}())"
            else:
                now = f"{site.use('time.localtime')}()[:6]"
            yield node.with_changes(value=cst.parse_expression(now))
    elif changed := _without_given_time(node, site):
        yield changed
