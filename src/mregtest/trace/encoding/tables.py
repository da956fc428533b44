"""Encodes the values of polars, pyarrow, SciPy's sparse matrices, xarray and torch by content.

None of these libraries is imported here, and neither is NumPy, which some of them do not need.
"""

from __future__ import annotations

import sys
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from mregtest.trace.encoding.standard import Reader
from mregtest.trace.tree import PACKED_TYPES, Tree

if TYPE_CHECKING:
    from mregtest.trace.encoding.walk import Walk
    from mregtest.trace.field_paths import FieldPosition

_ROWS_AT_ONCE = 1 << 16
_ARROW_NAMES = {"double": "float64", "float": "float32"}


class Column(Sequence[Any]):
    """The values of one column, which become Python objects a slice at a time."""

    def __init__(
        self, dtype: str, length: int, rows: Callable[[slice], list[Any]], *, has_nulls: bool
    ) -> None:
        self.dtype = dtype
        self._length = length
        self._rows = rows
        self._typecode = None if has_nulls else PACKED_TYPES.get(dtype)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, part: Any) -> Any:
        return self._rows(part)

    def encoded(self, walk: Walk, at: FieldPosition | None) -> Tree:
        """Return the tree of the values: a list, or a digest if they are many numbers."""
        if len(self) > walk.listed_elements and self._typecode not in (None, "?", "e"):
            return walk.packed(self._blocks())
        return walk.items(self, at)

    def _blocks(self) -> Iterator[bytes]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            numbers = array(str(self._typecode), self[start : start + _ROWS_AT_ONCE])
            if sys.byteorder == "big":
                numbers.byteswap()
            yield numbers.tobytes()


def _column(walk: Walk, base: Any, column: Column, at: FieldPosition | None) -> Tree:
    return {"$column": column.dtype, "$value": column.encoded(walk, at)}


def _polars_column(series: Any) -> Column:
    dtype = str(series.dtype)
    if getattr(series.dtype, "time_unit", None) == "ns":
        series = series.to_physical()  # Python's times have no nanoseconds.
    return Column(
        dtype.lower() if dtype.lower() in PACKED_TYPES else dtype,
        len(series),
        lambda part: series[part].to_list(),
        has_nulls=series.null_count() > 0,
    )


def _polars_series(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    head = {"$object": "Series", "$value": walk.value(_polars_column(value), at)}
    return walk.record(head, [("name", value.name)], at)


def _polars_frame(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    columns = [(series.name, _polars_column(series)) for series in value.get_columns()]
    return {"$object": "DataFrame", "$value": walk.mapping(columns, at)}


def _arrow_column(values: Any) -> Column:
    dtype = str(values.type)
    if "[ns" in dtype and hasattr(values.type, "unit"):
        values = values.cast("int64")  # Python's times have no nanoseconds.
    return Column(
        _ARROW_NAMES.get(dtype, dtype),
        len(values),
        lambda part: values[part].to_pylist(),
        has_nulls=values.null_count > 0,
    )


def _arrow_table(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    columns = list(zip(value.schema.names, map(_arrow_column, value.columns), strict=True))
    return {"$object": "Table", "$value": walk.mapping(columns, at)}


def _sparse(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    """Encode a sparse matrix by row and then by column, whichever format stores it."""
    entries = value.tocoo(copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    axes = getattr(entries, "coords", None) or (entries.row, entries.col)
    places = zip(*(axis.tolist() for axis in axes), strict=True)
    rows: dict[int, Any] = {}
    for (*outer, last), number in sorted(zip(places, entries.data.tolist(), strict=True)):
        row = rows
        for index in outer:
            row = row.setdefault(index, {})
        row[last] = number
    head = {"$sparse": value.dtype.name, "$value": walk.value(rows, at)}
    return walk.record(head, [("shape", list(map(int, value.shape)))], at)


def _variable(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    """Encode an xarray Variable. One that Dask has yet to compute is left alone."""
    if value.chunks is not None:
        return walk.cannot_see(value, "is not computed yet")
    head = {"$object": "Variable", "$value": walk.value(value.values, at)}
    return walk.record(head, [("dims", value.dims), ("attrs", dict(value.attrs))], at)


def _coordinates(value: Any) -> dict[Any, Any]:
    """Return the coordinates of an xarray value by name, since their order means nothing."""
    return {name: value.coords[name].variable for name in sorted(value.coords, key=str)}


def _data_array(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    head = {"$object": "DataArray", "$value": walk.value(value.variable, at)}
    return walk.record(head, [("name", value.name), ("coords", _coordinates(value))], at)


def _dataset(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    variables = [(name, value.variables[name]) for name in value.data_vars]
    head = {"$object": "Dataset", "$value": walk.mapping(variables, at)}
    return walk.record(head, [("coords", _coordinates(value)), ("attrs", dict(value.attrs))], at)


def _tensor(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    """Encode a tensor's type, numbers and shape. Its device and its gradient do not count."""
    dtype, tensor = str(value.dtype).removeprefix("torch."), value.detach()
    if tensor.is_meta:
        content = None
    elif str(tensor.layout) != "torch.strided":
        entries = tensor.to_sparse_coo().coalesce()
        content = walk.value({"indices": entries.indices(), "values": entries.values()}, at)
    elif tensor.is_quantized:
        content = walk.value(tensor.dequantize(), at)
    elif tensor.numel() > walk.listed_elements:
        flat = tensor.reshape(-1)
        column = Column(dtype, len(flat), lambda part: flat[part].tolist(), has_nulls=False)
        content = column.encoded(walk, None)
    else:
        content = walk.value(tensor.tolist(), at)
    return walk.record({"$tensor": dtype, "$value": content}, [("shape", list(value.shape))], at)


def _as_arrow_column(walk: Walk, base: Any, value: Any, at: FieldPosition | None) -> Tree:
    return walk.value(_arrow_column(value), at)


FAMILIES: dict[str, Reader] = {
    "mregtest.Column": _column,
    "polars.DataFrame": _polars_frame,
    "polars.Series": _polars_series,
    "pyarrow.Table": _arrow_table,
    "pyarrow.RecordBatch": _arrow_table,
    "pyarrow.Array": _as_arrow_column,
    "pyarrow.ChunkedArray": _as_arrow_column,
    "pyarrow.Scalar": lambda walk, base, value, at: {
        "$arrow": str(value.type),
        "$value": walk.value(value.as_py(), at),
    },
    "scipy._spbase": _sparse,
    "scipy.spmatrix": _sparse,
    "xarray.Variable": _variable,
    "xarray.DataArray": _data_array,
    "xarray.Dataset": _dataset,
    "torch.Tensor": _tensor,
}
