"""A digest of what some globals of the code under audit hold after each test.

If a mutant and its control leave the same digest, the mutant has passed nothing on to later tests
through those globals.
"""

import marshal
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from gc import get_referents
from random import Random
from types import CodeType, FrameType, FunctionType, ModuleType, NoneType
from typing import Any

from blake3 import blake3

from mregtest.runtime.drivers.pytest.private_names import PYTEST_PACKAGE
from mregtest.runtime.encoding import LenientEncoder, raw
from mregtest.runtime.encoding.lenient import OverLimit
from mregtest.runtime.encoding.plain_classes import plain_class

# Past these, the digest would cost more than the run of the whole suite that it is to spare.
_VALUES_AT_FIRST, _VALUES_FOR_EACH_TEST = 100_000, 1_000
_BYTES_PER_VALUE = 1_000
_MARSHAL_VERSION = 2  # Later ones tell which strings are interned or shared.
# These are ids, since hashing a class could run its metaclass's code.
_SCALARS = frozenset(map(id, (int, str, bytes, float, complex, bool, NoneType)))
_CONTAINERS = (list, tuple, dict, set, frozenset, deque)
# From the objects of these packages, references lead to the whole session.
_HARNESS = ("logging", PYTEST_PACKAGE)


class GlobalsDigest:
    """Hashes all that can be reached from the globals. None of the user's code runs."""

    def __init__(self, names: Iterable[tuple[str, str]]) -> None:
        """Each name is that of a module, and of a global or a class attribute in it."""
        self._names = sorted(names)
        self._hasher = blake3()
        self._is_complete = True
        self._values_left = _VALUES_AT_FIRST
        self._classes: dict[int, tuple[type, bool]] = {}  # A metaclass may define `__hash__`.

    def add_present_state(self) -> None:
        self._values_left += _VALUES_FOR_EACH_TEST
        try:
            for description in self._descriptions() if self._is_complete else ():
                data = marshal.dumps(description, _MARSHAL_VERSION)
                self._hasher.update(data)
                self._values_left -= 1 + len(data) // _BYTES_PER_VALUE
                if self._values_left < 0:
                    raise OverLimit
        except (OverLimit, ValueError):  # A name may be of a class that cannot be marshalled.
            self._is_complete = False

    @property
    def digest(self) -> str | None:
        """The digest of all the states so far, or None if one could not be read in full."""
        return self._hasher.hexdigest() if self._is_complete else None

    def _descriptions(self) -> Iterator[Any]:
        pending = [_value_of(*name) for name in self._names]
        seen: dict[int, tuple[int, object]] = {}  # The object is kept, so its id stays its own.
        while pending:
            value = pending.pop()
            if id(type(value)) in _SCALARS:
                yield value
            elif id(value) in seen:
                yield [seen[id(value)][0]]
            else:
                seen[id(value)] = len(seen), value
                description, parts = self._describe(value)
                yield description, len(parts)
                pending += parts

    def _describe(self, value: Any) -> tuple[object, list[Any]]:
        """Return what an object holds itself, and the objects that it refers to."""
        kind = type(value)
        if issubclass(kind, type):
            return raw.class_name(value), []
        if kind is FunctionType:
            return value.__qualname__, [value.__closure__, value.__defaults__, value.__dict__]
        name, is_harness = raw.class_name(kind), raw.module_name(kind).startswith(_HARNESS)
        if is_harness or issubclass(kind, ModuleType | CodeType | FrameType):
            return name, []
        parts = get_referents(value)
        if issubclass(kind, dict):
            return name, [*parts, *dict.keys(value)]  # The collector leaves out strings as keys.
        if issubclass(kind, Random):
            return Random.getstate(value), parts
        if not issubclass(kind, _CONTAINERS) and self._hides_content(kind):
            return LenientEncoder().event(name, value), parts
        return name, parts

    def _hides_content(self, kind: type) -> bool:
        if id(kind) not in self._classes:
            self._classes[id(kind)] = kind, plain_class(kind).hides_content
        return self._classes[id(kind)][1]


def _value_of(module: str, name: str) -> object:
    """Return a global, or with a dotted name a class attribute. One that is absent is None."""
    first, _, attribute = name.partition(".")
    value = getattr(sys.modules.get(module), "__dict__", {}).get(first)
    return raw.namespace(value).get(attribute) if attribute and isinstance(value, type) else value
