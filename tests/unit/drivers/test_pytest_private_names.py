"""The table of pytest's private names agrees with the installed pytest."""

import pytest

from mregtest.runtime.drivers.pytest import private_names
from mregtest.runtime.drivers.pytest.private_names import NEWEST, OLDEST, PRIVATE_NAMES

VERSION = pytest.version_tuple[:2]


def test_the_installed_pytest_has_every_name():
    missing = private_names.missing_names(VERSION)
    assert not missing, f"pytest {pytest.__version__} no longer has {', '.join(missing)}"


def test_the_installed_pytest_is_known():
    assert private_names.are_usable(VERSION), (
        f"pytest {pytest.__version__} gets the slow public path. Check that each name in "
        "private_names.py still does what it did, and raise NEWEST."
    )


def test_a_rewritten_assert_calls_pytest_under_the_known_name():
    assert private_names.ASSERT_HELPERS in globals()


@pytest.mark.parametrize("version", [(OLDEST[0], OLDEST[1] - 1), (NEWEST[0], NEWEST[1] + 1)])
def test_an_unknown_version_gets_the_public_path(version):
    assert not private_names.are_usable(version)


@pytest.mark.parametrize(
    "entry", ["_pytest.gone:name", "_pytest.runner:gone", "pytest:Gone.name", "pytest:Item._gone"]
)
def test_a_missing_name_is_named_and_gets_the_public_path(monkeypatch, entry):
    monkeypatch.setitem(PRIVATE_NAMES, entry, (OLDEST, NEWEST))
    assert private_names.missing_names(VERSION) == [entry]
    assert not private_names.are_usable(VERSION)


def test_a_name_outside_the_table_cannot_be_looked_up():
    with pytest.raises(KeyError, match="Add it there"):
        private_names.lookup("_pytest.runner:call_and_report")
