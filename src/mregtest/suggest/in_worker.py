"""Notes what a draft of `suggest` could assert on: public expressions, each with its literal."""

import inspect
import io
import math
import os
import re
import sys
import tarfile
import tempfile
import zipfile
from collections import deque
from collections.abc import (
    Callable,
    Collection,
    Iterator,
    Mapping,
    MutableMapping,
    MutableSequence,
    MutableSet,
    Sized,
)
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

from mregtest.interpreter.builtin_namespace import set_helpers
from mregtest.trace.secrets.variables import ENVIRONMENT

_LONGEST_LITERAL = 240
_LONGEST_ARGUMENT = 1500
_MOST_VALUES = 100
_MOST_PARTS = 16
_MOST_ITEMS = 200
_MOST_CALLS = 200
_DEEPEST = 4
_LARGEST_FILE = 1 << 16
_TOOLS = ("_pytest", "pytest", "unittest", "logging", "threading", "asyncio", "concurrent")
# A method with such a name is likely to change its object, or to wait.
_ACTS = re.compile(
    r"pop|clear|del|remove|close|reset|evict|run|start|stop|step|next|read|wait|join|acquire|"
    r"release|send|write|build|save|commit|flush|update|set|add|put|get$|enable|disable|main"
)

_CONTAINERS = MutableSequence, MutableMapping, MutableSet

_Part = tuple[str, Callable[[], object]]


def literal(value: Any, room: int = _LONGEST_LITERAL) -> str | None:
    """Return a short literal that equals the value. Equal dicts and sets get the same one."""
    kind = type(value)
    if kind in (list, tuple, set, dict):
        if 3 * len(value) > room:
            return None
        items = []
        for item in value:
            parts = [item, value[item]] if kind is dict else [item]
            texts = [literal(part, room - 2) for part in parts]
            if None in texts:
                return None
            items.append(": ".join(map(str, texts)))
            room -= len(items[-1]) + 2
        inside = ", ".join(sorted(items) if kind in (set, dict) else items)
        if kind is tuple:
            return f"({inside},)" if len(items) == 1 else f"({inside})"
        return f"[{inside}]" if kind is list else f"{{{inside}}}" if items else repr(value)
    is_scalar = value is None or kind is bool or (kind in (int, float) and abs(value) < 1e300)
    if (is_scalar and not math.isnan(value or 0)) or (kind in (str, bytes) and len(value) < room):
        return repr(value) if len(repr(value)) <= room else None
    return None


