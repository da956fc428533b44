import socket
import sys

import pytest

from mregtest.execution import dask_client
from mregtest.execution.dask_agent import Inventory
from mregtest.model.errors import UsageError


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match=r"mregtest\[dask\]"), dask_client.connected("127.0.0.1:1"):
        pass


def test_a_dead_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(dask_client, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with (
            pytest.raises(UsageError, match=f"cannot reach a Dask scheduler at {address}"),
            dask_client.connected(address),
        ):
            pass


def test_what_counts_as_another_installation():
    ours = Inventory("CPython 3.12.1", {"pytest": "9.0", "shop": "1.0", "pip": "24"})
    shipped = frozenset({"shop"})
    assert not ours.differences(Inventory(ours.python, {"pytest": "9.0"}), shipped)
    assert ours.differences(Inventory(ours.python, {"pytest": "8.2"}), shipped) == (
        "pytest is 8.2 there and 9.0 here"
    )
    assert ours.differences(Inventory("CPython 3.13.0", ours.packages), shipped) == (
        "it runs CPython 3.13.0, not CPython 3.12.1"
    )
