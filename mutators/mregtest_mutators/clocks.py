"""The operators that replace injected clocks, pinned times and fixed time zones."""

import re
import sys
from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.apis import CLOCK_READS, DEFAULTS_TO_NOW, TIMERS
from mregtest_mutators.flow import annotation, definition, kind_of, receiving_parameter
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
    text_of,
    values,
    with_value,
    without,
    words,
)

_CLOCK_WORDS = {"clock", "timer", "timefunc", "clk"}
_TIME_METHODS = {"time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns"}
_NOW_NAMES = {"now", "utcnow", "utc_now", "now_utc", "today", "current_time", "get_time"}
_MOMENTS = {*_NOW_NAMES, "timestamp", "as_of", "current_date", "when", "ts"}
_SCALES = {"ms": 1000, "millis": 1000, "us": 1_000_000, "ns": 1_000_000_000}
_DATETIME_USE = re.compile(
    r"\b(timedelta|strftime|isoformat|astimezone|total_seconds|weekday|tzinfo|timetuple)\b"
    r"|\.(year|month|day|days|hour|minute|date\(|timestamp\()"
)
_TIME_KEYWORDS = {"mtime", "now", "timestamp", "today", "as_of", "end_date", "end_datetime"}
_DATE_WORDS = {"date", "datetime", "dt", "time", "timestamp"}
_EPOCH = "SOURCE_DATE_EPOCH"
_ZONED_CALLS = {
    *("now", "fromtimestamp", "astimezone", "replace", "datetime", "combine", "Timestamp"),
    *("tz_convert", "tz_localize"),
}


def _is_standard(node: cst.CSTNode, site: Site) -> bool:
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


def _reads_real_clock(node: cst.CSTNode, site: Site) -> bool:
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
        return (is_clock or is_parameter) and not _is_standard(call.func, site)
    is_about_time = not {"time", "now", "clock"}.isdisjoint(named)
    is_callable = is_about_time and last_word(call) in ("fn", "func", "source", "provider")
    is_clock = name in _CLOCK_WORDS and not isinstance(site.parent(call), cst.WithItem)
    is_read = is_callable or is_clock or _plain_name(call) in _NOW_NAMES
    return is_read and not _is_standard(call.func, site)


def _time_type(node: cst.BaseExpression, site: Site) -> str:
    """Return "datetime", "date", "int" or "float", by the declared type or else by its uses."""
    subject = node.func if isinstance(node, cst.Call) else node
    declared = annotation(subject, site)
    function = definition(subject, site)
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
        return not _reads_real_clock(parent, site) and getattr(parent, "test", None) is not node
    if isinstance(parent, cst.Arg) and last_name(site.parent(parent)) == "isinstance":
        return False
    is_called = isinstance(parent, cst.Call | cst.Decorator)
    return not is_called and not isinstance(parent, cst.If | cst.UnaryOperation | cst.Expr)


def _is_passed_in_time(node: cst.Name | cst.Attribute, site: Site) -> bool:
    """Return True for a parameter or attribute, such as `now`, that holds the current time."""
    if _plain_name(node) not in _MOMENTS or not _is_value_read(node, site):
        return False
    if isinstance(node, cst.Name):
        is_callable = any(isinstance(site.parent(use), cst.Call) for use in site.reads(node))
        is_vague = node.value in ("when", "ts") and not annotation(node, site)
        is_given = parameter(node, site) is not None and not values(node, site)
        return is_given and not (is_callable or is_vague or kind_of(node, site) == "str")
    is_method = (found := definition(node, site)) is not None and not found.decorators
    is_setting = last_word(node.value) in ("config", "settings", "options", "args")
    return (
        _plain_name(node) in _NOW_NAMES
        and not (is_method or is_setting)
        and not _is_standard(node, site)
    )


