import pytest
from hypothesis import strategies as st

from mregtest._errors import UsageError
from mregtest.worker.drivers.inputs import example_of
from mregtest.worker.drivers.strategies import simplest


def test_the_ordinary_input_is_the_simplest():
    assert simplest(st.lists(st.integers(3, 9), min_size=2)) == [3, 3]


def test_what_cannot_be_drawn_or_handed_over_is_refused():
    with pytest.raises(UsageError, match="gives no value"):
        simplest(st.nothing())
    with pytest.raises(UsageError, match="cannot be pickled"):
        example_of(lambda: 1, "lambda: 1")
