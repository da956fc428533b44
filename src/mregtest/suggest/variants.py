"""Derives variants of a draft, first those that the mutant's operator is likely to need."""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain, islice, product
from typing import Any, TypeVar

from mregtest._interleaving import interleaved
from mregtest.judge.located import LocatedMutant
from mregtest.suggest import literals
from mregtest.suggest.drafts import Draft, subject_of, with_setup
from mregtest.suggest.statements import (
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

_T = TypeVar("_T")
Variation = Callable[[Draft], Iterator[Draft]]

_VARIABLE = re.compile(r"""(?:environ|getenv)\b[^'"]{0,6}['"](\w+)['"]""")
_PART = re.compile(r"\b[a-z]\w*\.[a-z]\w*(?=\.\w+\()")  # As `cache.stats` in `cache.stats.reset()`.
_FILES = ("b.txt", "c.txt", "a.txt", "z/e.txt", "y/d.txt", "x/f.txt")
_MOST_HINTS = 3
_MOST_USES = 6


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
    likely = interleaved(variation(draft) for draft in drafts for variation in first)
    rest = interleaved(way(draft) for draft in named for way in general if way not in first)
    return chain(named, interleaved([likely, likely, rest]))


def _constants(node: ast.AST) -> list[Any]:
    return [*dict.fromkeys(one.value for one in ast.walk(node) if isinstance(one, ast.Constant))]


def _not_ascii(text: str) -> list[str]:
    return [re.sub("[aeiou]", "é", text, count=1), text + "é"][:: 1 if text else 2]


def variant_with(draft: Draft, at: int, purpose: str, *statements: str) -> Draft:
    """Return the draft with these statements in the place of one."""
    called = map(subject_of, () if draft.is_direct else draft.statements[at:])
    subject = next(filter(None, called), draft.subject)
    new = (*draft.statements[:at], *statements, *draft.statements[at + 1 :])
    return replace(draft, statements=new, subject=subject, purpose=purpose)


def edits_of(statement: str, edit: literals.Edit, words: Collection[str] = ()) -> Iterator[str]:
    """Yield the statement with one of its literals changed, first those that these words name."""

    def of_node(node: ast.expr) -> Iterator[str]:
        return (with_node(statement, node, text) for text in edit(node))

    named = {
        node
        for parent in ast.walk(parsed(statement))
        for key, value in _entries(parent)
        if key in words
        for node in ast.walk(value)
    }
    nodes = sorted(expressions(parsed(statement)), key=lambda node: node not in named)
    return interleaved(map(of_node, nodes))


def _entries(node: ast.AST) -> list[tuple[object, ast.expr]]:
    if isinstance(node, ast.Dict):
        return [*zip((getattr(key, "value", None) for key in node.keys), node.values, strict=True)]
    return [(node.arg, node.value)] if isinstance(node, ast.keyword) else []


def _edited(purpose: str, edit: literals.Edit, draft: Draft) -> Iterator[Draft]:
    """Change one literal of the draft, or of a copy of its fixtures."""

    def of_statement(own: Draft, at: int) -> Iterator[Draft]:
        edits = edits_of(own.statements[at], edit, own.words)
        return (variant_with(own, at, purpose, new) for new in edits)

    whole = with_setup(draft)
    places = [(draft, at) for at in range(len(draft.statements))]
    places += [(whole, at) for at in range(len(whole.statements) - len(draft.statements))]
    return interleaved(of_statement(*place) for place in places)


def calling_statements(draft: Draft) -> Iterator[tuple[int, str]]:
    """Yield each statement that makes a call, with its position, the last first."""
    return (pair for pair in reversed([*enumerate(draft.statements)]) if calls_in(pair[1]))


def _unused(draft: Draft, name: str) -> str:
    taken = set(draft.origin.fixtures).union(
        *(names_in(parsed(statement)) for statement in draft.statements)
    )
    return next(one for one in (name, *(f"{name}_{n}" for n in range(2, 99))) if one not in taken)


def _named(draft: Draft, statement: str, name: str) -> tuple[str, str]:
    """Return a name for a statement's value, and the statement that gives it that name."""
    if own := target_of(statement):
        return own, statement
    return _unused(draft, name), f"{_unused(draft, name)} = {expression_of(statement)}"


def _called_twice(draft: Draft) -> Iterator[Draft]:
    for at, statement in calling_statements(draft):
        yield variant_with(draft, at, "called_twice", statement, expression_of(statement))


def _again(how: str, edit: literals.Edit, draft: Draft) -> Iterator[Draft]:
    """Follow a call with one that has another input."""

    def of_statement(at: int, statement: str) -> Iterator[Draft]:
        first = _named(draft, statement, "first")[1]
        for new in edits_of(expression_of(statement), edit):
            yield variant_with(draft, at, f"called_again_{how}", first, new)

    return interleaved(of_statement(*pair) for pair in calling_statements(draft))


def _second_object(draft: Draft) -> Iterator[Draft]:
    """Do it all again under other names, with the same input or another."""
    plain = [
        statement
        for statement in draft.statements
        if isinstance(parsed(statement), ast.Assign | ast.Expr)
    ]
    names = {name: f"other_{name}" for statement in plain for name in bound_in(parsed(statement))}
    copy = replace(draft, statements=tuple(renamed(statement, names) for statement in plain))
    for other in chain([copy], _edited("", literals.other_value, copy)) if names else ():
        yield replace(
            draft, statements=draft.statements + other.statements, purpose="keeps_two_objects_apart"
        )


def _both(first: Variation, second: Variation, draft: Draft) -> Iterator[Draft]:
    return interleaved(map(second, islice(first(draft), _MOST_HINTS)))


def _with_known_words(draft: Draft) -> Iterator[Draft]:
    """Extend each list of strings by the keys of the draft's dicts, and by its other words."""
    nodes = [node for statement in draft.statements for node in ast.walk(parsed(statement))]
    keys = [key for node in nodes if isinstance(node, ast.Dict) for key in node.keys]
    found = (node.value for node in (*keys, *nodes) if isinstance(node, ast.Constant))
    words = [*dict.fromkeys(word for word in found if type(word) is str and word.isidentifier())]
    return _edited("with_items_out_of_order", literals.with_words(words), draft)


def _with_two_keywords(draft: Draft) -> Iterator[Draft]:
    """Pass two keywords to a function that the test defines, in one order and then the other."""
    for at, statement in enumerate(draft.statements):
        function = deepcopy(parsed(statement))
        if not isinstance(function, ast.FunctionDef):
            continue
        subject = re.findall(r"\w+(?=\(|$)", statement.partition("\n")[0])[0]  # Its decorator.
        function.args.kwarg = function.args.kwarg or ast.arg("options")
        uses = [
            (position, call)
            for position, later in enumerate(draft.statements[at:], start=at)
            for call in calls_in(later)
            if ast.unparse(call.func).partition(".")[0] == function.name
        ]
        for position, second in uses[:_MOST_USES]:
            first = _with_keywords(uses[0][1], "first=1", "second='2'")
            calls = first, _with_keywords(second, "second='2'", "first=1"), first
            statements = (
                *draft.statements[:at],
                ast.unparse(function),
                *draft.statements[at + 1 : position],
            )
            purpose = "ignores_the_order_of_keywords"
            yield replace(draft, statements=(*statements, *calls), subject=subject, purpose=purpose)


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
    for at, statement in enumerate(draft.statements):
        if draft.is_direct and "Path(__file__)" in statement and "::" not in draft.origin.parent:
            statements = filling, f"{target_of(statement)} = tmp_path"
            yield variant_with(draft, at, "lists_files_in_order", *statements)


def _actions(statements: Sequence[str]) -> list[str]:
    """Return the statements that are calls whose results are not kept."""
    return [
        statement
        for statement in statements
        if isinstance(parsed(statement), ast.Expr) and subject_of(statement)
    ]


def _all_again(draft: Draft) -> Iterator[Draft]:
    if len(actions := _actions(draft.statements)) > 1:
        yield replace(draft, statements=(*draft.statements, *actions), purpose="a_second_time")


def with_method(one: LocatedMutant, draft: Draft) -> Iterator[Draft]:
    """Call the mutated method in the test itself, on each variable that may have it."""
    owner, _, name = one.mutant.function.rpartition(".")
    arguments = one.location.function.node.args if one.location.function else None
    if not (owner and arguments and name[0] != "_") or len(arguments.args) > 1 + len(
        arguments.defaults
    ):
        return
    receivers = [
        *(receiver_of(statement) for _, statement in calling_statements(draft)),
        *draft.origin.fixtures,
    ]
    receivers += filter(None, map(target_of, draft.statements))
    receivers += _PART.findall(" ".join(draft.statements))
    for receiver in dict.fromkeys(filter(None, receivers)):
        yield replace(draft, statements=(*draft.statements, f"{receiver}.{name}()"), subject=name)


def _changed_while_iterating(others: Sequence[Draft], draft: Draft) -> Iterator[Draft]:
    """Begin to iterate over a result or an object, change the object, and then go on."""
    for at, statement in islice(calling_statements(draft), 2):
        iterated = re.sub(r"^(?:list|tuple|dict)\((.*)\)$", r"\1", expression_of(statement))
        receiver = receiver_of(statement) or iterated
        known = {one: other for other in (*others, draft) for one in _actions(other.statements)}
        for action in (one for one in known if receiver_of(one) == receiver):
            needed = names_in(parsed(action)) - {receiver}
            inputs = [one for one in known[action].statements if target_of(one) in needed]
            changes = action, *islice(edits_of(action, literals.other_value), 1)
            for change, source in product(changes, dict.fromkeys([iterated, receiver])):
                statements = (
                    f"items = iter({source})",
                    "next(items)",
                    *inputs,
                    change,
                    "list(items)",
                )
                yield variant_with(
                    draft, at, "is_unaffected_by_a_change_while_iterating", *statements
                )


def _after_another(others: Sequence[Draft], draft: Draft) -> Iterator[Draft]:
    """Make the draft's calls on an object that another test has already used."""
    for other in others:
        if other.origin.parent == draft.origin.parent and other.origin is not draft.origin:
            used = {receiver_of(statement) for _, statement in calling_statements(other)}
            if used & {receiver_of(statement) for _, statement in calling_statements(draft)} - {""}:
                statements = (
                    *other.statements,
                    *(one for one in draft.statements if target_of(one) not in used),
                )
                yield replace(
                    draft, origin=other.origin, statements=statements, purpose="after_earlier_use"
                )


def _changed_result(draft: Draft) -> Iterator[Draft]:
    for change in ("{}.clear()", "{}[0].clear()", "{}.append(None)", "{}['extra'] = 1"):
        for at, statement in calling_statements(draft):
            if statement in draft.containers or draft.is_direct:
                name, first = _named(draft, statement, "first")
                statements = first, change.format(name), expression_of(statement)
                new = variant_with(
                    draft, at, "is_unaffected_by_a_change_to_its_result", *statements
                )
                yield replace(new, empties_a_result=True)


def _changed_argument(draft: Draft) -> Iterator[Draft]:
    draft = _with_named_arguments(draft)
    for change in ("{}.clear()", "{}.append(None)", "{}[0].clear()"):
        for at, statement in calling_statements(draft):
            for earlier in draft.statements[:at]:
                is_display = isinstance(value_of(earlier), ast.List | ast.Dict | ast.Set)
                name = target_of(earlier) if is_display or earlier in draft.containers else None
                if name and name in names_in(parsed(statement)):
                    statements = _named(draft, statement, "result")[1], change.format(name)
                    new = variant_with(
                        draft, at, "is_unaffected_by_a_change_to_its_argument", *statements
                    )
                    yield replace(new, empties_a_result=not is_display)


def _with_named_arguments(draft: Draft) -> Draft:
    """Return the draft with a variable for each list, dict or set that is passed."""
    for at, statement in calling_statements(draft):
        for call in calls_in(statement):
            named = [(one.arg or "options", one.value) for one in call.keywords]
            for word, value in [*(("items", one) for one in call.args), *named]:
                if isinstance(value, ast.List | ast.Dict | ast.Set):
                    name = _unused(draft, word)
                    statements = f"{name} = {ast.unparse(value)}", with_node(statement, value, name)
                    new = variant_with(draft, at, "leaves_its_argument_alone", *statements)
                    return _with_named_arguments(new)
    return draft


def _kept_result(draft: Draft) -> Iterator[Draft]:
    """Keep a result, and then do again what led to it."""
    for at, statement in calling_statements(draft):
        actions = _actions(draft.statements[:at])
        first, purpose = _named(draft, statement, "first")[1], "result_is_unaffected_by_later_calls"
        if actions:
            yield variant_with(draft, at, purpose, first, *actions)
            statements = (*draft.statements[: draft.statements.index(actions[0])], first, *actions)
            yield replace(variant_with(draft, at, purpose), statements=statements)


def _with_variable(name: str, draft: Draft) -> Iterator[Draft]:
    """Set a variable of the environment that the mutant's function reads."""
    imports = draft.imports | {"import os", "from unittest import mock"}
    for value in ("1700000000", "1", "true"):
        statement = f"monkeypatch.setenv({name!r}, {value!r})"
        if "::" in draft.origin.parent:  # A test of unittest takes no fixtures.
            statement = f"with mock.patch.dict(os.environ, {name}={value!r}):"
        statements = (statement, *draft.statements)
        yield replace(
            draft, statements=statements, imports=imports, purpose=f"honours_{name.lower()}"
        )
