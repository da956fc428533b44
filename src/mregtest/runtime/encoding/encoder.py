"""Encodes events as lines of a trace."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from json import loads
from sys import getrecursionlimit, setrecursionlimit

from mregtest.model.comparison.field_paths import Ignore
from mregtest.model.comparison.tree import Tree, dumps, quote
from mregtest.runtime.encoding.walk import BIG, MAX_DEPTH, Unencodable, Walk

_FRAMES_PER_LEVEL = 12
_LONGEST_KEPT_KEY = 200


class Encoder:
    """Turns events into lines of a trace. It keeps nothing of an event, so threads may share one.

    A strict encoder, for declared scenarios, raises `Unencodable` for a value that has no canonical
    form. A lenient one, for the values that unchanged tests happen to see, writes a placeholder.
    """

    def __init__(
        self,
        *,
        lenient: bool,
        hook: Callable[[object], object | None] | None = None,
        ignore: Sequence[str] = (),
    ) -> None:
        self._lenient = lenient
        self._hook = hook
        self._ignore = Ignore(ignore) if ignore else None

    def unmatched(self) -> tuple[str, ...]:
        """Return the `ignore` patterns that have matched nothing so far."""
        return self._ignore.unmatched() if self._ignore else ()

    def event(self, name: str, payload: object) -> bytes:
        """Return one event as a line of JSON."""
        try:
            try:
                return self._line(name, payload)
            except RecursionError:
                # How deep the caller's stack happens to be must not change the line.
                limit = getrecursionlimit()
                setrecursionlimit(limit)  # Fails now if the limit could not be put back later.
                setrecursionlimit(limit + MAX_DEPTH * _FRAMES_PER_LEVEL)
                try:
                    return self._line(name, payload)
                finally:
                    setrecursionlimit(limit)
        except Unencodable as error:
            error.event = name
            raise error.with_traceback(None) from error.__cause__
        except Exception as error:
            if self._lenient:
                return f'[{quote(name)},{{"$cut":null}}]\n'.encode(errors="backslashreplace")
            refusal = Unencodable(f"{type(error).__name__} while reading it. Emit plainer data.")
            refusal.event = name
            raise refusal from error

    def _line(self, name: str, payload: object) -> bytes:
        at = self._ignore.event(name) if self._ignore else None
        if at is None and self._lenient and (line := _short_line(name, payload)):
            return line
        if at is not None and at.ignored:
            return _written(name, {"$ignored": None})
        return _written(name, Walk(self._lenient, self._hook).value(payload, at))


def _written(name: str, tree: Tree) -> bytes:
    """Return the line for an event whose payload is already encoded."""
    # Only the name of an event or a class can still hold a lone surrogate.
    return f"[{quote(name)},{dumps(tree)}]\n".encode("utf-8", "backslashreplace")


def _short_line(name: str, payload: object) -> bytes | None:
    """Return the line for a payload of one whole number or None, or None for any other.

    Most events of a test have that shape, so they are spared the general walk.
    """
    if type(payload) is not dict or len(payload) != 1:
        return None
    ((key, value),) = payload.items()
    if type(key) is not str or len(key) > _LONGEST_KEPT_KEY:
        return None
    if value is None:
        text = b"null"
    elif type(value) is int and abs(value) < BIG:
        text = b"%d" % value
    else:
        return None
    before, after = _around_value(name, key)
    return before + text + after


@lru_cache(maxsize=4096)
def _around_value(name: str, key: str) -> tuple[bytes, bytes]:
    """Return the bytes before and after the value, in the line of an event with one field."""
    line = _written(name, Walk(lenient=True, hook=None).value({key: None}, None))
    before, _, after = line.rpartition(b"null")
    return before, after


def plain(value: object) -> Tree:
    """Return the JSON tree that a declared scenario's trace would hold for `value`."""
    return loads(Encoder(lenient=False).event("value", value))[1]
