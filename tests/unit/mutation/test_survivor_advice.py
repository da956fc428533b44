"""The step that is proposed for a survivor."""

from types import SimpleNamespace

import pytest

from mregtest.model.mutation.source_map import SourceMap
from mregtest.model.mutation.survivor_advice import step_to_take


@pytest.mark.parametrize(
    ("body", "axes", "step"),
    [
        ("return min(x, 8)", (), "look at what `f` returns"),
        ("yield min(x, 8)", None, "look at what `f` yields"),
        ("print(x)", ("clock",), "look at what the line affects"),
        (
            "print(x)",
            ("schedule",),
            "have two threads or tasks run it at once, and look at what the line affects",
        ),
        ("self.table[x] = x", (), "look at what depends on `self.table`"),
        (
            "self.seen.clear()",
            ("state",),
            "make a second call or object, and look at what depends on `self.seen`",
        ),
    ],
)
def test_it_names_the_value_and_the_missing_input(body, axes, step):
    span = SimpleNamespace(line=2, column=4)
    mutant = SimpleNamespace(span=span, original="", replacement="", function="f", axes=axes)
    location = SourceMap("a.py", f"def f(self, x):\n    {body}\n").location_of(mutant)
    assert step_to_take(mutant, location) == step


def test_it_does_not_point_at_a_result_that_is_declared_as_none():
    span = SimpleNamespace(line=2, column=4)
    mutant = SimpleNamespace(span=span, original="", replacement="", function="f", axes=())
    location = SourceMap("a.py", "def f(x) -> None:\n    return g(x)\n").location_of(mutant)
    assert step_to_take(mutant, location) == "look at what the line affects"
