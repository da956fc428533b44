"""Derives variants of a draft, first those that the mutant's operator is likely to need."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from mregtest.judge.located import LocatedMutant
from mregtest.suggest import literals
from mregtest.suggest.drafts import Draft, subject_of
from mregtest.suggest.statements import (
    bound_in,
    calls_in,
    expressions,
    names_in,
    opens_block,
    parsed,
    renamed,
    target_of,
    value_of,
    with_node,
)

_T = TypeVar("_T")
Variation = Callable[[Draft], Iterator[Draft]]

_VARIABLE = re.compile(r"""(?:environ|getenv)\b[^'"]{0,6}['"](\w+)['"]""")
_MOST_HINTS = 3
_MOST_PARTNERS = 2
_THREADS = "from concurrent.futures import ThreadPoolExecutor"


def in_turn(iterables: Iterable[Iterable[_T]]) -> Iterator[_T]:
    """Yield the first item of each, then the second of each, and so on."""
    left = [*map(iter, iterables)]
    while left:
        for one in left[:]:
            try:
                yield next(one)
            except StopIteration:
                left.remove(one)


def is_race(one: LocatedMutant) -> bool:
    return one.mutant.operator in ("drop-lock", "narrow-lock")


def variants_of(drafts: Sequence[Draft], one: LocatedMutant) -> Iterator[Draft]:
    """Yield ever less likely variants of the drafts that reach a mutant."""
    if is_race(one):
        return in_turn(map(_two_threads, drafts))
    function = one.location.function.node if one.location.function else one.location.statement
    bounds = [value for value in _constants(one.location.statement) if type(value) in (int, float)]
    words = [value for value in _constants(function) if type(value) is str and len(value) < 20]
    order: list[Variation] = [
        partial(_edited, "with_items_out_of_order", edit)
        for edit in (literals.reordered, literals.extended)
    ]
    order.append(partial(_again, "in_another_order", literals.reordered))
    limits: list[Variation] = [
        partial(_edited, "out_of_bounds", literals.numbers(bounds[:_MOST_HINTS])),
        partial(_edited, "with_fewer_items", literals.shortened),
        partial(_edited, "with_more_items", literals.extended),
    ]
    not_ascii = partial(_edited, "with_text_that_is_not_ascii", literals.texts(_not_ascii))
    special = literals.texts(lambda _: ["", *words[:_MOST_HINTS]])
    other_text = partial(_edited, "with_unusual_text", special)
    copies: list[Variation] = [_changed_result, _changed_argument, _kept_result]
    state: list[Variation] = [
        _called_twice,
        _second_object,
        partial(_again, "with_another_argument", literals.other_value),
    ]
    general: list[Variation] = [*order, *limits, *copies, *state, not_ascii, other_text]
    needed: dict[str, Sequence[Variation]] = {
        **dict.fromkeys(("drop-sort", "set-order", "drop-tiebreak", "float-order"), order),
        **dict.fromkeys(("drop-reset", "share-state", "drop-rollback"), state),
        "drop-clamp": limits,
        "drop-copy": copies,
        "drop-encoding": [not_ascii],
    }
    variables = dict.fromkeys(_VARIABLE.findall(ast.unparse(function)))
    first: list[Variation] = [
        *(partial(_with_variable, name) for name in variables),
        *needed.get(one.mutant.operator, ()),
    ]
    # What a missing copy changes may be an argument, which must have a name to be looked at.
    named = [*map(_with_named_arguments, drafts)] if one.mutant.operator == "drop-copy" else drafts
    likely = in_turn(variation(draft) for draft in drafts for variation in first)
    others = in_turn(way(draft) for draft in named for way in general if way not in first)
    return chain(named, in_turn([likely, likely, others]))


def _constants(node: ast.AST) -> list[Any]:
    return [*dict.fromkeys(one.value for one in ast.walk(node) if isinstance(one, ast.Constant))]


def _not_ascii(text: str) -> list[str]:
    return [re.sub("[aeiou]", "é", text, count=1), text + "é"][:: 1 if text else 2]


def _variant(draft: Draft, at: int, purpose: str, *steps: str) -> Draft:
    """Return the draft with these steps in the place of one."""
    subject = next(filter(None, map(subject_of, draft.steps[at:])), draft.subject)
    new = (*draft.steps[:at], *steps, *draft.steps[at + 1 :])
    return replace(draft, steps=new, subject=subject, purpose=purpose)


def edits_of(step: str, edit: literals.Edit) -> Iterator[str]:
    """Yield the step with one of its literals changed."""

    def of_node(node: ast.expr) -> Iterator[str]:
        return (with_node(step, node, text) for text in edit(node))

    return in_turn(map(of_node, expressions(parsed(step))))


def _edited(purpose: str, edit: literals.Edit, draft: Draft) -> Iterator[Draft]:
    def of_step(at: int) -> Iterator[Draft]:
        return (_variant(draft, at, purpose, new) for new in edits_of(draft.steps[at], edit))

    return in_turn(map(of_step, range(len(draft.steps))))


def _calls(draft: Draft) -> Iterator[tuple[int, str]]:
    """Yield each step that makes a call, with its position, the last first."""
    return (pair for pair in reversed([*enumerate(draft.steps)]) if calls_in(pair[1]))


def _unused(draft: Draft, name: str) -> str:
    taken = set(draft.origin.fixtures).union(*(names_in(parsed(step)) for step in draft.steps))
    return next(one for one in (name, *(f"{name}_{n}" for n in range(2, 99))) if one not in taken)


def _named(draft: Draft, step: str, name: str) -> tuple[str, str]:
    """Return a name for a step's value, and the step that gives it that name."""
    if own := target_of(step):
        return own, step
    return _unused(draft, name), f"{_unused(draft, name)} = {_expression(step)}"


