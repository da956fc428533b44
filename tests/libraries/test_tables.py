"""Data frames, sparse matrices and tensors are compared by content, and by column and row."""

import subprocess
import sys

import pytest

from mregtest.trace.comparison.divergence import event_divergence
from mregtest.trace.encoding import Encoder, LenientEncoder
from mregtest.trace.encoding.digests import Digests
from mregtest.trace.encoding.lenient import SharedState

LONG = list(range(2000))
# The module, how to make a value that ends with a given number, and the field of that number.
CASES = [
    ("polars", lambda pl, n: pl.DataFrame({"a": ["x", "y"], "b": [1, n]}), "result.b[1]"),
    ("polars", lambda pl, n: pl.DataFrame({"b": [*LONG, n]}), "result.b[2000]"),
    ("polars", lambda pl, n: pl.Series([None, *LONG, n]), "result[2001]"),
    ("polars", lambda pl, n: pl.Series([n]).cast(pl.Datetime("ns")), "result[0]"),
    ("pyarrow", lambda pa, n: pa.table({"a": ["x", "y"], "b": [1.0, n]}), "result.b[1]"),
    ("pyarrow", lambda pa, n: pa.record_batch({"b": [*LONG, n]}), "result.b[2000]"),
    ("pyarrow", lambda pa, n: pa.chunked_array([[1], [n]]), "result[1]"),
    ("pyarrow", lambda pa, n: pa.array([n], pa.timestamp("ns")), "result[0]"),
    ("scipy.sparse", lambda sp, n: sp.csr_matrix([[0, 1], [n, 0]]), "result[1][0]"),
    ("scipy.sparse", lambda sp, n: sp.coo_array([[0, 1], [0, n]]).todok(), "result[1][1]"),
    (
        "xarray",
        lambda xr, n: xr.DataArray([[1, n]], coords={"x": [5], "y": [6, 7]}),
        "result[0][1]",
    ),
    ("xarray", lambda xr, n: xr.Dataset({"b": ("x", [1, n])}), "result.b[1]"),
    ("torch", lambda torch, n: torch.tensor([[1.0, n]], requires_grad=True), "result[0][1]"),
    ("torch", lambda torch, n: torch.tensor([*LONG[1:], n]).reshape(40, 50), "result[39][49]"),
]


@pytest.mark.parametrize(("module", "build", "field"), CASES)
def test_a_difference_is_found_by_column_and_row(tmp_path, module, build, field):
    library = pytest.importorskip(module)
    lenient = LenientEncoder()
    lenient.shared = SharedState(Digests(folder=str(tmp_path)))
    for encoder in (Encoder(), lenient):
        old, same, new = (encoder.event("result", build(library, n)) for n in (66, 66, 77))
        found = event_divergence(
            old, new, run=1, event=0, contents=lambda digest: (tmp_path / digest).read_bytes()
        )
        assert old == same
        assert (found.field, found.actual[:2]) == (field, "77")
    assert not lenient.shared.unseen


def test_how_a_sparse_matrix_is_stored_does_not_count():
    sparse = pytest.importorskip("scipy.sparse")
    with_duplicates = sparse.coo_matrix(([2, 1, 1, 0], ([1, 0, 0, 0], [0, 1, 1, 0])))
    forms = with_duplicates, sparse.csc_matrix([[0, 2], [2, 0]])
    assert len({Encoder().event("result", form) for form in forms}) == 1


@pytest.mark.thorough
def test_no_library_is_imported_to_encode_another():
    code = """if True:
        import sys, polars
        from mregtest.trace.encoding import LenientEncoder
        LenientEncoder().event("result", polars.DataFrame({"a": list(range(5000))}))
        print(sorted({"numpy", "pandas", "pyarrow", "scipy", "torch", "xarray"} & set(sys.modules)))
        """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