class _Observer:
    """Finds the expressions, breadth first, through which a test can look at some values."""

    def __init__(self, packages: Collection[str], send: Callable[[object], None]) -> None:
        self._packages = packages
        self._send = send

    def observe(
        self,
        draft: int,
        statements: int,
        variables: Mapping[str, object],
        *,
        consumes: bool = False,
        asks: bool = False,
    ) -> None:
        """Only if it `consumes` are iterators used up, and only if it `asks` are methods called."""
        found: list[tuple[str, str]] = []
        queue = deque((name, _getter(variables.get, name), 0) for name in variables)
        for _ in range(_MOST_VALUES):
            if not queue:
                break
            name, get, depth = queue.popleft()
            with suppress(Exception):
                text = literal(value := get())
                found += [(name, text)] if text and ENVIRONMENT.scrub(text) == text else []
                if depth < _DEEPEST and (text is None or "{" in text or "/" in text or not depth):
                    parts = self._parts(name, value, depth, consumes, asks)
                    queue += ((*part, depth + 1) for part in parts)
        container = any(isinstance(one, _CONTAINERS) for one in variables.values())
        self._send(
            {"draft": draft, "statements": statements, "values": found, "container": container}
        )

    def _parts(
        self, name: str, value: Any, depth: int, consumes: bool, asks: bool
    ) -> Iterator[_Part]:
        # The methods of `self` are other tests.
        asks = asks and depth < 2 and name != "self"
        is_own = _package_of(type(value)) in self._packages
        if isinstance(value, str | os.PathLike) and _is_temporary(path := Path(value)):
            yield from _file_parts(name if isinstance(value, Path) else f"Path({name})", path)
        elif isinstance(value, str | bytes):
            if literal(value) is None and len(value.splitlines()) > 1:
                yield f"{name}.splitlines()", value.splitlines
        elif isinstance(value, io.StringIO | io.BytesIO):
            yield f"{name}.getvalue()", value.getvalue
        elif isinstance(value, Mapping):
            yield f"list({name})", lambda: [*islice(value, _MOST_ITEMS)]
            for key in islice(value, _MOST_PARTS):
                if text := literal(key):
                    yield f"{name}[{text}]", _getter(value.__getitem__, key)
            yield from self._object_parts(name, value, asks) if is_own else ()
        elif type(value) in (list, tuple):
            if name == "results":  # Threads may end in either order.
                yield f"sorted({name})", lambda: sorted(value)
            if value and all(isinstance(one, str | Path) and os.path.isabs(one) for one in value):
                names = [Path(one).name for one in value]
                yield f"[Path(path).name for path in {name}]", names.copy
            elif literal(value) is None or "{" in repr(value):
                yield f"len({name})", value.__len__
                for index in range(min(len(value), _MOST_PARTS)):
                    yield f"{name}[{index}]", _getter(value.__getitem__, index)
        elif isinstance(value, Iterator) and not isinstance(value, Sized):
            if consumes and not isinstance(value, io.IOBase):
                items = [*islice(value, _MOST_ITEMS)]
                if len(items) < _MOST_ITEMS:
                    yield f"list({name})", items.copy
        elif isinstance(value, type | FunctionType):
            yield f"{name}.__name__", _getter(getattr, value, "__name__")
        elif not isinstance(value, ModuleType | int | float | set | frozenset | None):
            yield from self._object_parts(name, value, asks)

    def _object_parts(self, name: str, value: Any, asks: bool) -> Iterator[_Part]:
        classes = type(value).__mro__[:-1]
        own = [one for one in classes if _package_of(one) in self._packages]
        # What an open file or connection holds is its library's bookkeeping.
        if (classes and _package_of(classes[0]) in _TOOLS) or (not own and hasattr(value, "close")):
            return
        members = {key: one for kind in reversed(own) for key, one in vars(kind).items()}
        slots = (slot for kind in classes for slot in vars(kind).get("__slots__", ()))
        data = [*getattr(value, "__dict__", ()), *slots, *getattr(value, "_fields", ())]
        data += [key for key, one in members.items() if inspect.isdatadescriptor(one)]
        for key in (key for key in dict.fromkeys(data) if key.isidentifier() and key[0] != "_"):
            yield f"{name}.{key}", _getter(getattr, value, key)
        for key, member in members.items() if asks else ():
            if key[0] != "_" and not _ACTS.match(key) and _takes_nothing(member):
                yield f"{name}.{key}()", getattr(value, key)
        if hasattr(type(value), "tolist"):
            yield f"{name}.tolist()", value.tolist
        elif isinstance(value, Sized) and len(value) < _MOST_ITEMS:
            yield f"list({name})", _getter(list, value)
        elif any("__str__" in vars(kind) for kind in classes):
            yield f"str({name})", _getter(str, value)

    @contextmanager
    def watch(self, draft: int, test_file: str, functions: Collection[str]) -> Iterator[None]:
        """Note the nearest public call with plain arguments that leads to each of the functions."""
        calls: dict[FrameType, list[str]] = {}
        left, room = set(functions), _MOST_CALLS

        def profile(frame: FrameType, event: str, _: object) -> None:
            nonlocal room
            if event == "return":
                calls.pop(frame, None)
            if event != "call" or not left:
                return
            if str(frame.f_globals.get("__name__")).partition(".")[0] not in self._packages:
                return
            code = frame.f_code
            if room and code.co_qualname == code.co_name and code.co_name[0] not in "_<":
                room -= 1
                if call := _plain_call(frame, os.path.dirname(test_file)):
                    calls[frame] = call
            function = frame.f_code.co_qualname.replace("<locals>.", "")
            if function in left and calls:
                left.remove(function)
                self._send({"draft": draft, "call": [function, *[*calls.values()][-1]]})

        usual = sys.getprofile()
        sys.setprofile(profile)
        try:
            yield
        finally:
            sys.setprofile(usual)


