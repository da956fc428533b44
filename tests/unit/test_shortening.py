import pytest

from mregtest._shortening import first_lines, first_names


@pytest.mark.parametrize(
    ("count", "expected"), [(0, ""), (1, "n0"), (2, "n0, n1"), (1003, "n0, n1 and 1,001 more")]
)
def test_names_past_the_first_few_are_counted(count, expected):
    assert first_names([f"n{number}" for number in range(count)], 2) == expected


def test_lines_are_counted_only_if_some_are_left_out():
    assert first_lines(["a", "b"], 2) == ["a", "b"]
    assert first_lines(["a", "b", "c"], 2) == ["a", "b", "and 1 more"]
