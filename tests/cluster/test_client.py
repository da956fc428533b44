import socket
import sys

import pytest

from mregtest.audit.cluster import dask_client
from mregtest.audit.cluster.dask_agent import Inventory
from mregtest.model.errors import UsageError


def test_a_missing_dependency_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with (
        pytest.raises(UsageError, match="pip install 'distributed"),
        dask_client.connected("127.0.0.1:1"),
    ):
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


ECHO = """
import pickle, sys
opening = pickle.load(sys.stdin.buffer)
while sys.stdin.buffer.peek():
    pickle.dump(opening + pickle.load(sys.stdin.buffer), sys.stdout.buffer)
    sys.stdout.flush()
"""


def test_a_worker_that_spills_its_results_keeps_its_process(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "echo.py").write_text(ECHO)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with (
        distributed.LocalCluster(
            n_workers=1,
            processes=False,
            memory_limit="8 GiB",
            local_directory=tmp_path,
            host="127.0.0.1",
            protocol="tcp",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as local,
        dask_client.connected(local.scheduler_address) as cluster,
    ):
        (address,) = cluster.roll_call()
        line = dask_client.Line(cluster, address)
        line.open("echo", b"still ")
        results = local.workers[0].data
        while results.fast:
            assert results.evict() >= 0
        assert results.slow
        assert line.ask(b"here") == b"still here"
        line.close()
