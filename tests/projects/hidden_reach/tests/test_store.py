import importlib
import multiprocessing
import subprocess
import sys

import pytest
import store

kept = []


@pytest.fixture(scope="session")
def order():
    return store.for_a_fixture()


@pytest.fixture(scope="module")
def box():
    return {}


def test_fills(box):
    assert store.fill(box) is None


def test_box(box):
    assert box["order"] == [1, 2, 3]


def test_warms_everything(order):
    assert store.behind_a_cache()
    assert importlib.import_module("store.lazy")


def test_configures():
    assert store.configure() is None


def test_keeps():
    kept[:] = store.for_a_test_global()
    assert kept


def test_cache():
    assert store.behind_a_cache() == [1, 2, 3]


def test_fixture(order):
    assert order == [1, 2, 3]


def test_setting():
    assert store.setting() == [1, 2, 3]


def test_kept():
    assert kept == [1, 2, 3]


def test_lazy_import():
    assert importlib.import_module("store.lazy").ORDER == [1, 2, 3]


def test_thread():
    assert store.in_a_thread() == [1, 2, 3]


def test_child_with_its_own_environment():
    code = "import store; assert store.in_a_child() == [1, 2, 3]"
    subprocess.run([sys.executable, "-c", code], check=True, env={})


def test_pool():
    with multiprocessing.Pool(1) as pool:
        assert pool.apply(store.in_a_pool, [store.RAW]) == [1, 2, 3]
