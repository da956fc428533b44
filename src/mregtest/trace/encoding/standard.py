"""Encodes the classes of the standard library.

A reader takes the walk, the standard class `base`, the value and its position. It reads the value
through `base`, so that no method of a subclass runs.
"""

from __future__ import annotations

from collections.abc import Callable
from gc import get_referents
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, TypeAlias

from mregtest.trace.encoding import raw
from mregtest.trace.tree import Tree

if TYPE_CHECKING:
    from mregtest.trace.encoding.walk import Walk
    from mregtest.trace.field_paths import FieldPosition

Reader: TypeAlias = Callable[["Walk", Any, Any, "FieldPosition | None"], Tree]

_ZONE_LIBRARIES = ("datetime", "zoneinfo", "dateutil", "pytz", "pydantic_core")


def leaf(tag: str, content: Callable[[Any, Any], object]) -> Reader:
    """Return a reader that writes `{tag: content(base, value)}`, with no field to ignore."""
    return lambda walk, base, value, at: {tag: walk.value(content(base, value), None)}


def _exact(method: str) -> Reader:
    """Return a reader that converts a value to its exact built-in type with this method."""
    return lambda walk, base, value, at: walk.value(getattr(base, method)(value), at)


def _wrapping(content: Callable[[Any, Any], object]) -> Reader:
    """Return a reader that writes the class's name and the value's `content`."""

    def read(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
        return {"$object": base.__name__, "$value": walk.value(content(base, value), at)}

    return read


def _slots(*names: str) -> Callable[[Any, Any], object]:
    """Return a function that lists these attributes of a value."""
    return lambda base, value: [raw.slot(base, name, value) for name in names]


def _name_only(tag: str, name: Callable[[Any], Any]) -> Reader:
    """Return a reader that writes only a name in a lenient walk, and refuses in a strict one."""

    def read(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
        if not walk.lenient:
            return walk.refuse(value)
        text = name(value)
        return {tag: walk.value(walk.name(text) if tag == "$function" else text, None)}

    return read


def _listed(base: Any, value: Any) -> list[Any]:
    return list(base.__iter__(value))


def _set(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    return {f"${base.__name__}": walk.members(_listed(base, value), at)}


def _deque(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    head = {"$object": "deque", "$value": walk.items(_listed(base, value), at)}
    limit = raw.slot(base, "maxlen", value)
    return walk.record(head, [] if limit is None else [("maxlen", limit)], at)


def _view(part: int | slice) -> Reader:
    """Return a reader for a dict view, which shows this part of each (key, value) pair."""
    return _wrapping(lambda _, view: [pair[part] for pair in raw.dict_pairs(_owner(view))])


def _owner(view: object) -> object:
    """Return the mapping behind a dict view or a mapping proxy."""
    return get_referents(view)[-1]


def _array(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    return {
        "$array": raw.slot(base, "typecode", value),
        "$value": walk.items(base.tolist(value), at),
    }


def _interpolation(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    """Encode one field of a t-string without its source text, so a rename changes no hash."""
    names = ("value", "conversion", "format_spec")
    fields = [(name, raw.slot(base, name, value)) for name in names]
    return walk.record({"$object": "Interpolation"}, fields, at)


def _memoryview(base: Any, value: memoryview) -> object:
    flat = value.format == "B" and value.ndim == 1
    return value.tobytes() if flat else value.tolist()


def _moment(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    """Encode a datetime or a time in ISO 8601, followed by its zone's name and its fold."""
    parts = ["hour", "minute", "second", "microsecond", "tzinfo"]
    if base.__name__ == "datetime":
        parts = ["year", "month", "day", *parts]
    *numbers, zone = (getattr(base, part).__get__(value) for part in parts)
    fold = base.fold.__get__(value)
    may_call_zone = zone is None or not walk.lenient or _is_library_zone(zone)
    moment = base(*numbers, zone if may_call_zone else None, fold=fold)
    text = moment.isoformat()
    if zone is not None:
        label = zone_label(zone) if may_call_zone else raw.class_name(type(zone))
        if label:
            text += f"[{label}]"
    if fold:
        text += " fold"
    return {f"${base.__name__}": walk.text(text)}


def _is_library_zone(zone: object) -> bool:
    """Return True if a time zone's methods are a known library's, and so are safe to call."""
    return raw.module_name(type(zone)).partition(".")[0] in _ZONE_LIBRARIES


def zone_label(zone: Any) -> str:
    """Return the name that tells a zone from others with the same offset, which may be empty."""
    kind = raw.class_name(type(zone))
    if kind == "timezone":
        name: str = zone.tzname(None)
        return "" if name == type(zone)(zone.utcoffset(None)).tzname(None) else name
    return str(getattr(zone, "key", None) or getattr(zone, "zone", None) or kind)


def _zone(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    if walk.lenient and not _is_library_zone(value):
        return walk.refuse(value)
    offset = value.utcoffset(None)
    seconds = None if offset is None else offset.total_seconds()
    return {"$zone": walk.value([zone_label(value), seconds], None)}


def _path(tag: str) -> Reader:
    def text(base: Any, value: Any) -> str:
        written: str = base.__str__(value)
        return written.replace("\\", "/") if "Windows" in base.__name__ else written

    return leaf(tag, text)


def _uuid(base: Any, value: Any) -> str:
    return str(base(int=raw.slot(base, "int", value)))


def _text(base: Any, value: Any) -> str:
    text: str = base.__str__(value)
    return text


def _function_name(function: object) -> object:
    """Return the qualified name of a function, or of the function behind a method."""
    while type(function) is MethodType:
        function = function.__func__
    if type(function) is FunctionType:
        return function.__qualname__
    return raw.class_name(type(function))


def _module_name(module: object) -> object:
    return raw.slot(type(raw), "__dict__", module).get("__name__")


def _iterator(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    """Encode what an iterator over a built-in container has yet to give, and consume nothing."""
    if not walk.lenient:
        return walk.refuse(value)
    _, (items,), *state = value.__reduce__()
    if state and state[0] is not None:
        is_reversed = "reverse" in base.__name__
        items = items[: state[0] + 1][::-1] if is_reversed else items[state[0] :]
    is_set = base.__name__ == "set_iterator"
    content = {"$set": walk.members(list(items), at)} if is_set else walk.items(items, at)
    return {"$object": "iterator", "$value": content}


ITERATORS: dict[str, Reader] = dict.fromkeys(
    (
        f"builtins.{kind}iterator"
        for kind in (
            "list_",
            "list_reverse",
            "tuple_",
            "set_",
            "dict_key",
            "dict_value",
            "dict_item",
        )
    ),
    _iterator,
)

# Readers for classes whose subclasses belong to the library, and are encoded like their base.
FAMILIES: dict[str, Reader] = {
    "builtins.dict_keys": _view(0),
    "builtins.dict_values": _view(1),
    "builtins.dict_items": _view(slice(None)),
    "builtins.function": _name_only("$function", _function_name),
    "builtins.method": _name_only("$function", _function_name),
    "builtins.builtin_function_or_method": _name_only("$function", lambda value: value.__name__),
    "builtins.module": _name_only("$module", _module_name),
    "datetime.tzinfo": _zone,
    "pydantic._BaseUrl": leaf("$url", _text),
    "pydantic_core.Url": leaf("$url", _text),
}

# Readers for classes that users may subclass. A subclass adds its name and its attributes.
READERS: dict[str, Reader] = {
    "builtins.int": _exact("__int__"),
    "builtins.float": _exact("__float__"),
    "builtins.str": _exact("__str__"),
    "builtins.bytes": _exact("__bytes__"),
    "builtins.list": lambda walk, base, value, at: walk.items(_listed(base, value), at),
    "builtins.tuple": lambda walk, base, value, at: {
        "$tuple": walk.items(_listed(base, value), at)
    },
    "builtins.dict": lambda walk, base, value, at: walk.mapping(raw.dict_pairs(value), at),
    "builtins.set": _set,
    "builtins.frozenset": _set,
    "builtins.bytearray": _wrapping(lambda base, value: bytes(base.copy(value))),
    "builtins.memoryview": _wrapping(_memoryview),
    "builtins.mappingproxy": _wrapping(lambda base, value: _owner(value)),
    "builtins.frozendict": _wrapping(lambda base, value: dict(base.items(value))),
    "builtins.complex": leaf("$complex", _slots("real", "imag")),
    "builtins.range": leaf("$range", _slots("start", "stop", "step")),
    "builtins.slice": leaf("$slice", _slots("start", "stop", "step")),
    "builtins.ellipsis": leaf("$constant", lambda base, value: "Ellipsis"),
    "builtins.NotImplementedType": leaf("$constant", lambda base, value: "NotImplemented"),
    "array.array": _array,
    "collections.deque": _deque,
    "datetime.date": leaf("$date", lambda base, value: base.isoformat(value)),
    "datetime.datetime": _moment,
    "datetime.time": _moment,
    "datetime.timedelta": leaf("$timedelta", _slots("days", "seconds", "microseconds")),
    # The context chooses the case of the exponent.
    "decimal.Decimal": leaf("$decimal", lambda base, value: _text(base, value).replace("e", "E")),
    "fractions.Fraction": leaf("$fraction", _slots("_numerator", "_denominator")),
    "io.BytesIO": _wrapping(lambda base, value: base.getvalue(value)),
    "io.StringIO": _wrapping(lambda base, value: base.getvalue(value)),
    "pathlib.PosixPath": _path("$path"),
    "pathlib.WindowsPath": _path("$path"),
    "pathlib.PurePosixPath": _path("$posixpath"),
    "pathlib.PureWindowsPath": _path("$windowspath"),
    "re.Pattern": leaf("$pattern", _slots("pattern", "flags")),
    "re.Match": leaf("$match", lambda base, value: [*value.span(), value[0], *value.groups()]),
    "string.templatelib.Template": _wrapping(_listed),
    "string.templatelib.Interpolation": _interpolation,
    "uuid.UUID": leaf("$uuid", _uuid),
    **{
        f"ipaddress.IPv{version}{kind}": leaf(f"$ip{kind.lower()}", _text)
        for version in (4, 6)
        for kind in ("Address", "Network", "Interface")
    },
}