def _without_given_time(node: cst.CSTNode, site: Site) -> cst.CSTNode | None:
    """Change code that reads the clock only if no time is given, so that it always does."""
    match node:
        case cst.BooleanOperation(cst.Name() | cst.Attribute(), cst.Or(), right):
            return right if _reads_real_clock(right, site) else None
        case cst.IfExp(body=body, orelse=other):
            reads = [side for side in (body, other) if _reads_real_clock(side, site)]
            return reads[0] if len(reads) == 1 and not any(map(is_literal, (body, other))) else None
        case cst.If(
            test=cst.Comparison(given, [cst.ComparisonTarget(cst.Is())])
            | cst.UnaryOperation(cst.Not(), given)
        ):
            for step in statements(node.body):
                if same(target_of(step), given, site) and _reads_real_clock(step, site):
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
        "time.time()": [],
        "datetime.datetime.now()": [],
    },
)
def wall_clock(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode | str]:
    """A read of an injected clock or a passed-in time becomes a read of the real clock."""
    if isinstance(node, cst.Name | cst.Attribute):
        if _is_passed_in_time(node, site):
            yield _real_clock(node, site)
    elif isinstance(node, cst.Call):
        if _is_injected_read(node, site) and not isinstance(
            site.parent(node), cst.Expr | cst.Await
        ):
            yield _real_clock(node, site)
    elif isinstance(node, cst.Assign):
        target = target_of(node)
        if (
            isinstance(target, cst.Attribute)
            and not _reads_real_clock(node, site)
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


def _is_date(node: cst.BaseExpression, site: Site) -> bool:
    """Return True if a value seems to be a date, by its name or by the call that made it."""
    is_made = any(
        callee(value, site).startswith("datetime.date") for value in [node, *values(node, site)]
    )
    return is_made or not _DATE_WORDS.isdisjoint(words(node))


def _optional_time(call: cst.Call, arg: cst.Arg, site: Site) -> bool:
    """Return True if a function seems to use the current time when `arg` is left out."""
    if receiving := receiving_parameter(call, arg, site):
        can_go = arg.keyword is not None or arg is call.args[-1]
        defaults_to_now = text_of(receiving.default) in ("now", "today") or (
            is_name(receiving.default, "None")
            and any(_reads_real_clock(value, site) for value in values(receiving.name, site))
        )
        is_named_so = receiving.default is not None and receiving.name.value in _TIME_KEYWORDS
        return can_go and (defaults_to_now or is_named_so)
    if arg.keyword is not None:  # A class is more often a record, whose fields are all required.
        return arg.keyword.value in _TIME_KEYWORDS and not last_name(call)[:1].isupper()
    operands = positional(call)
    is_range_end = arg is call.args[-1] and len(operands) == len(call.args) == 2
    return (
        is_range_end
        and not _DATE_WORDS.isdisjoint(words(call))
        and all(_is_date(end, site) for end in operands)
    )


@operator(
    "drop-time-arg",
    matches=cst.Call,
    axes=("clock", "timezone"),
    examples={
        "gzip.GzipFile(fileobj=out, mtime=0)": "gzip.GzipFile(fileobj=out)",
        "time.strftime(form, when)": "time.strftime(form)",
        "os.utime(path, (t, t))": "os.utime(path)",
        "expire(cache, now=start)": "expire(cache)",
        "fake.date_between(start_date, END_DATE)": "fake.date_between(start_date)",
        "zipfile.ZipInfo(name, date_time=stamp)": (
            "zipfile.ZipInfo(name, date_time=time.localtime()[:6])"
        ),
        "def expire(now): ...\nexpire(now=start)": [],
        "time.gmtime(time.time())": [],
    },
)
def drop_time_arg(node: cst.Call, site: Site) -> Iterator[cst.CSTNode]:
    """A pinned time is no longer passed, so it defaults to now."""
    function = callee(node, site)
    if function in DEFAULTS_TO_NOW:
        pinned = argument(node, *DEFAULTS_TO_NOW[function])
        if pinned and not is_name(pinned.value, "None") and not _reads_real_clock(pinned, site):
            is_last = pinned.keyword is not None or pinned is node.args[-1]
            yield without(node, pinned) if is_last else with_value(node, pinned, "None")
    elif function == "zipfile.ZipInfo":
        if (pinned := argument(node, "date_time", 1)) and not _reads_real_clock(pinned, site):
            yield with_value(node, pinned, f"{site.use('time.localtime')}()[:6]")
    elif function == "os.utime":
        pinned = argument(node, "ns") or argument(node, "times", 1)
        if pinned and not is_name(pinned.value, "None") and not _reads_real_clock(pinned, site):
            yield without(node, pinned)
    elif not _is_standard(node.func, site):
        for arg in node.args:
            if (
                not arg.star
                and _optional_time(node, arg, site)
                and not is_name(arg.value, "None")
                and not _reads_real_clock(arg, site)
            ):
                yield without(node, arg)


def _is_epoch(node: cst.CSTNode, site: Site) -> bool:
    """Return True for the string SOURCE_DATE_EPOCH, or a variable that holds it."""
    return any(text_of(value) == _EPOCH for value in [node, *values(node, site)])


@operator(
    "ignore-epoch",
    matches=(cst.Call, cst.Subscript, cst.Comparison),
    axes=("clock", "timezone"),
    examples={
        "os.environ.get('SOURCE_DATE_EPOCH', time.time())": "time.time()",
        "os.getenv('SOURCE_DATE_EPOCH')": "None",
        "'SOURCE_DATE_EPOCH' in os.environ": "False",
        "os.environ['SOURCE_DATE_EPOCH']": "str(int(time.time()))",
        "os.getenv('HOME')": [],
    },
)
def ignore_epoch(
    node: cst.Call | cst.Subscript | cst.Comparison, site: Site
) -> Iterator[cst.CSTNode | str]:
    """`SOURCE_DATE_EPOCH` is no longer honoured, so a build carries the time it was made."""
    match node:
        case cst.Call(args=[name, *rest]) if last_name(node) in ("get", "getenv"):
            if _is_epoch(name.value, site):
                yield rest[0].value if rest else "None"
        case cst.Comparison(name, [cst.ComparisonTarget(cst.In() | cst.NotIn() as test)]):
            if _is_epoch(name, site):
                yield str(isinstance(test, cst.NotIn))
        case cst.Subscript(table, [cst.SubscriptElement(cst.Index(name))]):
            if "env" in last_word(table) and _is_epoch(name, site):
                whole = f"{site.use('builtins.int')}({site.use('time.time')}())"
                yield f"{site.use('builtins.str')}({whole})"


def _utc_argument(call: cst.Call) -> cst.Arg | None:
    """Return the argument of a call that names the zone UTC, if there is one."""

    def is_utc(zone: cst.BaseExpression) -> bool:
        named = zone.args[0].value if isinstance(zone, cst.Call) and zone.args else zone
        return (text_of(named) or last_word(zone)).lower() in ("utc", "tzutc")

    return next((arg for arg in call.args if is_utc(arg.value)), None)


@operator(
    "local-time",
    matches=(cst.Call, cst.Assign),
    axes=("timezone", "clock"),
    examples={
        "time.gmtime(t)": "time.localtime(t)",
        "formatter.converter = time.gmtime": "formatter.converter = time.localtime",
        "datetime.utcfromtimestamp(t)": "datetime.fromtimestamp(t)",
        "datetime.fromtimestamp(t, tz=UTC)": "datetime.fromtimestamp(t).astimezone()",
        "when.astimezone(timezone.utc)": "when.astimezone()",
        "when.replace(tzinfo=UTC)": "when.replace(tzinfo=None).astimezone()",
        "calendar.timegm(parts)": "int(time.mktime(tuple(parts)[:6] + (0, 0, -1)))",
        "pandas.Timestamp.now(tz='UTC')": "pandas.Timestamp.now(tz='tzlocal()')",
        "datetime.now(zone)": [],
    },
)
def local_time(node: cst.Call | cst.Assign, site: Site) -> Iterator[cst.CSTNode | str]:
    """UTC becomes the machine's local time."""
    if isinstance(node, cst.Assign):
        if last_name(node.value) == "gmtime" and site.resolve(node.value) == "time.gmtime":
            yield node.with_changes(value=cst.parse_expression(site.use("time.localtime")))
        return
    function, name = callee(node, site), last_name(node)
    if function == "time.gmtime":
        yield calling(node, site.use("time.localtime"))
    elif function == "calendar.timegm" and (parts := positional(node)):
        fields = f"{site.use('builtins.tuple')}({site.code(parts[0])})[:6] + (0, 0, -1)"
        yield f"{site.use('builtins.int')}({site.use('time.mktime')}({fields}))"
    elif name in ("utcnow", "utcfromtimestamp") and (owner := receiver(node)):
        if last_name(owner) == "datetime" or function.startswith("datetime."):
            yield calling(node, f"{site.code(owner)}.{name.removeprefix('utc')}")
    elif name in _ZONED_CALLS and (zone := _utc_argument(node)):
        if function.startswith("pandas.") or name.startswith("tz_"):
            yield with_value(node, zone, "'tzlocal()'")
        elif name == "astimezone":
            yield without(node, zone)
        elif name != "replace" or last_name(zone.keyword) == "tzinfo":
            naive = with_value(node, zone, "None") if name == "replace" else without(node, zone)
            yield f"{site.code(naive)}.astimezone()"
