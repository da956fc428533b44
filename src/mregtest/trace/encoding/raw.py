"""Reads classes and objects without running their code.

`getattr`, `isinstance`, `vars` and even hashing a class can all reach a user's override, so these
functions use the descriptors of `type` and of the built-in classes directly.
"""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from gc import get_referents
from threading import local
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any, TypeAlias, TypeVar
from weakref import ref

_T = TypeVar("_T")
Pairs: TypeAlias = list[tuple[Any, Any]]

SCALARS = frozenset({str, bytes, int, float, complex, bool, type(None)})

ancestors: Callable[[type], tuple[type, ...]] = vars(type)["__mro__"].__get__
namespace: Callable[[type], Mapping[str, Any]] = vars(type)["__dict__"].__get__
_qualname = vars(type)["__qualname__"].__get__
_module = vars(type)["__module__"].__get__


def once_for_each_class(find: Callable[[type], _T]) -> Callable[[type], _T]:
    """Cache a function of a class, without hashing the class or keeping it alive."""
    results: dict[int, tuple[_T, ref[type]]] = {}

    @wraps(find)
    def cached(cls: type) -> _T:
        known = results.get(id(cls))
        if known is None or known[1]() is not cls:
            known = results[id(cls)] = find(cls), ref(cls)
        return known[0]

    return cached


def class_name(cls: type) -> str:
    """Return a class's qualified name, as an exact `str`."""
    return str.__str__(_qualname(cls))


def module_name(cls: type) -> str:
    """Return the name of a class's module, or "" if it has none."""
    try:
        name = _module(cls)
    except AttributeError:
        return ""
    return name if type(name) is str else ""


def class_attribute(cls: type, name: str) -> Any:
    """Return an attribute of a class or its ancestors, without calling a descriptor, or None."""
    for found in map(namespace, ancestors(cls)):
        if name in found:
            return found[name]
    return None


@once_for_each_class
def ancestor_names(cls: type) -> frozenset[str]:
    """Return "module.name" for a class and for each of its ancestors."""
    return frozenset(f"{module_name(base)}.{class_name(base)}" for base in ancestors(cls))


@once_for_each_class
def cached_properties(cls: type) -> frozenset[str]:
    """Return the names that an instance gets as attributes only once they are read."""
    members = (member for base in ancestors(cls)[:-1] for member in namespace(base).items())
    return frozenset(name for name, item in members if "cached" in class_name(type(item)).lower())


@once_for_each_class
def is_path_like(cls: type) -> bool:
    return class_attribute(cls, "__fspath__") is not None


def slot(base: type, name: str, value: object) -> Any:
    """Return an attribute as `base` stores it, even if a subclass overrides it."""
    return class_attribute(base, name).__get__(value)


def attribute_reader(
    cls: type, base: type = object, *, as_declared: bool = False
) -> Callable[[object], Pairs]:
    """Return a function that lists an instance's attributes as (name, value) pairs.

    The slots that `cls` adds to those of `base` come first, and then the instance's `__dict__`.
    Slots are sorted by name. With `as_declared` they are not, so that a rename moves none.
    """
    inherited = set(map(id, ancestors(base)))
    # Positions in the MRO are kept in place of the descriptors, which would keep the class alive.
    slots: list[tuple[int, str]] = []
    dict_owner = None
    for position, ancestor in reversed(list(enumerate(ancestors(cls)))):
        members = namespace(ancestor)
        kind: type = type(members.get("__dict__"))
        if kind is GetSetDescriptorType or kind is MemberDescriptorType:
            dict_owner = position
        if "__slots__" in members and id(ancestor) not in inherited:
            names = [name for name, item in members.items() if type(item) is MemberDescriptorType]
            names.sort()
            if as_declared and type(declared := members["__slots__"]) in (tuple, list):
                names.sort(key=partial(_place_among, declared))
            slots += [(position, name) for name in names]

    def read(value: object) -> Pairs:
        classes = ancestors(type(value))
        pairs = []
        for position, name in slots:
            try:
                pairs.append((name, namespace(classes[position])[name].__get__(value)))
            except AttributeError:
                continue
        if dict_owner is not None:
            pairs += dict.items(namespace(classes[dict_owner])["__dict__"].__get__(value))
        return pairs

    return read


_usual_reader = once_for_each_class(attribute_reader)


def attributes_of(value: Any) -> dict[str, Any]:
    """Return a copy of the attributes of a module, a class or an instance."""
    kind = type(value)
    if issubclass(kind, type):
        return dict(namespace(value))
    if issubclass(kind, local):  # Each thread has a dictionary of its own.
        return dict(own_dictionary(value) or ())
    try:
        return dict(_usual_reader(kind)(value))
    except (AttributeError, TypeError):  # A proxy that is written in C may have no real one.
        return {}


def _place_among(declared: Sequence[str], name: str) -> int:
    """Return the index of a slot in `__slots__`, where a name such as `__x` is not yet mangled."""
    for index, written in enumerate(declared):
        if name == written or (written.startswith("__") and name.endswith(written)):
            return index
    return len(declared)


def without_typing(pairs: Pairs) -> Pairs:
    """Drop `__orig_class__`, which `Box[int]()` sets in a form that differs between Pythons."""
    return [pair for pair in pairs if type(pair[0]) is not str or pair[0] != "__orig_class__"]


def dict_pairs(value: Any) -> Pairs:
    """Return the items of a dict or of any subclass, in the order in which it iterates."""
    pairs = list(dict.items(value))
    if not issubclass(type(value), OrderedDict):
        return pairs
    # Iterating an OrderedDict hashes its keys, which for most keys would run the user's code.
    if all(type(key) is str or type(key) is int for key, _ in pairs):
        keys = list(OrderedDict.__iter__(value))
    else:
        # An OrderedDict gives the garbage collector its keys in order, then each key and value
        # again.
        keys = get_referents(value)[-3 * len(pairs) : -2 * len(pairs)]
    by_identity = {id(pair[0]): pair for pair in pairs}
    if by_identity.keys() != set(map(id, keys)):
        return pairs
    return [by_identity[id(key)] for key in keys]


def own_dictionary(value: object) -> dict[str, Any] | None:
    """Return an object's `__dict__`, if it has one, without running the user's code."""
    base: Any = local if issubclass(type(value), local) else object
    try:
        found = base.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return None
    return found if type(found) is dict else None