def _expression(step: str) -> str:
    value = value_of(step)
    return ast.unparse(value) if value else step


def _called_twice(draft: Draft) -> Iterator[Draft]:
    for at, step in _calls(draft):
        yield _variant(draft, at, "called_twice", step, _expression(step))


def _again(how: str, edit: literals.Edit, draft: Draft) -> Iterator[Draft]:
    """Follow a call with one that has another input."""

    def of_step(at: int, step: str) -> Iterator[Draft]:
        first = _named(draft, step, "first")[1]
        for new in edits_of(_expression(step), edit):
            yield _variant(draft, at, f"called_again_{how}", first, new)

    return in_turn(of_step(*pair) for pair in _calls(draft))


def _second_object(draft: Draft) -> Iterator[Draft]:
    """Do it all again under other names, with the same input or another."""
    plain = [step for step in draft.steps if isinstance(parsed(step), ast.Assign | ast.Expr)]
    names = {name: f"other_{name}" for step in plain for name in bound_in(parsed(step))}
    copy = replace(draft, steps=tuple(renamed(step, names) for step in plain))
    for other in chain([copy], _edited("", literals.other_value, copy)) if names else ():
        yield replace(draft, steps=draft.steps + other.steps, purpose="keeps_two_objects_apart")


def _changed_result(draft: Draft) -> Iterator[Draft]:
    for change in ("{}.clear()", "{}.append(None)", "{}['extra'] = 1", "{}[0].clear()"):
        for at, step in _calls(draft):
            name, first = _named(draft, step, "first")
            steps = first, change.format(name), _expression(step)
            yield _variant(draft, at, "is_unaffected_by_a_change_to_its_result", *steps)


def _changed_argument(draft: Draft) -> Iterator[Draft]:
    draft = _with_named_arguments(draft)
    for change in ("{}.clear()", "{}.append(None)", "{}[0].clear()"):
        for at, step in _calls(draft):
            displays = (
                name
                for earlier in draft.steps[:at]
                if (name := target_of(earlier)) and name in names_in(parsed(step))
                if isinstance(value_of(earlier), ast.List | ast.Dict | ast.Set | ast.Call)
            )
            for name in displays:
                steps = _named(draft, step, "result")[1], change.format(name)
                yield _variant(draft, at, "is_unaffected_by_a_change_to_its_argument", *steps)


def _with_named_arguments(draft: Draft) -> Draft:
    """Return the draft with a variable for each list, dict or set that is passed."""
    for at, step in _calls(draft):
        for call in calls_in(step):
            named = [(one.arg or "options", one.value) for one in call.keywords]
            for word, value in [*(("items", one) for one in call.args), *named]:
                if isinstance(value, ast.List | ast.Dict | ast.Set):
                    name = _unused(draft, word)
                    steps = f"{name} = {ast.unparse(value)}", with_node(step, value, name)
                    new = _variant(draft, at, "leaves_its_argument_alone", *steps)
                    return _with_named_arguments(new)
    return draft


def _kept_result(draft: Draft) -> Iterator[Draft]:
    """Keep a result, and then do again what led to it."""
    for at, step in _calls(draft):
        actions = [one for one in draft.steps[:at] if isinstance(parsed(one), ast.Expr)]
        first, purpose = _named(draft, step, "first")[1], "result_is_unaffected_by_later_calls"
        if actions:
            yield _variant(draft, at, purpose, first, *actions)
            steps = (*draft.steps[: draft.steps.index(actions[0])], first, *actions)
            yield replace(_variant(draft, at, purpose), steps=steps)


def _two_threads(draft: Draft) -> Iterator[Draft]:
    """Make a call from two threads at once, or two calls from a thread each."""
    calls = [(at, step) for at, step in _calls(draft) if "await " not in step]
    if any(map(opens_block, draft.steps[-1:])):
        return
    for turn in range(1 + _MOST_PARTNERS):
        for position, (at, step) in enumerate(calls):
            for _, partner in calls[position + turn :][:1] if not target_of(step) else ():
                submits = (f"pool.submit(lambda: {_expression(one)})" for one in (step, partner))
                new = _variant(
                    draft,
                    at,
                    "from_two_threads",
                    f"with ThreadPoolExecutor(2) as pool:\n    futures = [{', '.join(submits)}]",
                    "results = [future.result() for future in futures]",
                )
                yield replace(new, imports=draft.imports | {_THREADS})


def _with_variable(name: str, draft: Draft) -> Iterator[Draft]:
    """Set a variable of the environment that the mutant's function reads."""
    for value in ("1700000000", "1", "true"):
        header = f"with mock.patch.dict(os.environ, {name}={value!r}):"
        imports = draft.imports | {"import os", "from unittest import mock"}
        steps = (header, *draft.steps)
        yield replace(draft, steps=steps, imports=imports, purpose=f"honours_{name.lower()}")
