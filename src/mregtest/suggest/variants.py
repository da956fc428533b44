"""Derives variants of a draft, first those that the mutant's operator is likely to need."""

import ast
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain, islice, product
from typing import Any, TypeVar

from mregtest.judge.located import LocatedMutant
from mregtest.suggest import literals
from mregtest.suggest.draft_steps import (
    bound_in,
    calls_in,
    expression_of,
    expressions,
    names_in,
    parsed,
    receiver_of,
    renamed,
    target_of,
    value_of,
    with_node,
)
from mregtest.suggest.drafts import Draft, subject_of, with_setup

_T = TypeVar("_T")
Variation = Callable[[Draft], Iterator[Draft]]

_VARIABLE = re.compile(r"""(?:environ|getenv)\b[^'"]{0,6}['"](\w+)['"]""")
_PART = re.compile(r"\b[a-z]\w*\.[a-z]\w*(?=\.\w+\()")  # As `cache.stats` in `cache.stats.reset()`.
_FILES = ("b.txt", "c.txt", "a.txt", "z/e.txt", "y/d.txt", "x/f.txt")
_MOST_HINTS = 3
_MOST_USES = 6


def in_turn(iterables: Iterable[Iterable[_T]]) -> Iterator[_T]:
    """Yield the first item of each, then the second of each, and so on."""
    left = [*map(iter, iterables)]
    while left:
        for one in left[:]:
            try:
                yield next(one)
            except StopIteration:
                left.remove(one)


