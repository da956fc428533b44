"""The operator that gives a fixed setting back to the machine."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.date_names import named_by_locale
from mregtest_mutators.flow import is_constant
from mregtest_mutators.options import Option, changed, dropped, options_in
from mregtest_mutators.parameters import can_be_left_out
from mregtest_mutators.syntax import (
    argument,
    callee,
    is_name,
    last_name,
    positional,
    receiver,
    target_of,
    text_of,
    without,
    words,
)

THREAD_COUNTS = {
    *("n_jobs", "num_threads", "nthread", "nthreads", "n_threads", "threads", "thread_count"),
    *("max_workers", "workers", "num_workers", "processes", "num_proc"),
}
# The value that lets work run in parallel, for each switch that forbids it.
_SERIAL_SWITCHES = {
    **dict.fromkeys(("parallel", "use_threads", "multithreaded", "benchmark"), "True"),
    **dict.fromkeys(("deterministic", "force_row_wise"), "False"),
}
_PINNING_CALLS = {
    *("set_num_threads", "set_num_interop_threads", "setNumThreads", "threadpool_limits"),
    *("use_deterministic_algorithms", "enable_op_determinism", "set_cpu_count"),
    *("set_inter_op_parallelism_threads", "set_intra_op_parallelism_threads"),
}
_MACHINE_VARIABLES = {
    *("LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_TIME", "LANG", "LANGUAGE", "TZ", "COLUMNS"),
    *("NO_COLOR", "PYTHONHASHSEED", "SOURCE_DATE_EPOCH", "ZERO_AR_DATE", "PYTHONIOENCODING"),
    *("PYTHONUTF8", "CUBLAS_WORKSPACE_CONFIG", "TF_DETERMINISTIC_OPS"),
}
_OWNER_FIELDS = {"uid", "gid", "uname", "gname", "external_attr", "create_system"}
_MEMBER_WORDS = {"info", "tarinfo", "zipinfo", "zinfo", "tinfo", "ti", "zi", "member", "entry"}
_WIDTHS = {"width", "terminal_width", "max_content_width", "columns", "line_width", "max_width"}
_TEXT_WORDS = {
    *("formatter", "console", "help", "usage", "wrap", "wrapper", "textwrap", "pformat"),
    *("pprint", "printer", "pretty"),
}
_DAYS = "DAYS = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun']"  # For the examples.


def _without_option(option: Option, site: Site) -> cst.CSTNode | None:
    """Return the holder of an option with that option left to the machine, or None."""
    name, value, holder = option.name, option.value, option.holder
    if name in _MACHINE_VARIABLES or name.endswith(("_NUM_THREADS", "_MAX_THREADS")):
        return dropped(option, site) if is_constant(value) else None
    if name in THREAD_COUNTS and type(value) is cst.Integer and value.value == "1":
        # Left out, these too mean one thread in most libraries.
        if name in ("n_jobs", "workers", "num_workers", "num_proc") or site.definition(
            getattr(holder, "func", holder)
        ):
            return changed(option, "-1" if name == "n_jobs" else f"{site.use('os.cpu_count')}()")
        return dropped(option, site)
    if name in _SERIAL_SWITCHES and is_name(value, "True", "False"):
        # For SQLite and SQLAlchemy, `deterministic` describes a function and switches nothing.
        is_switch = last_name(holder) != "create_function" and name != "benchmark"
        if is_switch and not is_name(value, _SERIAL_SWITCHES[name]):
            return changed(option, _SERIAL_SWITCHES[name])
    elif name in _WIDTHS and isinstance(holder, cst.Call) and is_constant(value):
        named = {*words(holder), *words(receiver(holder))}
        if name == "terminal_width" or not _TEXT_WORDS.isdisjoint(named):
            return changed(option, f"{site.use('shutil.get_terminal_size')}().columns")
    return None


def _pins_the_machine(call: cst.Call, site: Site) -> bool:
    """Return True for a call such as `os.umask(0o22)`, whose only job is to fix a setting."""
    function, operands = callee(call, site), positional(call)
    if function == "locale.setlocale":
        return len(operands) == 2 and bool(text_of(operands[1]))
    is_about_modes = function == "os.umask" or last_name(call) in ("chmod", "fchmod")
    if is_about_modes:
        return bool(operands) and is_constant(operands[-1])
    return last_name(call) in _PINNING_CALLS


def _fixes_a_field(step: cst.Assign) -> bool:
    """Return True if a statement fixes an archive member's owner or mode, or a library's switch."""
    target = target_of(step) or step.targets[0].target
    if not isinstance(target, cst.Attribute) or is_name(target.value, "self"):
        return False
    field = target.attr.value
    if field in _SERIAL_SWITCHES:
        return last_name(target.value) == "cudnn"
    is_member = not _MEMBER_WORDS.isdisjoint(words(target.value))
    is_fixed = field in _OWNER_FIELDS and is_constant(step.value)
    return is_fixed or (is_member and field in ("mode", *_OWNER_FIELDS))


@operator(
    "machine-default",
    matches=(cst.Call, cst.Dict, cst.Assign, cst.Expr, cst.Subscript),
    axes=("host", "locale", "timezone", "schedule", "hash-order"),
    examples={
        "info.external_attr = 0o644 << 16": "pass",
        "info.uid = info.gid = 0": "pass",
        "os.chmod(path, 0o644)": "pass",
        "tar.add(path, filter=reset_owner)": "tar.add(path)",
        "HelpFormatter(prog, width=78)": (
            "HelpFormatter(prog, width=shutil.get_terminal_size().columns)"
        ),
        "numba.njit(parallel=False)": "numba.njit(parallel=True)",
        "ThreadPoolExecutor(max_workers=1)": "ThreadPoolExecutor()",
        "train({'num_threads': 1, 'depth': 3})": "train({'depth': 3})",
        "KMeans(n_jobs=1)": "KMeans(n_jobs=-1)",
        "torch.set_num_threads(1)": "pass",
        "env['LC_ALL'] = 'C'": "pass",
        f"{_DAYS}\nday = DAYS[sent.weekday()]": f'{_DAYS}\nday = sent.strftime("%a")',
        f"{_DAYS}\nday = DAYS[number]": f"{_DAYS}\nday = calendar.day_abbr[number]",
        f"{_DAYS}\nnumber = DAYS.index(day)": [],
        "SIZES = ['S', 'M', 'L']\nsize = SIZES[sent.month]": [],
        "os.chmod(copy, os.stat(path).st_mode)": [],
        "Rectangle(width=3)": [],
    },
)
def machine_default(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode | str]:
    """A fixed mode, owner, width, locale, date name or thread count is left to the machine."""
    yield from filter(None, (_without_option(option, site) for option in options_in(node)))
    match node:
        case cst.Subscript():
            yield from named_by_locale(node, site)
        case cst.Expr(cst.Call() as call) if _pins_the_machine(call, site):
            yield cst.Pass()
        case cst.Assign() if _fixes_a_field(node):
            yield cst.Pass()
        case cst.Call(cst.Attribute(owner, cst.Name("add"))) if "tar" in "".join(words(owner)):
            if (given := argument(node, "filter")) and can_be_left_out(node, given, site):
                yield without(node, given)
