"""The step that is proposed for a survivor."""

from types import SimpleNamespace

import pytest

from mregtest.judge.survivor_advice import advice_for_survivor, step_to_take
from mregtest.mutants.source_map import SourceMap
from mregtest_mutators import determinism

AXES = {operator.name: operator.axes for operator in determinism.mregtest_operators()}


def located(body, operator="of-a-plugin", *, axes=None, line=2, header="def f(self, x):"):
    """Return a mutant of one whole line of a function, with its location and its source map."""
    source = f"{header}\n    {body}\n"
    text = source.split("\n")[line - 1]
    mutant = SimpleNamespace(
        span=SimpleNamespace(line=line, column=len(text) - len(text.lstrip())),
        original=text.strip(),
        replacement="",
        function="f",
        operator=operator,
        axes=AXES.get(operator, axes),
    )
    source_map = SourceMap("a.py", source)
    return mutant, source_map.location_of(mutant), source_map


def step(*arguments, **options):
    return step_to_take(*located(*arguments, **options))


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("return min(x, 8)", "what `f` returns"),
        ("yield min(x, 8)", "what `f` yields"),
        ("print(x)", "what `f` prints"),
        ("self.table[x] = x", "what depends on `self.table`"),
        ("self.seen.clear()", "what depends on `self.seen`"),
        ("if sum(x) > 1.0: raise ValueError", "whether `f` raises"),
        ("with open(x, 'w') as out: return dump(out)", "the file that `f` writes"),
        ("for y in sorted(x): send(y)", "what `send` is given"),
        ("y = sorted(x); self.rows = y", "what depends on `self.rows`"),
        ("await self.flush()", "what `self.flush` has done by then"),
    ],
)
def test_it_names_the_value_to_look_at(body, value):
    assert step(body) == f"look at {value}"


def test_it_does_not_point_at_a_result_that_is_declared_as_none():
    assert step("return g(x)", header="def f(x) -> None:") == "look at what `g` is given"


def test_it_goes_by_the_innermost_function():
    body = "def keep(y):\n        return min(y, 8)\n    yield keep(x)"
    assert step(body, line=3) == "look at what `f` returns"


@pytest.mark.parametrize(
    ("operator", "body", "missing"),
    [
        ("float-order", "sum(x)", "give it floats whose sum depends on their order"),
        ("drop-sort", "x.order_by('pk')", "store several rows in another order"),
        ("drop-sort", "run('SELECT a FROM t ORDER BY a')", "store several rows in another order"),
        ("drop-sort", "sorted(os.listdir(x))", "put several files in the folder"),
        ("drop-sort", "dumps(x, sort_keys=True)", "give it a dict whose keys are out of order"),
        ("drop-tiebreak", "x.order_by('day', 'pk')", "give it several items that tie"),
        ("drop-copy", "x.copy()", "change the original or the copy"),
        ("drop-rollback", "x.undo()", "make the work fail halfway"),
        ("builtin-hash", "crc32(x)", "look at"),
    ],
)
def test_the_missing_input_goes_by_the_operator_and_the_line(operator, body, missing):
    assert step(f"return {body}", operator).startswith(missing)


def test_the_operator_of_a_plugin_gets_the_input_of_an_axis_only_if_it_names_no_other():
    assert step("return x", axes=("state",)).startswith("make a second call or object")
    assert step("return x", axes=("hash-order", "row-order")).startswith("look at")


def test_tasks_share_the_lock_of_an_async_with_but_not_that_of_a_plain_one():
    calls = {"t.py::a": {"touched": ["schedule"], "python": False}}

    def advice(body):
        return advice_for_survivor(*located(body, "drop-lock", header="async def f():"), calls)

    assert advice("with lock: work()").startswith("no test shares this object")
    assert "run it at once" in advice("async with lock: work()")


def test_the_types_that_a_trace_could_not_read_are_named_in_order():
    calls = {"test_a": {"unseen": ["e.E", "d.D", "c.C"]}, "test_b": {}}
    advice = advice_for_survivor(*located("return min(x, 8)"), calls)
    assert advice.startswith("test_a and 1 more ran this line")
    assert advice.endswith("If that is a c.C or d.D or e.E, add a mregtest_encode hook for it.")
