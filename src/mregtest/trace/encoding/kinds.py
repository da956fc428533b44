"""Chooses, once for each class, how its instances are encoded."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from mregtest.interpreter.pytest_names import PYTEST_PACKAGE
from mregtest.trace.encoding import raw, scientific, standard, tables
from mregtest.trace.encoding.plain_classes import plain_class
from mregtest.trace.tree import Tree

if TYPE_CHECKING:
    from mregtest.trace.encoding.walk import Walk
    from mregtest.trace.field_paths import FieldPosition

Handler: TypeAlias = Callable[["Walk", Any, "FieldPosition | None"], Tree]

# Objects of these modules and classes describe the process or the test harness, not the result.
_PROCESS_STATE_CLASSES = (
    *("threading", "_thread", "queue", "concurrent", "multiprocessing", "subprocess.Popen"),
    *("_asyncio", "asyncio.events", "asyncio.locks", "asyncio.queues", "asyncio.transports"),
    *("asyncio.streams", "selectors", "_socket", "ssl", "_io", "tempfile", "weakref"),
    *("_weakrefset", "logging.Filterer", "logging.Manager", "unittest", "mock", PYTEST_PACKAGE),
)
_PROCESS_STATE_PREFIXES = tuple(f"{name}." for name in _PROCESS_STATE_CLASSES)
# The attributes of these classes are their content, so a strict trace may hold them.
_NAMESPACES = {
    *("types.SimpleNamespace", "argparse.Namespace", "subprocess.CompletedProcess"),
    *(f"collections.{name}" for name in ("ChainMap", "UserDict", "UserList", "UserString")),
}

_FIRST_FAMILIES = standard.FAMILIES | scientific.FAMILIES  # All that format 1 knows.
_FAMILIES = _FIRST_FAMILIES | standard.ITERATORS | tables.FAMILIES


@raw.once_for_each_class
def handler_for(cls: type) -> Handler:
    """Return the function that encodes instances of `cls`."""
    return _choose(cls, _FAMILIES)


@raw.once_for_each_class
def format_one_handler_for(cls: type) -> Handler:
    return _choose(cls, _FIRST_FAMILIES)


def _choose(cls: type, families: dict[str, standard.Reader]) -> Handler:
    """Build the handler for a class, from the names of its ancestors.

    Library classes are recognised by name, so that none has to be imported and a patched module
    changes nothing.
    """
    name = raw.class_name(cls)
    places = [(raw.module_name(base), raw.class_name(base)) for base in raw.ancestors(cls)]
    keys = [f"{_library(module)}.{base}" for module, base in places]
    if "enum.Enum" in keys:
        return _enum(cls, name, is_flag="enum.Flag" in keys)
    if "builtins.BaseException" in keys:
        return _exception(cls, name)
    if "builtins.type" in keys:
        return lambda walk, value, at: {"$class": walk.name(raw.class_name(value))}
    if "pydantic.BaseModel" in keys:
        return _model(cls, name)
    if "builtins.tuple" in keys and type(fields := raw.class_attribute(cls, "_fields")) is tuple:
        return _named_tuple(name, fields)
    for position, key in enumerate(keys):
        if read := families.get(key):
            return _through(position, read)
        if read := standard.READERS.get(key):
            is_subclass = position > 0
            return _subclass(cls, name, position, read) if is_subclass else _through(0, read)
    if any(f"{module}.{base}.".startswith(_PROCESS_STATE_PREFIXES) for module, base in places):
        return lambda walk, value, at: walk.refuse(value)
    if (declared := _declared_fields(cls)) is not None:
        return _dataclass(cls, name, declared)
    if not _NAMESPACES.isdisjoint(keys):
        return _namespace(cls, name)
    kind = plain_class(cls)
    return lambda walk, value, at: walk.plain_object(kind, value, at)


def _library(module: str) -> str:
    """Return the top-level package, since libraries move their classes between submodules."""
    if module == "string.templatelib":  # `string` itself has another class called Template.
        return module
    return module.partition(".")[0].lstrip("_")


def _through(position: int, read: standard.Reader) -> Handler:
    """Return a handler that reads a value as its ancestor at `position` in the MRO."""
    return lambda walk, value, at: read(walk, raw.ancestors(type(value))[position], value, at)


def _subclass(cls: type, name: str, position: int, read: standard.Reader) -> Handler:
    """Return a handler for a subclass of a standard class: its base value and its attributes."""
    as_base = _through(position, read)
    attributes = raw.attribute_reader(cls, raw.ancestors(cls)[position])

    def encode(walk: Walk, value: object, at: FieldPosition | None) -> Tree:
        head = {"$object": walk.name(name), "$value": as_base(walk, value, at)}
        return walk.attributes(head, value, lambda: raw.without_typing(attributes(value)), at)

    return encode


def _by_name(pairs: raw.Pairs) -> dict[str, Any]:
    return {name: value for name, value in pairs if type(name) is str}


def _namespace(cls: type, name: str) -> Handler:
    """Return a handler for a class whose attributes are its content."""
    attributes = raw.attribute_reader(cls)

    def encode(walk: Walk, value: object, at: FieldPosition | None) -> Tree:
        fields = raw.without_typing(attributes(value))
        return walk.namespace({"$object": walk.name(name)}, value, fields, at)

    return encode


def _declared_fields(cls: type) -> list[str] | None:
    """Return the field names of a dataclass or an attrs class, or None for any other."""
    fields = raw.class_attribute(cls, "__dataclass_fields__")
    if type(fields) is dict:
        return [name for name, field in fields.items() if field._field_type.name == "_FIELD"]
    fields = raw.class_attribute(cls, "__attrs_attrs__")
    if issubclass(type(fields), tuple):
        return [field.name for field in fields]
    return None


def _dataclass(cls: type, name: str, declared: list[str]) -> Handler:
    attributes = raw.attribute_reader(cls)

    def encode(walk: Walk, value: object, at: FieldPosition | None) -> Tree:
        stored = _by_name(attributes(value))
        if not walk.lenient:  # A field may be a class default or a descriptor.
            absent = [field for field in declared if field not in stored]
            stored |= {field: getattr(value, field) for field in absent if hasattr(value, field)}
        fields = [(field, stored[field]) for field in declared if field in stored]
        return walk.record({"$dataclass": walk.name(name)}, fields, at)

    return encode


def _model(cls: type, name: str) -> Handler:
    """Return a handler for a Pydantic model."""
    attributes = raw.attribute_reader(cls)

    def encode(walk: Walk, value: object, at: FieldPosition | None) -> Tree:
        stored = _by_name(attributes(value))
        declared = raw.class_attribute(type(value), "__pydantic_fields__")
        if type(declared) is not dict:  # Pydantic has that attribute only from 2.10.
            declared = [field for field in stored if not field.startswith("_")]
        fields = [(field, stored[field]) for field in declared if field in stored]
        extra = stored.get("__pydantic_extra__") or {}
        return walk.record({"$model": walk.name(name)}, fields + raw.dict_pairs(extra), at)

    return encode


def _named_tuple(name: str, fields: tuple[object, ...]) -> Handler:
    def encode(walk: Walk, value: Any, at: FieldPosition | None) -> Tree:
        pairs = list(zip(fields, tuple.__iter__(value), strict=True))
        return walk.record({"$namedtuple": walk.name(name)}, pairs, at)

    return encode


def _enum(cls: type, name: str, *, is_flag: bool) -> Handler:
    attributes = raw.attribute_reader(cls)

    def encode(walk: Walk, value: object, at: FieldPosition | None) -> Tree:
        stored = _by_name(attributes(value))
        member, inner = stored["_name_"], stored["_value_"]
        # The names of combined flags differ between Pythons.
        tree = {
            "$enum": walk.name(name if is_flag or type(member) is not str else f"{name}.{member}")
        }
        if any(type(inner) is scalar for scalar in (int, str, float, bytes)):
            tree["$value"] = walk.value(inner, None)
        return tree

    return encode


def _exception(cls: type, name: str) -> Handler:
    attributes = raw.attribute_reader(cls)

    def encode(walk: Walk, value: object, at: FieldPosition | None) -> Tree:
        fields = [("args", list(raw.slot(BaseException, "args", value)))]
        if issubclass(type(value), OSError):
            paths = [(part, raw.slot(OSError, part, value)) for part in ("filename", "filename2")]
            fields += [pair for pair in paths if pair[1] is not None]
        head = walk.record({"$exception": walk.name(name)}, fields, at)
        return walk.attributes(head, value, lambda: attributes(value), at)

    return encode
