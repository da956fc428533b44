"""Finds what outlives a call, remembers it, and puts it back."""

import operator
import os
import random
import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from types import CellType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from mregtest.interpreter import cpython_names
from mregtest.interpreter.library_files import is_suspect
from mregtest.trace.encoding.raw import SCALARS, attributes_of, class_attribute, own_dictionary
from mregtest.trace.state.parts import in_cell, in_context, items_of

_CACHE_WRAPPER = cpython_names.lookup("functools:_lru_cache_wrapper")
_MOST_OBJECTS = 500_000
_LARGEST_ARRAY = 1 << 20
_TOOLS = ("_pytest", "pluggy", "mregtest", "importlib", "_frozen_importlib")
_ABSENT = object()
# What programs configure in the standard library. The rest of it is not looked into.
_STANDARD_SETTINGS = (
    *("sys.path", "logging.root", "copyreg.dispatch_table", "mimetypes._db"),
    "xml.etree.ElementTree._namespace_map",
)
_DECIMAL_SETTINGS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")


class StateLocation(NamedTuple):
    """One thing that a call can change: a container's contents, or what one name is bound to."""

    key: str  # The name that a report shows, such as "shop.CACHE".
    read: Callable[[], list[Any]]  # Returns what it holds now.
    saved: list[Any]  # What it held when the snapshot was taken.
    restore: Callable[[], object]

    @property
    def changed(self) -> bool:
        return not same_items(self.saved, self.read())


def same_items(old: list[Any], new: list[Any]) -> bool:
    """Return True if the lists hold the same objects, or equal scalars, in the same order."""
    return len(old) == len(new) and (
        all(map(operator.is_, old, new)) or all(map(_same_item, old, new))
    )


def _same_item(old: object, new: object) -> bool:
    return old is new or (type(old) is type(new) and type(old) in SCALARS and old == new)


def _bind(owner: Any, name: str, value: object) -> None:
    """Set an attribute, or delete it if the value is absent, without running the user's code."""
    own = own_dictionary(owner)
    base: Any = type if issubclass(type(owner), type) else object
    if own is None or type(class_attribute(type(owner), name)) is MemberDescriptorType:
        base.__delattr__(owner, name) if value is _ABSENT else base.__setattr__(owner, name, value)
    elif value is _ABSENT:
        del own[name]
    else:
        own[name] = value


def _is_suspect_module(module: object) -> bool:
    file = (own_dictionary(module) or {}).get("__file__")
    return type(file) is str and is_suspect(file)


def suspect_modules() -> dict[str, ModuleType]:
    """Return the loaded modules that the user could change, by name."""
    return {
        name: module for name, module in list(sys.modules.items()) if _is_suspect_module(module)
    }


def _standard_settings() -> Iterator[tuple[str, object]]:
    """Yield the name and value of each of the standard library's settings that is loaded."""
    for key in _STANDARD_SETTINGS:
        module, _, name = key.rpartition(".")
        if (value := getattr(sys.modules.get(module), name, None)) is not None:
            yield key, value
    if logging := sys.modules.get("logging"):
        yield "logging.Logger.manager", logging.Logger.manager


