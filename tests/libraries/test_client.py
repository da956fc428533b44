import pickle
import socket
import sys
from threading import Event

import pytest

from mregtest._errors import UsageError
from mregtest.cluster import connection
from mregtest.replay.runs import Order


def test_a_missing_dependency_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with (
        pytest.raises(UsageError, match="pip install 'distributed"),
        connection.connected("127.0.0.1:1", Event()),
    ):
        pass


def test_a_dead_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with (
            pytest.raises(UsageError, match=f"cannot reach a Dask scheduler at {address}"),
            connection.connected(address, Event()),
        ):
            pass


ECHO = """
import pickle, sys
while sys.stdin.buffer.peek():
    pickle.dump(pickle.load(sys.stdin.buffer), sys.stdout.buffer)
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
        connection.connected(local.scheduler_address, Event()) as cluster,
    ):
        (address,) = cluster.list_workers()
        worker = connection.RemoteRunner(cluster, address)
        worker.start("echo", pickle.dumps("started"))
        results = local.workers[0].data
        while results.fast:
            assert results.evict() >= 0
        assert results.slow
        order = Order("a spec", "a job")
        assert worker.run(order) == order
        worker.stop()