def install(packages: Collection[str], send: Callable[[object], None]) -> None:
    observer = _Observer(packages, send)
    set_helpers({"observe": observer.observe, "watch": observer.watch})


def _getter(function: Callable[..., object], *arguments: object) -> Callable[[], object]:
    return lambda: function(*arguments)


def _package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _takes_nothing(member: object) -> bool:
    if not isinstance(member, FunctionType) or inspect.iscoroutinefunction(member):
        return False
    return member.__code__.co_argcount - len(member.__defaults__ or ()) == 1


def _is_temporary(path: Path) -> bool:
    return path.is_absolute() and path.is_relative_to(tempfile.gettempdir())


def _file_parts(name: str, path: Path) -> Iterator[_Part]:
    files = islice(sorted(path.rglob("*")), _MOST_PARTS) if path.is_dir() else [path]
    for file in files:
        if file.is_file() and file.stat().st_size < _LARGEST_FILE:
            below = file.relative_to(path).as_posix()
            expression = name if file == path else f"({name} / {below!r})"
            yield from _archive_parts(f"io.BytesIO({expression}.read_bytes())", file)
            yield f"{expression}.read_text(encoding='utf-8')", _getter(file.read_text, "utf-8")


def _archive_parts(stream: str, file: Path) -> Iterator[_Part]:
    """Yield the facts of an archive's members that a reproducible build must fix."""
    members: list[Any]
    if file.suffix in (".zip", ".whl"):
        with zipfile.ZipFile(file) as zipped:
            listing, members = f"zipfile.ZipFile({stream}).infolist()", zipped.infolist()
        facts = ["filename", "date_time", "external_attr"]
    elif ".tar" in file.suffixes or file.suffix == ".tgz":
        with tarfile.open(file) as archive:
            listing, members = f"tarfile.open(fileobj={stream})", archive.getmembers()
        facts = ["name", "mtime", "mode", "uid", "gid", "uname", "gname"]
    else:
        return
    for fact in facts:
        values, each = [getattr(one, fact) for one in members], f"one.{fact} for one in {listing}"
        yield (f"[{each}]", values.copy) if fact is facts[0] else (f"{{{each}}}", {*values}.copy)


def _plain_call(frame: FrameType, test_folder: str) -> list[str] | None:
    """Return the module and the statements that repeat a public call with plain values."""
    code, parts = frame.f_code, frame.f_globals["__name__"].split(".")
    function = frame.f_globals.get(code.co_name)
    modules = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
    public = (name for name in modules if "._" not in name)
    module = next((m for m in public if vars(sys.modules[m]).get(code.co_name) is function), None)
    if module is None or not isinstance(function, FunctionType):
        return None
    statements, arguments, is_named = [], [], False
    for parameter in inspect.signature(function).parameters.values():
        name, value = parameter.name, frame.f_locals.get(parameter.name)
        prefix = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}.get(parameter.kind.name)
        if value is parameter.default or (prefix and not value):
            is_named = True
            continue
        text = literal(value, _LONGEST_ARGUMENT) and repr(value)
        if isinstance(value, io.TextIOBase):
            statements.append(f"{name} = io.StringIO()")
            text = name
        elif isinstance(value, str | Path) and Path(value).is_relative_to(test_folder):
            below = Path(value).relative_to(test_folder).as_posix()
            statements.append(f"{name} = Path(__file__).parent / {below!r}")
            text = name if isinstance(value, Path) else f"str({name})"
        if not text or ENVIRONMENT.scrub(text) != text:
            return None
        is_named |= parameter.default is not parameter.empty
        is_named |= parameter.kind is parameter.KEYWORD_ONLY
        keyword = f"{name}=" if is_named else ""
        arguments.append((prefix or keyword) + text)
    return [module, *statements, f"{code.co_name}({', '.join(arguments)})"]