class Snapshot:
    """The saved state of all that suspect modules can reach, each under its shortest name."""

    def __init__(self) -> None:
        self._containers: list[StateLocation] = []
        self._namespaces: dict[str, tuple[object, dict[str, Any]]] = {}
        self._modules = suspect_modules()
        self._remember_process()
        queue: deque[tuple[str, object]] = deque(sorted(self._modules.items()))
        seen: dict[int, object] = {
            id(known): known for known in (sys.modules, *sys.modules.values())
        }
        seen[id(os.environ)] = os.environ
        for key, value in _standard_settings():
            seen[id(value)] = value
            queue.append((key, value))
        while queue and len(seen) < _MOST_OBJECTS:
            key, value = queue.popleft()
            for suffix, part in self._remember(key, value):
                if type(part) not in SCALARS and id(part) not in seen:
                    seen[id(part)] = part
                    queue.append((key + suffix, part))
        self._seen = seen

    def covers(self, value: object) -> bool:
        """Return True if a change to this object would show at a location of its own."""
        return id(value) in self._seen and type(value) is not _CACHE_WRAPPER

    def changed(self) -> list[StateLocation]:
        """Return the locations that no longer hold what was saved."""
        found = [location for location in self._containers if location.changed]
        for key, (owner, saved) in self._namespaces.items():
            now = attributes_of(owner)
            found += [
                self._binding(key, name)
                for name in {**saved, **now}
                if not _same_item(saved.get(name, _ABSENT), now.get(name, _ABSENT))
                and not issubclass(type(now.get(name)), ModuleType)
                and name != "__warningregistry__"
            ]
        return found

    def find(self, key: str) -> StateLocation | None:
        """Return the location with this key, or None if there is none."""
        owner, _, name = key.rpartition(".")
        found = next((location for location in self._containers if location.key == key), None)
        return found or (self._binding(owner, name) if owner in self._namespaces else None)

    def _binding(self, key: str, name: str) -> StateLocation:
        """Return the location of one attribute of the object that is saved under `key`."""
        owner, names = self._namespaces[key]
        saved = names.get(name, _ABSENT)
        live = vars(owner) if issubclass(type(owner), type | ModuleType) else None
        return StateLocation(
            f"{key}.{name}",
            lambda: [(attributes_of(owner) if live is None else live).get(name, _ABSENT)],
            [saved],
            partial(_bind, owner, name, saved),
        )

    def _add_location(
        self, key: str, read: Callable[[], list[Any]], write: Callable[..., object]
    ) -> None:
        """Save what `read` returns now. Restoring the location passes that to `write`."""
        saved = read()
        self._containers.append(StateLocation(key, read, saved, partial(write, saved)))

    def _remember_process(self) -> None:
        """Save the environment, working directory, global generator and decimal context."""

        def variables() -> list[Any]:
            # pytest keeps the name of the running test in the environment.
            return [
                os.fsencode(repr([pair for pair in os.environ.items() if "PYTEST" not in pair[0]]))
            ]

        def restore_variables(_: object, saved: dict[str, str] = os.environ.copy()) -> None:  # noqa: B008
            os.environ.clear()
            os.environ.update(saved)

        self._add_location("os.environ", variables, restore_variables)
        self._add_location(
            "the working directory", lambda: [os.getcwd()], lambda saved: os.chdir(*saved)
        )
        self._remember_contents("the global random generator", cpython_names.lookup("random:_inst"))
        if decimal := sys.modules.get("decimal"):

            def settings() -> list[Any]:
                return [getattr(decimal.getcontext(), name) for name in _DECIMAL_SETTINGS]

            def restore_settings(saved: list[Any]) -> None:
                for name, value in zip(_DECIMAL_SETTINGS, saved, strict=True):
                    setattr(decimal.getcontext(), name, value)

            self._add_location("the decimal context", settings, restore_settings)

    def _remember(self, key: str, value: Any) -> Iterator[tuple[str, object]]:
        """Save a value, and yield each of its parts with what that part adds to the key."""
        kind = type(value)
        module = vars(value if issubclass(kind, type) else kind).get("__module__")
        if issubclass(kind, type) and not (type(module) is str and module in self._modules):
            return
        if type(module) is str and module.partition(".")[0] in _TOOLS:
            return
        self._remember_contents(key, value)
        names = attributes_of(value)
        if names or own_dictionary(value) is not None:
            self._namespaces[key] = (value, names)
        yield from items_of(value)
        for name, part in names.items():
            if type(name) is str and name not in ("__builtins__", "__annotations__"):
                yield f".{name}", part

    def _remember_contents(self, key: str, value: Any) -> None:
        """Save the contents of a container, a cell, a cache or a random generator."""
        kind = type(value)
        base: Any
        if issubclass(kind, dict):
            base = OrderedDict if issubclass(kind, OrderedDict) else dict
            read = lambda: [*base.keys(value), *base.values(value)]  # noqa: E731
            self._add_location(key, read, partial(_refill_mapping, base, value))
        elif base := next(
            (cls for cls in (list, deque, set, bytearray) if issubclass(kind, cls)), None
        ):
            self._add_location(key, lambda: [*base.__iter__(value)], partial(_refill, base, value))
        elif kind is CellType:
            self._add_location(key, partial(in_cell, value), partial(_refill_cell, value))
        elif kind is ContextVar:
            self._add_location(
                key, partial(in_context, value), lambda saved: [*map(value.set, saved)]
            )
        elif kind is _CACHE_WRAPPER:
            # The wrapper stands for its entries, which only the garbage collector can list.
            read = lambda: [value.cache_info().currsize, value]  # noqa: E731
            self._add_location(f"the cache of {key}", read, lambda _: value.cache_clear())
        elif issubclass(kind, random.Random) and kind is not random.SystemRandom:
            state = random.Random.getstate(value)
            read = lambda: [hash(random.Random.getstate(value))]  # noqa: E731
            self._add_location(key, read, lambda _: random.Random.setstate(value, state))
        elif str(vars(kind).get("__module__", kind.__module__)).startswith("numpy"):
            self._remember_numpy(key, value)

    def _remember_numpy(self, key: str, value: Any) -> None:
        """Save a small NumPy array, or the state of a NumPy generator."""
        name = type(value).__name__
        if name == "ndarray" and value.flags.writeable and value.nbytes <= _LARGEST_ARRAY:
            copy = value.copy()
            self._add_location(
                key, lambda: [value.tobytes()], lambda _: value.__setitem__(..., copy)
            )
        elif name in ("Generator", "RandomState"):
            bits = value._bit_generator
            state = bits.state
            self._add_location(
                key,
                lambda: [
                    part.tobytes() if hasattr(part, "tobytes") else part
                    for part in _generator_state(bits)
                ],
                lambda _: setattr(bits, "state", state),
            )


def _generator_state(bits: Any) -> list[Any]:
    return list(bits.state["state"].values())


def _refill_cell(cell: CellType, saved: list[Any]) -> None:
    if saved:
        cell.cell_contents = saved[0]


def _refill(base: Any, container: Any, saved: list[Any]) -> None:
    base.clear(container)
    (base.update if base is set else base.extend)(container, saved)


def _refill_mapping(base: Any, mapping: object, saved: list[Any]) -> None:
    base.clear(mapping)
    for name, value in zip(saved[: len(saved) // 2], saved[len(saved) // 2 :], strict=True):
        base.__setitem__(mapping, name, value)
