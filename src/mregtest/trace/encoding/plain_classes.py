"""What can be read of a class that declares nothing about its content."""

import sys
from collections.abc import Callable
from struct import calcsize
from types import MemberDescriptorType
from typing import NamedTuple

from mregtest.interpreter.library_files import is_library
from mregtest.trace.encoding import raw

_POINTER = calcsize("P")
_HEAP_TYPE = 1 << 9  # The flag of a class that is not compiled into its module.

# These hold no result. What a generator or coroutine of the package gives is traced as it comes.
_NOT_DATA = frozenset(
    {
        *(
            "generator",
            "coroutine",
            "async_generator",
            "coroutine_wrapper",
            "async_generator_asend",
        ),
        *("cell", "code", "frame", "traceback", "property", "classmethod", "staticmethod", "super"),
        *("method-wrapper", "method_descriptor", "wrapper_descriptor", "getset_descriptor"),
        *("partial", "_lru_cache_wrapper", "attrgetter", "itemgetter", "methodcaller"),
        *("GenericAlias", "UnionType", "TypeVar", "Random", "SystemRandom", "count"),
        *("Context", "ContextVar", "Token", "Connection"),
    }
)


class PlainClass(NamedTuple):
    """How the instances of one class are read."""

    name: str
    read: Callable[[object], raw.Pairs]
    hides_content: bool  # Its instances keep data in native memory.
    is_standard: bool
    is_library: bool
    has_equality: bool
    is_service: bool


def plain_class(cls: type) -> PlainClass:
    name, module = raw.class_name(cls), raw.module_name(cls)
    # An extension that names no module for a class gets "builtins".
    is_unnamed = module == "builtins" and raw.slot(type, "__flags__", cls) & _HEAP_TYPE
    is_standard = module.partition(".")[0] in sys.stdlib_module_names and not is_unnamed
    names = {raw.class_name(ancestor) for ancestor in raw.ancestors(cls) if _is_standard(ancestor)}
    return PlainClass(
        name,
        raw.attribute_reader(cls, as_declared=True),
        hides_content=_has_native_fields(cls) and names.isdisjoint(_NOT_DATA),
        is_standard=is_standard,
        is_library=_is_installed(cls),
        has_equality="__eq__" in _defined(cls),
        is_service=is_service(cls),
    )


@raw.once_for_each_class
def is_service(cls: type) -> bool:
    """Return True for a library's class that is no value or container, as that of a connection."""
    return is_of_a_library(cls) and _defined(cls).isdisjoint({"__eq__", "__len__"})


def is_of_a_library(cls: type) -> bool:
    """Return True for a class of an installed package."""
    return _is_installed(cls) and not _is_standard(cls)


def _is_installed(cls: type) -> bool:
    file = getattr(sys.modules.get(raw.module_name(cls)), "__dict__", {}).get("__file__")
    return type(file) is str and is_library(file)


def _defined(cls: type) -> set[str]:
    return {key for ancestor in raw.ancestors(cls)[:-1] for key in raw.namespace(ancestor)}


def is_filled_by_init(cls: type) -> bool:
    """Return True if the instance that `__new__` gives has yet to get its content."""
    has_init = any("__init__" in raw.namespace(ancestor) for ancestor in raw.ancestors(cls)[:-1])
    return has_init and not _has_native_fields(cls)


def _is_standard(cls: type) -> bool:
    return raw.module_name(cls).partition(".")[0] in sys.stdlib_module_names


def _has_native_fields(cls: type) -> bool:
    """Return True if an instance is larger than its slots, dict and weak references explain."""
    spaces = [space for space in map(raw.namespace, raw.ancestors(cls)) if "__slots__" in space]
    pointers = sum(
        type(item) is MemberDescriptorType for space in spaces for item in space.values()
    )
    pointers += sum(
        raw.slot(type, name, cls) > 0 for name in ("__dictoffset__", "__weakrefoffset__")
    )
    size: int = raw.slot(type, "__basicsize__", cls)
    return size > object.__basicsize__ + _POINTER * pointers
