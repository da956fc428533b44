"""The table of the private names of CPython and its standard library that mregtest uses.

A test checks the table on each supported Python, and `require_supported` checks it on any other.
Code gets a private function or class with `lookup`. An attribute of an instance is used in place,
and is listed here under its class. Documented names that start with an underscore, such as
`sys._getframe`, `os._exit`, `_thread` and the `_fields` of a named tuple, are not listed.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

# Minor versions of Python 3. The table has been checked against each one up to the newest.
OLDEST, NEWEST = 11, 15
_ALL = (OLDEST, NEWEST)
_ON_WINDOWS = _ALL if sys.platform == "win32" else (0, 0)

# "module:name" -> the first and the last minor version that have it.
PRIVATE_NAMES: dict[str, tuple[int, int]] = {
    # Several axes.
    "_frozen_importlib:_module_locks": _ALL,
    # The clock axis.
    "_signal:signal": _ALL,
    "asyncio.base_events:BaseEventLoop._clock_resolution": _ALL,
    "asyncio.base_events:BaseEventLoop._ready": _ALL,
    "asyncio.windows_events:IocpProactor._loop": _ON_WINDOWS,
    "asyncio.windows_events:IocpProactor._results": _ON_WINDOWS,
    "concurrent.futures._base:time": _ALL,
    "multiprocessing.forkserver:ForkServer._forkserver_pid": _ALL,
    "multiprocessing.forkserver:_forkserver": _ALL,
    "multiprocessing.process:_children": _ALL,
    "multiprocessing.resource_tracker:ResourceTracker._pid": _ALL,
    "multiprocessing.resource_tracker:_resource_tracker": _ALL,
    "multiprocessing.connection:_exhaustive_wait": _ON_WINDOWS,
    "multiprocessing.connection:time": _ALL,
    "queue:time": _ALL,
    "selectors:_PollLikeSelector._selector_cls": _ALL,
    "threading:Condition._acquire_restore": _ALL,
    "threading:Condition._is_owned": _ALL,
    "threading:Condition._release_save": _ALL,
    "threading:Condition._waiters": _ALL,
    "threading:_allocate_lock": _ALL,
    "threading:_time": _ALL,
    "uuid:_last_timestamp": _ALL,
    "uuid:_last_timestamp_v6": (14, NEWEST),
    "uuid:_last_timestamp_v7": (14, NEWEST),
    # The dir-order axis.
    "glob:_StringGlobber.scandir": (13, NEWEST),
    # The entropy axis.
    "random:_inst": _ALL,
    "random:_urandom": _ALL,
    "uuid:_UuidCreate": _ALL,
    "uuid:_generate_time_safe": _ALL,
    # The host axis.
    "platform:_uname_cache": _ALL,
    # The locale axis.
    "locale:_setlocale": _ALL,
    # The path axis.
    "tempfile:_Random": _ALL,
    "tempfile:_get_candidate_names": _ALL,
    # The schedule axis.
    "asyncio.base_events:BaseEventLoop._scheduled": _ALL,
    "asyncio.events:Handle._callback": _ALL,
    "asyncio:_get_running_loop": _ALL,
    "asyncio.selector_events:BaseSelectorEventLoop._process_events": _ALL,
    "asyncio.futures:_set_result_unless_cancelled": _ALL,
    "concurrent.futures._base:Future": _ALL,
    "concurrent.futures.thread:_WorkItem.future": _ALL,
    "concurrent.futures.thread:_WorkItem.run": _ALL,
    "multiprocessing.pool:IMapUnorderedIterator._cond": _ALL,
    "multiprocessing.pool:IMapUnorderedIterator._length": _ALL,
    "multiprocessing.pool:IMapUnorderedIterator._set": _ALL,
    "multiprocessing.pool:ThreadPool._inqueue": _ALL,
    "multiprocessing.pool:ThreadPool._quick_put": _ALL,
    "multiprocessing.pool:ThreadPool._setup_queues": _ALL,
    "multiprocessing.process:BaseProcess._bootstrap": _ALL,
    "multiprocessing.process:BaseProcess._target": _ALL,
    "threading:Condition._lock": _ALL,
    "threading:Thread._initialized": _ALL,
    "threading:Thread._target": _ALL,
    # Starting and ending processes.
    "_imp:_fix_co_filename": _ALL,
    "atexit:_run_exitfuncs": _ALL,
    "multiprocessing.util:spawnv_passfds": _ALL,
    "runpy:_run_module_as_main": _ALL,
    # Tracing.
    "_frozen_importlib:_ModuleLockManager": _ALL,
    "functools:_lru_cache_wrapper": _ALL,
    "runpy:_get_code_from_file": _ALL,
    "asyncio.queues:Queue._queue": _ALL,
    "unittest.mock:NonCallableMock._extract_mock_name": _ALL,
    "unittest.mock:_patch.attribute": _ALL,
    # Encoding.
    "dataclasses:Field._field_type": _ALL,
    "dataclasses:_FIELD.name": _ALL,
    "fractions:Fraction._denominator": _ALL,
    "fractions:Fraction._numerator": _ALL,
    # The experiments of `explain`, and the state that outlives a call.
    "mimetypes:_db": _ALL,
    "xml.etree.ElementTree:_namespace_map": _ALL,
}


def lookup(entry: str) -> Any:
    """Return the object that an entry of the table names, importing its module if need be."""
    if entry not in PRIVATE_NAMES:
        raise KeyError(
            f"{entry} is not in the table of interpreter/cpython_names.py. Add it there."
        )
    try:
        owner, name = _owner_and_name(entry)
        return getattr(owner, name)
    except (ImportError, AttributeError):
        raise _refusal([entry]) from None


def missing_names() -> list[str]:
    """Return the entries that this Python should have and lacks. It imports all their modules.

    A Python that is newer than the table should have all that the newest known one has.
    """
    minor = min(sys.version_info.minor, NEWEST)
    expected = [entry for entry, (first, last) in PRIVATE_NAMES.items() if first <= minor <= last]
    return [entry for entry in expected if not exists(entry, _methods_use)]


def require_supported() -> None:
    """Raise UsageError if this Python is unknown to the table and lacks one of its names.

    Call it in the controller. In a worker, its imports would change what the user's code sees.
    """
    if sys.implementation.name == "cpython" and sys.version_info.minor <= NEWEST:
        return
    missing = missing_names()
    if missing:
        raise _refusal(missing)


def _owner_and_name(entry: str) -> tuple[Any, str]:
    module_name, _, path = entry.partition(":")
    *parents, name = path.split(".")
    owner = sys.modules.get(module_name) or import_module(module_name)
    for parent in parents:
        owner = getattr(owner, parent)
    return owner, name


def exists(entry: str, is_used_by: Callable[[Any, str], bool]) -> bool:
    """Return True if there is a "module:name", or `is_used_by` finds it in its owner's code."""
    try:
        owner, name = _owner_and_name(entry)
    except (ImportError, AttributeError):
        return False
    return hasattr(owner, name) or is_used_by(owner, name)


def _methods_use(owner: Any, name: str) -> bool:
    """Return True if a method uses the attribute, which shows that the instances have it."""
    bases = owner.__mro__ if isinstance(owner, type) else ()
    members = [member for base in bases for member in vars(base).values()]
    return any(
        name in member.__code__.co_names for member in members if hasattr(member, "__code__")
    )


def _refusal(entries: list[str]) -> Exception:
    # Imported here to spare the start-up time of processes that never need it.
    from mregtest._errors import UsageError

    return UsageError(
        f"mregtest cannot give reliable verdicts on Python {sys.version.split()[0]}, which lacks "
        f"{', '.join(entries)}. Upgrade mregtest, or use CPython 3.{OLDEST} to 3.{NEWEST}."
    )
