"""Encodes the values of NumPy and pandas.

Neither library is imported here. If one of its values exists, it is already in `sys.modules`.
"""

from __future__ import annotations

from collections.abc import Iterator
from sys import modules
from typing import TYPE_CHECKING, Any

from mregtest.trace.encoding import raw
from mregtest.trace.encoding.standard import Reader, leaf, zone_label
from mregtest.trace.tree import Tree

if TYPE_CHECKING:
    from mregtest.trace.encoding.walk import Walk
    from mregtest.trace.field_paths import FieldPosition

_ELEMENTS_AT_ONCE = 1 << 18


def _dtype_name(dtype: Any) -> str:
    """Return a dtype's name without byte order, padding or text width, which are only storage."""
    if dtype.names is not None:
        return "record"
    return str({"U": "str", "T": "str", "S": "bytes"}.get(dtype.kind, dtype.name))


def _elements(walk: Walk, array: Any, at: FieldPosition | None) -> Tree:
    """Encode an array's elements as nested lists, or as a digest if there are many."""
    dtype = array.dtype
    if dtype.names is not None:
        return walk.mapping([(name, array[name]) for name in dtype.names], at)
    # The bytes of a long double include padding, and no Python number can hold its value.
    is_extended = dtype.char in "gG"
    if array.size > walk.listed_elements and dtype.kind in "biufcmM" and not is_extended:
        return walk.packed(_blocks(array))
    if dtype.kind == "m":
        array = array.astype("int64")
    elif dtype.kind == "M" or is_extended:
        array = array.astype(str)
    return walk.value(walk.listed_array(array), at)


def _blocks(array: Any) -> Iterator[bytes]:
    """Yield an array's numbers as little-endian bytes, row after row, a part at a time."""
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    for start in range(0, array.size, _ELEMENTS_AT_ONCE):
        part = flat[start : start + _ELEMENTS_AT_ONCE]
        yield part.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()


def _ndarray(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    array = base.view(value, type=base)
    head = {"$ndarray": _dtype_name(array.dtype), "$value": _elements(walk, array, at)}
    return walk.record(head, [("shape", list(array.shape))], at)


def _masked(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    """Encode a masked array without its masked elements, which are often uninitialised."""
    head = {"$masked": _dtype_name(value.dtype), "$value": walk.value(base.tolist(value), at)}
    return walk.record(head, [("shape", list(value.shape))], at)


def _scalar(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    array = modules["numpy"].asarray(value)
    return {"$numpy": _dtype_name(array.dtype), "$value": _elements(walk, array, at)}


def _column(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    """Encode the values of a Series, an Index or an extension array."""
    dtype = value.dtype
    if isinstance(dtype, modules["numpy"].dtype):
        return {"$column": _dtype_name(dtype), "$value": _elements(walk, value.to_numpy(), at)}
    head = {"$column": str(dtype), "$value": _elements(walk, value.to_numpy(dtype=object), at)}
    if dtype.name == "category":
        fields = [("categories", dtype.categories.tolist()), ("ordered", dtype.ordered)]
        return walk.record(head, fields, at)
    return head


def _index(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    names = list(value.names)
    named = any(name is not None for name in names)
    return walk.record(_column(walk, base, value, at), [("names", names)] if named else [], at)


def _series(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    series = value if type(value) is base else base(value)
    head = {"$object": "Series", "$value": _column(walk, base, series, at)}
    return walk.record(head, [("name", series.name), ("index", series.index)], at)


def _frame(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    """Encode a DataFrame. Its columns are fields, so that `ignore` can name one."""
    frame = value if type(value) is base else base(value)
    columns = [(label, _values(column)) for label, column in frame.items()]
    head = {"$object": "DataFrame", "$value": walk.mapping(columns, at)}
    fields = [("index", frame.index)]
    if any(name is not None for name in frame.columns.names):
        fields.append(("names", list(frame.columns.names)))
    return walk.record(head, fields, at)


def _values(column: Any) -> object:
    """Return a column's values without its index."""
    return column.to_numpy() if isinstance(column.dtype, modules["numpy"].dtype) else column.array


def _timestamp(base: Any, value: Any) -> str:
    """Return a Timestamp in ISO 8601, followed by the name of its zone."""
    label = "" if value.tzinfo is None else zone_label(value.tzinfo)
    return str(base.isoformat(value)) + (f"[{label}]" if label else "")


FAMILIES: dict[str, Reader] = {
    "numpy.ndarray": _ndarray,
    "numpy.MaskedArray": _masked,
    "numpy.generic": _scalar,
    # These two list a builtin before their NumPy ancestors.
    "numpy.str_": _scalar,
    "numpy.bytes_": _scalar,
    "numpy.dtype": leaf("$dtype", lambda base, value: str(value)),
    "pandas.DataFrame": _frame,
    "pandas.Series": _series,
    "pandas.Index": _index,
    "pandas.ExtensionArray": _column,
    "pandas.Timestamp": leaf("$timestamp", _timestamp),
    "pandas.Timedelta": leaf("$duration", lambda base, value: base.isoformat(value)),
    "pandas.Period": leaf("$period", lambda base, value: [str(value), value.freqstr]),
    "pandas.Interval": leaf(
        "$interval",
        lambda base, value: [raw.slot(base, name, value) for name in ("left", "right", "closed")],
    ),
    "pandas.NaTType": leaf("$constant", lambda base, value: "NaT"),
    "pandas.NAType": leaf("$constant", lambda base, value: "NA"),
}
