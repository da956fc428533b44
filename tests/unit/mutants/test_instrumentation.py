"""Instrumented code behaves as it did, and reports its reach, steps and results."""

import builtins
import sys
from textwrap import dedent

import pytest

from mregtest.interpreter.builtin_namespace import helper_name
from mregtest.mutants.probes.instrumentation import Instruments, instrumented


class Run:
    """Runs instrumented source with helpers that keep what they are told."""

    def __init__(self, source, probes="functions", *, traces_calls=True, marks=(), **options):
        self.hits, self.events, self.infections, self.steps = [], [], [], 0
        self.handed = []
        helpers = {
            "hit": self.hits.append,
            "enter": self.hits.append,
            "step": self._step,
            "return": self._tracer("return"),
            "yield": self._tracer("yield"),
            "delegate": self._tracer("delegate"),
            "cached": self._tracer("cached"),
            "made": lambda name, instance: self.events.append(("made", name, vars(instance))),
            "raise": lambda name: self.events.append(("raise", name, type(sys.exception()))),
            "handed": lambda *arguments: self.handed.append(arguments),
            "exhausted": lambda: None,
            "infection_call": lambda site: self._infection,
            "infection_if": lambda site: self._infection,
        }
        own_builtins = vars(builtins) | {helper_name(name): helpers[name] for name in helpers}
        self.names = {"__name__": "shop", "__builtins__": own_builtins}
        lines = tuple(range(100)) if probes == "statements" else ()
        instruments = Instruments(probes != "none", traces_calls, lines, marks)
        exec(instrumented(dedent(source), "shop.py", "shop.py", instruments, **options), self.names)

    def _step(self):
        self.steps += 1
        return True

    def _tracer(self, event):
        def trace(name, value):
            self.events.append((event, name, value))
            return value

        return trace

    def _infection(self, *arguments):
        self.infections.append(arguments)


def test_only_the_module_and_outermost_functions_report_their_reach():
    run = Run("""
        class Cart:
            def total(self):
                def inner(): pass
                inner()
        def unused(): pass
        Cart().total()
        """)
    assert run.hits == ["shop.py::", "shop.py::Cart.total"]


def test_statements_that_ran_are_reported_except_in_a_class_body():
    run = Run("if False:\n    a = 1\nelse:\n    a = 2\nclass C:\n    b = 3\n", "statements")
    assert run.hits == ["shop.py::", "shop.py:1:0", "shop.py:4:4", "shop.py:5:0"]


@pytest.mark.parametrize(
    ("source", "steps"),
    [
        ("for n in range(3): pass", 3),
        ("n = 2\nwhile n: n -= 1", 2),
        ("[n for n in range(4) if n > 9]", 4),
        ("def f(): pass\nf(); f()", 2),
        ("class C:\n    for n in range(3): pass", 0),
    ],
)
def test_calls_and_turns_of_loops_are_steps(source, steps):
    assert Run(source).steps == steps
    assert Run(source, "none").steps == 0


@pytest.mark.parametrize(
    ("source", "events"),
    [
        ("def f(): return 1\nf()", [("return", "f", 1)]),
        ("def f(): pass\nf()", [("return", "f", None)]),
        ("(lambda: 2)()", [("return", "<lambda>", 2)]),
        ("def f():\n yield 1\n return\n[*f()]", [("yield", "f", 1)]),
        ("def f(): yield from 'ab'\n[*f()]", [("delegate", "f", "ab")]),
        ("def f(): return sum(n for n in [1, 2])\nf()", [("return", "f", 3)]),
        ("def f(): 1 / 0\ntry: f()\nexcept Exception: pass", [("raise", "f", ZeroDivisionError)]),
        ("class C:\n def __init__(me): me.a = 1\nC()", [("made", "C.__init__", {"a": 1})]),
        ("class C:\n def __hash__(self): return 1\nhash(C())", []),
    ],
)
def test_results_are_traced(source, events):
    assert Run(source).events == events
    assert Run(source, traces_calls=False).events == []


def test_only_arguments_that_may_change_are_reported():
    run = Run("""
        class C:
            def f(self, items, size: int, memo={}, *rest, **options): pass
            def __eq__(self, other): pass
        C().f([1], 2, {}, 3, key=4)
        C() == []
        """)
    assert run.handed == [(("C.f", "items", "*rest", "**"), [1], (3,), {"key": 4})]


def test_a_caching_decorator_is_wrapped():
    run = Run("from functools import cache\n@cache\ndef f(): pass")
    assert run.events == [("cached", "f", run.names["cache"])]


def test_clamps_and_guards_go_through_the_infection_probe():
    run = Run("min(1, 2)\nlen('a')\nif 3 > 4:\n    pass", "statements")
    assert run.infections == [(min, 1, 2), ("Gt", 3, 4)]


def test_docstrings_future_imports_and_annotations_are_kept():
    source = '''
        """The shop."""
        from __future__ import annotations
        def f(a: min(1, 2)):
            """The function."""
        '''
    run = Run(source, "statements")
    function = run.names["f"]
    assert (run.names["__doc__"], function.__doc__) == ("The shop.", "The function.")
    assert function.__annotations__ == {"a": "min(1, 2)"}


def test_an_asynchronous_generator_may_return_before_its_first_yield():
    run = Run("async def f():\n    return\n    yield 1")
    with pytest.raises(StopAsyncIteration):
        anext(run.names["f"]()).send(None)
    assert run.events == []


def test_a_function_for_another_compiler_is_left_alone():
    run = Run("def njit(f): return f\n@njit\ndef fast(): return 1", "statements")
    assert run.names["fast"].__code__.co_names == ()


def test_a_marked_line_reports_its_mutant_when_it_runs():
    fragment = Run("def f():\n    pass", marks=((2, "a1"),), fragment_flags=0)
    assert fragment.hits == []
    fragment.names["f"]()
    assert "a1" in fragment.hits


def test_a_function_at_the_limit_of_nesting_still_runs():
    loops = "".join(f"{' ' * depth}for n in [1]:\n" for depth in range(1, 21))
    assert Run(f"def f():\n{loops}{' ' * 21}return 5\nresult = f()").names["result"] == 5


def test_an_error_keeps_its_line():
    with pytest.raises(ZeroDivisionError) as caught:
        Run("def f():\n    a = 1\n    return a / 0", "statements").names["f"]()
    assert caught.traceback[-1].lineno + 1 == 3