def variants_of(
    drafts: Sequence[Draft], one: LocatedMutant, others: Sequence[Draft]
) -> Iterator[Draft]:
    """Yield ever less likely variants of the drafts that reach a mutant.

    The `others` are drafts of tests that use the same parts of the code.
    """
    on_its_line = frozenset(re.findall(r"\w+", one.mutant.original))
    drafts = [replace(draft, words=on_its_line) for draft in drafts]
    function = one.location.function.node if one.location.function else one.location.statement
    bounds = [value for value in _constants(one.location.statement) if type(value) in (int, float)]
    words = [value for value in _constants(function) if type(value) is str and len(value) < 20]
    order: list[Variation] = [
        partial(_edited, "with_items_out_of_order", edit)
        for edit in (literals.reordered, literals.extended)
    ]
    again = partial(_again, "with_items_out_of_order", literals.reordered)
    order += [
        again,
        _with_two_keywords,
        _with_known_words,
        _with_new_folder,
        partial(_both, order[1], again),
    ]
    limits: list[Variation] = [
        partial(_edited, "out_of_bounds", literals.numbers(bounds[:_MOST_HINTS])),
        partial(_edited, "with_fewer_items", literals.shortened),
        partial(_edited, "with_more_items", literals.extended),
        partial(_edited, "with_no_items", literals.emptied),
    ]
    not_ascii = partial(_edited, "with_text_that_is_not_ascii", literals.texts(_not_ascii))
    special = literals.texts(lambda _: ["", *words[:_MOST_HINTS]])
    other_text = partial(_edited, "with_unusual_text", special)
    copies: list[Variation] = [_changed_result, _changed_argument, _kept_result]
    copies.append(partial(_changed_while_iterating, others))
    copies.append(partial(_edited, "with_another_kind_of_iterable", literals.retyped))
    state: list[Variation] = [
        _called_twice,
        _second_object,
        _all_again,
        partial(_after_another, others),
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
    rest = in_turn(way(draft) for draft in named for way in general if way not in first)
    return chain(named, in_turn([likely, likely, rest]))


def _constants(node: ast.AST) -> list[Any]:
    return [*dict.fromkeys(one.value for one in ast.walk(node) if isinstance(one, ast.Constant))]


def _not_ascii(text: str) -> list[str]:
    return [re.sub("[aeiou]", "é", text, count=1), text + "é"][:: 1 if text else 2]


def variant_with(draft: Draft, at: int, purpose: str, *steps: str) -> Draft:
    """Return the draft with these steps in the place of one."""
    called = map(subject_of, () if draft.is_direct else draft.steps[at:])
    subject = next(filter(None, called), draft.subject)
    new = (*draft.steps[:at], *steps, *draft.steps[at + 1 :])
    return replace(draft, steps=new, subject=subject, purpose=purpose)


def edits_of(step: str, edit: literals.Edit, words: Collection[str] = ()) -> Iterator[str]:
    """Yield the step with one of its literals changed, first those that these words name."""

    def of_node(node: ast.expr) -> Iterator[str]:
        return (with_node(step, node, text) for text in edit(node))

    named = {
        node
        for parent in ast.walk(parsed(step))
        for key, value in _entries(parent)
        if key in words
        for node in ast.walk(value)
    }
    nodes = sorted(expressions(parsed(step)), key=lambda node: node not in named)
    return in_turn(map(of_node, nodes))


def _entries(node: ast.AST) -> list[tuple[object, ast.expr]]:
    if isinstance(node, ast.Dict):
        return [*zip((getattr(key, "value", None) for key in node.keys), node.values, strict=True)]
    return [(node.arg, node.value)] if isinstance(node, ast.keyword) else []


def _edited(purpose: str, edit: literals.Edit, draft: Draft) -> Iterator[Draft]:
    """Change one literal of the draft, or of a copy of its fixtures."""

    def of_step(own: Draft, at: int) -> Iterator[Draft]:
        edits = edits_of(own.steps[at], edit, own.words)
        return (variant_with(own, at, purpose, new) for new in edits)

    whole = with_setup(draft)
    places = [(draft, at) for at in range(len(draft.steps))]
    places += [(whole, at) for at in range(len(whole.steps) - len(draft.steps))]
    return in_turn(of_step(*place) for place in places)


def calling_steps(draft: Draft) -> Iterator[tuple[int, str]]:
    """Yield each step that makes a call, with its position, the last first."""
    return (pair for pair in reversed([*enumerate(draft.steps)]) if calls_in(pair[1]))


def _unused(draft: Draft, name: str) -> str:
    taken = set(draft.origin.fixtures).union(*(names_in(parsed(step)) for step in draft.steps))
    return next(one for one in (name, *(f"{name}_{n}" for n in range(2, 99))) if one not in taken)


def _named(draft: Draft, step: str, name: str) -> tuple[str, str]:
    """Return a name for a step's value, and the step that gives it that name."""
    if own := target_of(step):
        return own, step
    return _unused(draft, name), f"{_unused(draft, name)} = {expression_of(step)}"


def _called_twice(draft: Draft) -> Iterator[Draft]:
    for at, step in calling_steps(draft):
        yield variant_with(draft, at, "called_twice", step, expression_of(step))


def _again(how: str, edit: literals.Edit, draft: Draft) -> Iterator[Draft]:
    """Follow a call with one that has another input."""

    def of_step(at: int, step: str) -> Iterator[Draft]:
        first = _named(draft, step, "first")[1]
        for new in edits_of(expression_of(step), edit):
            yield variant_with(draft, at, f"called_again_{how}", first, new)

    return in_turn(of_step(*pair) for pair in calling_steps(draft))


def _second_object(draft: Draft) -> Iterator[Draft]:
    """Do it all again under other names, with the same input or another."""
    plain = [step for step in draft.steps if isinstance(parsed(step), ast.Assign | ast.Expr)]
    names = {name: f"other_{name}" for step in plain for name in bound_in(parsed(step))}
    copy = replace(draft, steps=tuple(renamed(step, names) for step in plain))
    for other in chain([copy], _edited("", literals.other_value, copy)) if names else ():
        yield replace(draft, steps=draft.steps + other.steps, purpose="keeps_two_objects_apart")


def _both(first: Variation, second: Variation, draft: Draft) -> Iterator[Draft]:
    return in_turn(map(second, islice(first(draft), _MOST_HINTS)))


def _with_known_words(draft: Draft) -> Iterator[Draft]:
    """Extend each list of strings by the keys of the draft's dicts, and by its other words."""
    nodes = [node for step in draft.steps for node in ast.walk(parsed(step))]
    keys = [key for node in nodes if isinstance(node, ast.Dict) for key in node.keys]
    found = (node.value for node in (*keys, *nodes) if isinstance(node, ast.Constant))
    words = [*dict.fromkeys(word for word in found if type(word) is str and word.isidentifier())]
    return _edited("with_items_out_of_order", literals.with_words(words), draft)


def _with_two_keywords(draft: Draft) -> Iterator[Draft]:
    """Pass two keywords to a function that the test defines, in one order and then the other."""
    for at, step in enumerate(draft.steps):
        function = deepcopy(parsed(step))
        if not isinstance(function, ast.FunctionDef):
            continue
        subject = re.findall(r"\w+(?=\(|$)", step.partition("\n")[0])[0]  # Its decorator.
        function.args.kwarg = function.args.kwarg or ast.arg("options")
        uses = [
            (position, call)
            for position, later in enumerate(draft.steps[at:], start=at)
            for call in calls_in(later)
            if ast.unparse(call.func).partition(".")[0] == function.name
        ]
        for position, second in uses[:_MOST_USES]:
            first = _with_keywords(uses[0][1], "first=1", "second='2'")
            calls = first, _with_keywords(second, "second='2'", "first=1"), first
            steps = (*draft.steps[:at], ast.unparse(function), *draft.steps[at + 1 : position])
            purpose = "ignores_the_order_of_keywords"
            yield replace(draft, steps=(*steps, *calls), subject=subject, purpose=purpose)


def _with_keywords(call: ast.Call, *keywords: str) -> str:
    arguments = [*map(ast.unparse, (*call.args, *call.keywords)), *keywords]
    return f"{ast.unparse(call.func)}({', '.join(arguments)})"


def _with_new_folder(draft: Draft) -> Iterator[Draft]:
    """Give a direct call, in the place of a sample, a folder with several files and folders."""
    filling = (
        f"for name in {_FILES}:\n"
        "    (tmp_path / name).parent.mkdir(exist_ok=True)\n"
        "    (tmp_path / name).touch()"
    )
    for at, step in enumerate(draft.steps):
        if draft.is_direct and "Path(__file__)" in step and "::" not in draft.origin.parent:
            steps = filling, f"{target_of(step)} = tmp_path"
            yield variant_with(draft, at, "lists_files_in_order", *steps)


def _actions(steps: Sequence[str]) -> list[str]:
    """Return the steps that are calls whose results are not kept."""
    return [step for step in steps if isinstance(parsed(step), ast.Expr) and subject_of(step)]


def _all_again(draft: Draft) -> Iterator[Draft]:
    if len(actions := _actions(draft.steps)) > 1:
        yield replace(draft, steps=(*draft.steps, *actions), purpose="a_second_time")


def with_method(one: LocatedMutant, draft: Draft) -> Iterator[Draft]:
    """Call the mutated method in the test itself, on each variable that may have it."""
    owner, _, name = one.mutant.function.rpartition(".")
    arguments = one.location.function.node.args if one.location.function else None
    if not (owner and arguments and name[0] != "_") or len(arguments.args) > 1 + len(
        arguments.defaults
    ):
        return
    receivers = [*(receiver_of(step) for _, step in calling_steps(draft)), *draft.origin.fixtures]
    receivers += filter(None, map(target_of, draft.steps))
    receivers += _PART.findall(" ".join(draft.steps))
    for receiver in dict.fromkeys(filter(None, receivers)):
        yield replace(draft, steps=(*draft.steps, f"{receiver}.{name}()"), subject=name)


def _changed_while_iterating(others: Sequence[Draft], draft: Draft) -> Iterator[Draft]:
    """Begin to iterate over a result or an object, change the object, and then go on."""
    for at, step in islice(calling_steps(draft), 2):
        iterated = re.sub(r"^(?:list|tuple|dict)\((.*)\)$", r"\1", expression_of(step))
        receiver = receiver_of(step) or iterated
        known = {one: other for other in (*others, draft) for one in _actions(other.steps)}
        for action in (one for one in known if receiver_of(one) == receiver):
            needed = names_in(parsed(action)) - {receiver}
            inputs = [one for one in known[action].steps if target_of(one) in needed]
            changes = action, *islice(edits_of(action, literals.other_value), 1)
            for change, source in product(changes, dict.fromkeys([iterated, receiver])):
                steps = f"items = iter({source})", "next(items)", *inputs, change, "list(items)"
                yield variant_with(draft, at, "is_unaffected_by_a_change_while_iterating", *steps)


def _after_another(others: Sequence[Draft], draft: Draft) -> Iterator[Draft]:
    """Make the draft's calls on an object that another test has already used."""
    for other in others:
        if other.origin.parent == draft.origin.parent and other.origin is not draft.origin:
            used = {receiver_of(step) for _, step in calling_steps(other)}
            if used & {receiver_of(step) for _, step in calling_steps(draft)} - {""}:
                steps = (*other.steps, *(one for one in draft.steps if target_of(one) not in used))
                yield replace(draft, origin=other.origin, steps=steps, purpose="after_earlier_use")


def _changed_result(draft: Draft) -> Iterator[Draft]:
    for change in ("{}.clear()", "{}[0].clear()", "{}.append(None)", "{}['extra'] = 1"):
        for at, step in calling_steps(draft):
            if step in draft.containers or draft.is_direct:
                name, first = _named(draft, step, "first")
                steps = first, change.format(name), expression_of(step)
                new = variant_with(draft, at, "is_unaffected_by_a_change_to_its_result", *steps)
                yield replace(new, empties_a_result=True)


def _changed_argument(draft: Draft) -> Iterator[Draft]:
    draft = _with_named_arguments(draft)
    for change in ("{}.clear()", "{}.append(None)", "{}[0].clear()"):
        for at, step in calling_steps(draft):
            for earlier in draft.steps[:at]:
                is_display = isinstance(value_of(earlier), ast.List | ast.Dict | ast.Set)
                name = target_of(earlier) if is_display or earlier in draft.containers else None
                if name and name in names_in(parsed(step)):
                    steps = _named(draft, step, "result")[1], change.format(name)
                    new = variant_with(
                        draft, at, "is_unaffected_by_a_change_to_its_argument", *steps
                    )
                    yield replace(new, empties_a_result=not is_display)


def _with_named_arguments(draft: Draft) -> Draft:
    """Return the draft with a variable for each list, dict or set that is passed."""
    for at, step in calling_steps(draft):
        for call in calls_in(step):
            named = [(one.arg or "options", one.value) for one in call.keywords]
            for word, value in [*(("items", one) for one in call.args), *named]:
                if isinstance(value, ast.List | ast.Dict | ast.Set):
                    name = _unused(draft, word)
                    steps = f"{name} = {ast.unparse(value)}", with_node(step, value, name)
                    new = variant_with(draft, at, "leaves_its_argument_alone", *steps)
                    return _with_named_arguments(new)
    return draft


def _kept_result(draft: Draft) -> Iterator[Draft]:
    """Keep a result, and then do again what led to it."""
    for at, step in calling_steps(draft):
        actions = _actions(draft.steps[:at])
        first, purpose = _named(draft, step, "first")[1], "result_is_unaffected_by_later_calls"
        if actions:
            yield variant_with(draft, at, purpose, first, *actions)
            steps = (*draft.steps[: draft.steps.index(actions[0])], first, *actions)
            yield replace(variant_with(draft, at, purpose), steps=steps)


def _with_variable(name: str, draft: Draft) -> Iterator[Draft]:
    """Set a variable of the environment that the mutant's function reads."""
    imports = draft.imports | {"import os", "from unittest import mock"}
    for value in ("1700000000", "1", "true"):
        step = f"monkeypatch.setenv({name!r}, {value!r})"
        if "::" in draft.origin.parent:  # A test of unittest takes no fixtures.
            step = f"with mock.patch.dict(os.environ, {name}={value!r}):"
        steps = (step, *draft.steps)
        yield replace(draft, steps=steps, imports=imports, purpose=f"honours_{name.lower()}")
