"""Derives the variants with two threads, which a lock mutant needs."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from mregtest.judge.located import LocatedMutant
from mregtest.mutants.mutant import LOCK_OPERATORS
from mregtest.suggest.drafts import RESULTS, Draft, subject_of
from mregtest.suggest.statements import (
    calls_in,
    expression_of,
    names_in,
    parsed,
    receiver_of,
    value_of,
    with_node,
)
from mregtest.suggest.variants import calling_statements, variant_with

_REMOVES = re.compile("del|remove|pop|clear|discard|reset")
_ADDS = re.compile("set|add|put|append|insert|update|register")
_WRITES = re.compile(f"inc|{_ADDS.pattern}|{_REMOVES.pattern}")
_FAR = 100  # More statements than any draft has.
_THREADS = "from concurrent.futures import ThreadPoolExecutor"


def is_race(one: LocatedMutant) -> bool:
    return one.mutant.operator in LOCK_OPERATORS


def race_variants(
    drafts: Sequence[Draft], one: LocatedMutant, others: Sequence[Draft]
) -> Iterator[Draft]:
    """Make a call that takes a lock from one thread, and from a second a call that writes.

    The other calls come from the draft itself, and then from the `others`.
    """
    known = dict.fromkeys(
        statement for draft in others for _, statement in calling_statements(draft)
    )
    for draft in drafts:
        calls = [
            (at, statement)
            for at, statement in calling_statements(draft)
            if "await " not in statement
        ]
        own = [pair for pair in calls if subject_of(pair[1]) == _method_of(one)] or calls[:1]
        for at, statement in sorted(own, key=lambda pair: _since_a_write(draft, pair[0]))[:1]:
            bound = set().union(
                *(names_in(parsed(earlier)) for earlier in draft.statements[: at + 1])
            )
            found = [other for before, other in calls if before < at]
            found += [other for other in known if names_in(parsed(other)) <= bound]
            usable = [expression_of(x) for x in found if receiver_of(x) == receiver_of(statement)]
            yield from _pairs(draft, at, usable)


def _pairs(draft: Draft, at: int, calls: Sequence[str]) -> Iterator[Draft]:
    """Race a statement with itself, with a write of its key, and with a call that removes data.

    The first may lose an update. The others may come between a check and the use of its result.
    """
    statement = expression_of(draft.statements[at])
    writes = [call for call in calls if _ADDS.match(subject_of(call))]
    write = next(filter(None, chain(map(partial(_with_key_of, statement), writes), writes)), "")
    owner = statement.partition(f"{subject_of(statement)}(")[0]
    removals = [call for call in calls if _REMOVES.match(subject_of(call))]
    removals.sort(key=lambda call: (not call.startswith(owner), len(call)))
    is_read = not _WRITES.match(subject_of(statement))
    # A read of a key that is not there returns early.
    before = [write] if is_read and write and write not in draft.statements[:at] else []
    for other in dict.fromkeys(filter(None, ["" if is_read else statement, write, *removals[:1]])):
        submits = ", ".join(map(_submitted, (statement, other)))
        threads = f"with ThreadPoolExecutor(2) as pool:\n    futures = [{submits}]"
        new = variant_with(draft, at, "from_two_threads", *before, threads, RESULTS)
        statements = new.statements[: at + len(before) + 2]
        yield replace(new, statements=statements, imports=draft.imports | {_THREADS})


def _with_key_of(statement: str, write: str) -> str:
    """Return a call such as `set("a", 1)` with a statement's first argument, if both have one."""
    match value_of(statement), value_of(write):
        case ast.Call(args=[key, *_]), ast.Call(args=[old, _, *_]):
            return with_node(write, old, ast.unparse(key))
    return ""


def _since_a_write(draft: Draft, at: int) -> int:
    """Return how far a statement lies after the last call that adds data."""
    writes = [
        n for n, statement in enumerate(draft.statements[:at]) if _ADDS.match(subject_of(statement))
    ]
    return at - writes[-1] if writes else _FAR


def distance_from_a_write(one: LocatedMutant, draft: Draft) -> int:
    """Return how closely a call of the mutated method follows a write, whose data it then uses."""
    own = (
        at
        for at, statement in enumerate(draft.statements)
        if subject_of(statement) == _method_of(one)
    )
    return min((_since_a_write(draft, at) for at in own), default=2 * _FAR)


def calls_method(draft: Draft, one: LocatedMutant) -> bool:
    return _method_of(one) in map(subject_of, draft.statements)


def calls_in_thread(draft: Draft, one: LocatedMutant) -> bool:
    """Return True if one of a draft's threads calls a method of the mutated one's name."""
    name = re.escape(_method_of(one))
    return any(
        re.search(rf"pool\.submit\([^,]*\.{name}\b", statement) for statement in draft.statements
    )


def _method_of(one: LocatedMutant) -> str:
    return one.mutant.function.rpartition(".")[2].strip("_")


def _submitted(expression: str) -> str:
    match value_of(expression):
        case ast.Call(function, arguments, keywords):
            call = ast.Call(ast.Name("pool.submit"), [function, *arguments], keywords)
            if len(calls_in(expression)) == 1:
                return ast.unparse(call)
    return f"pool.submit(lambda: {expression})"
