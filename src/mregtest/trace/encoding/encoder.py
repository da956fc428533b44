"""Encodes events as lines of a trace."""

import gc
from _thread import get_ident
from collections.abc import Callable, Sequence
from functools import lru_cache
from json import loads
from sys import getrecursionlimit, setrecursionlimit
from typing import Any, TypeVar

from mregtest.trace.encoding.attributes import without_bookkeeping
from mregtest.trace.encoding.lenient import LenientWalk, SharedState
from mregtest.trace.encoding.raw import Pairs
from mregtest.trace.encoding.walk import BIG, MAX_DEPTH, Hook, Unencodable, Walk
from mregtest.trace.field_paths import FieldPosition, Ignore
from mregtest.trace.private_names import marked_if_private
from mregtest.trace.tree import Tree, dumps, quote

_T = TypeVar("_T")

_FRAMES_PER_LEVEL = 16
_MAIN_THREAD = get_ident()
_SMALL = -BIG
_ENDINGS = {None: b"null}]\n", True: b"true}]\n", False: b"false}]\n"}


class _Events:
    """What both encoders have: the plugins' hook, and the `ignore` patterns."""

    def __init__(self, *, hook: Hook | None = None, ignore: Sequence[str] = ()) -> None:
        self._hook = hook
        self._ignore = Ignore(ignore) if ignore else None

    def unmatched(self) -> tuple[str, ...]:
        """Return the `ignore` patterns that have matched nothing so far."""
        return self._ignore.unmatched() if self._ignore else ()

    def _position(self, event: str) -> FieldPosition | None:
        return self._ignore.event(event) if self._ignore else None


class Encoder(_Events):
    """Encodes the events of a declared scenario. It keeps nothing, so threads may share one."""

    def event(self, name: str, payload: object) -> bytes:
        """Return one event as a line of JSON. Raise `Unencodable` if it has no canonical form."""
        at = self._position(name)
        try:
            return _with_room(lambda: written(name, Walk(self._hook).element(payload, at)))
        except Unencodable as error:
            error.event = name
            raise error.with_traceback(None) from error.__cause__
        except Exception as error:
            refusal = Unencodable(f"{type(error).__name__} while reading it. Emit plainer data.")
            refusal.event = name
            raise refusal from error


class LenientEncoder(_Events):
    """Encodes the values that unchanged tests happen to see, and refuses none.

    Its methods raise `OverLimit` once a test has used up its values.
    """

    def __init__(
        self,
        *,
        hook: Hook | None = None,
        ignore: Sequence[str] = (),
        walk: type[LenientWalk] = LenientWalk,
    ) -> None:
        super().__init__(hook=hook, ignore=ignore)
        self._walk = walk
        self.shared = SharedState()  # The driver gives each test a new one.

    def event(self, name: str, payload: object) -> bytes:
        """Return one event as a line of JSON."""
        at = self._position(name)
        return self._encoded(name, lambda walk: written(name, walk.element(payload, at)))

    def call_event(self, name: str, function: str, value: object, *, ordered: bool = True) -> bytes:
        """Return the event `{function: value}`. Unless `ordered`, no other event bears on it."""
        if short := self.short_event(name, function, value):
            return short
        at = self._position(name)

        def line(walk: LenientWalk) -> bytes:
            if at is not None and at.ignored:
                return written(name, {"$ignored": None})
            walk.is_in_object = self.shared.is_narrow and function.endswith(".__init__")
            entry = walk.entry(function, value, at)
            return written(name, {_key(function): entry[1]} if entry else {})

        return self._encoded(name, line, follows_objects=ordered)

    def short_event(self, name: str, function: str, value: Any) -> bytes | None:
        """Return the event `{function: value}` for a number, a truth value, None or `{}`."""
        if self._ignore and self._ignore.event(name) is not None:
            return None
        kind = type(value)
        if kind is int and _SMALL < value < BIG:
            return b"%s%d}]\n" % (_opening(name, function), value)
        if value is None or kind is bool:
            return _opening(name, function) + _ENDINGS[value]
        if kind is float and value - value == 0:
            return b"%s%r}]\n" % (_opening(name, function), value)
        if kind is dict and not value:
            return _opening(name, function) + b"{}}]\n"
        return None

    def as_attributes(self, value: object, attributes: Pairs) -> Pairs:
        """Return those of a value's attributes that the trace holds, in its order."""
        if not self.shared.is_narrow:
            return attributes
        return without_bookkeeping(value, attributes)

    def public_view(self, name: str, path: Sequence[str], value: object) -> Tree:
        """Return the tree of a value at this field of an event, without private attributes."""
        at = self._position(name)
        for segment in path:
            at = at if at is None or at.ignored else at.below(segment)
        walk = self._walk(self._hook, self.shared, follows_objects=False, public_only=True)
        try:
            tree = _with_room(lambda: walk.element(value, at))
        except Exception:
            return None
        walk.finish()
        return tree

    def _encoded(
        self, name: str, line: Callable[[LenientWalk], bytes], *, follows_objects: bool = True
    ) -> bytes:
        def attempt() -> bytes:
            walk = self._walk(self._hook, self.shared, follows_objects=follows_objects)
            encoded = line(walk)
            walk.finish()
            return encoded

        try:
            return _with_room(attempt)
        except Exception:  # The stack is full, or another thread changed the value meanwhile.
            return written(name, {"$cut": None})


def _with_room(encode: Callable[[], _T]) -> _T:
    """Call `encode`, with more stack if need be. The caller's depth must not change an event."""
    # A tree is many objects and no garbage. Other threads may be switching the collector too.
    pauses = get_ident() == _MAIN_THREAD and gc.isenabled()
    if pauses:
        gc.disable()
    try:
        return encode()
    except RecursionError:
        limit = getrecursionlimit()
        setrecursionlimit(limit)  # Fails now if the limit could not be put back later.
        setrecursionlimit(limit + MAX_DEPTH * _FRAMES_PER_LEVEL)
        try:
            return encode()
        finally:
            setrecursionlimit(limit)
    finally:
        if pauses:
            gc.enable()


def written(name: str, tree: Tree) -> bytes:
    """Return the line for an event whose payload is already encoded."""
    # Only the name of an event or a class can still hold a lone surrogate.
    return f"[{quote(name)},{dumps(tree)}]\n".encode("utf-8", "backslashreplace")


@lru_cache(maxsize=4096)
def _key(function: str) -> str:
    """Return the key of a call's event. It may also be a path, or the name of a mock."""
    return function if "/" in function else marked_if_private(function.lstrip("$"))


@lru_cache(maxsize=4096)
def _opening(name: str, function: str) -> bytes:
    """Return the bytes before the value, in the line of the event `{function: value}`."""
    return written(name, {_key(function): None}).removesuffix(b"null}]\n")


def plain(value: object) -> Tree:
    """Return the JSON tree that a declared scenario's trace would hold for `value`."""
    return loads(Encoder().event("value", value))[1]
