"""The operators that stop passing a pinned time or an injected clock."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.apis import CLOCK_READS, DEFAULTS_TO_NOW, TIMERS
from mregtest_mutators.clocks import is_standard, reads_real_clock
from mregtest_mutators.parameters import can_be_left_out, default_sources, receiving_parameter
from mregtest_mutators.syntax import (
    argument,
    callee,
    is_literal,
    is_name,
    last_name,
    last_word,
    parsed,
    positional,
    text_of,
    values,
    with_value,
    without,
    words,
)

_TIME_KEYWORDS = {"mtime", "now", "timestamp", "today", "as_of", "end_date", "end_datetime"}
_INJECTED_KEYWORDS = {"clock", "timer", "timefunc", "delayfunc", "sleep", "sleeper"}
_SLEEPS = {"time.sleep", "asyncio.sleep"}
REAL_TIME = {*CLOCK_READS, *TIMERS, *DEFAULTS_TO_NOW, *_SLEEPS, "time"}
_DATE_WORDS = {"date", "datetime", "dt", "time", "timestamp"}
_TIME_NORMALISERS = {
    (verb, noun)
    for verb in ("normalize", "normalise", "clamp", "strip")
    for noun in ("mtime", "mtimes", "timestamp", "timestamps")
}
_EPOCH = "SOURCE_DATE_EPOCH"


def _is_date(node: cst.BaseExpression, site: Site) -> bool:
    """Return True if a value seems to be a date, by its name or by the call that made it."""
    is_made = any(
        callee(value, site).startswith("datetime.date") for value in [node, *values(node, site)]
    )
    return is_made or not _DATE_WORDS.isdisjoint(words(node))


def _optional_time(call: cst.Call, arg: cst.Arg, site: Site) -> bool:
    """Return True if a function seems to use the current time when `arg` is left out."""
    if receiving := receiving_parameter(call, arg, site):
        is_real = receiving.default in ("'now'", "'today'") or (
            not default_sources(receiving).isdisjoint(REAL_TIME)
        )
        is_named_so = receiving.name in (*_TIME_KEYWORDS, *_INJECTED_KEYWORDS)
        return (is_real or is_named_so) and can_be_left_out(call, arg, site)
    if arg.keyword is not None:
        if arg.keyword.value in _INJECTED_KEYWORDS:
            return not is_literal(arg.value)
        # A class is more often a record, whose fields are all required.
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
        "from cache import Cache\nCache(60, fake)\n# file: cache.py\n"
        "import time\nclass Cache:\n    def __init__(self, ttl, read=time.monotonic): ...": (
            "from cache import Cache\nCache(60)"
        ),
        "zipfile.ZipInfo(name)": "zipfile.ZipInfo(name, time.localtime()[:6])",
        "normalize_mtime(root, epoch)": "pass",
        "sched.scheduler(clock.time, clock.sleep)": "sched.scheduler()",
        "def expire(now): ...\nexpire(now=start)": [],
        "time.gmtime(time.time())": [],
    },
)
def drop_time_arg(node: cst.Call, site: Site) -> Iterator[cst.CSTNode]:
    """A pinned time or an injected clock or sleep is no longer passed, so the real one applies."""
    function = callee(node, site)
    if function in DEFAULTS_TO_NOW:
        pinned = argument(node, *DEFAULTS_TO_NOW[function])
        if pinned and not is_name(pinned.value, "None") and not reads_real_clock(pinned, site):
            is_last = pinned.keyword is not None or pinned is node.args[-1]
            yield without(node, pinned) if is_last else with_value(node, pinned, "None")
    elif function == "zipfile.ZipInfo":
        if (pinned := argument(node, "date_time", 1)) and not reads_real_clock(pinned, site):
            yield with_value(node, pinned, f"{site.use('time.localtime')}()[:6]")
        elif not pinned and len(positional(node)) == len(node.args) == 1:  # Its default is 1980.
            yield node.with_changes(
                args=[*node.args, cst.Arg(parsed(f"{site.use('time.localtime')}()[:6]"))]
            )
    elif words(node)[:1] + words(node)[-1:] in _TIME_NORMALISERS:
        if isinstance(site.parent(node), cst.Expr):
            yield cst.Pass()
    elif function == "os.utime":
        pinned = argument(node, "ns") or argument(node, "times", 1)
        if pinned and not is_name(pinned.value, "None") and not reads_real_clock(pinned, site):
            yield without(node, pinned)
    elif function == "sched.scheduler":
        if any(site.resolve(arg.value) not in REAL_TIME for arg in node.args):
            yield without(node, *node.args)
    elif not is_standard(node.func, site):
        for arg in node.args:
            if (
                not arg.star
                and _optional_time(node, arg, site)
                and not is_name(arg.value, "None")
                and not reads_real_clock(arg, site)
                and site.resolve(arg.value) not in REAL_TIME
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
