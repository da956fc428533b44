"""Derives the variants with two threads, which a lock mutant needs."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mregtest.judge.located import LocatedMutant
from mregtest.mutants.mutant import LOCK_OPERATORS
from mregtest.suggest.draft_steps import (
    calls_in,
    expression_of,
    names_in,
    parsed,
    receiver_of,
    value_of,
)
from mregtest.suggest.drafts import RESULTS, Draft, subject_of
from mregtest.suggest.variants import calling_steps, in_turn, variant_with

_WRITES = re.compile("set|add|put|append|insert|update|del|remove|pop|clear|reset|inc|register")
_THREADS = "from concurrent.futures import ThreadPoolExecutor"


def is_race(one: LocatedMutant) -> bool:
    return one.mutant.operator in LOCK_OPERATORS


def race_variants(
    drafts: Sequence[Draft], one: LocatedMutant, others: Sequence[Draft]
) -> Iterator[Draft]:
    """Make a call that takes a lock from one thread, and from a second the same call or another.

    The other calls come from the draft itself, and then from the `others`.
    """
    name = _method_of(one)
    known = {subject_of(step): step for draft in others for _, step in calling_steps(draft)}

    def pairs(draft: Draft) -> Iterator[Draft]:
        calls = [(at, step) for at, step in calling_steps(draft) if "await " not in step]
        own = [pair for pair in calls if subject_of(pair[1]) == name] or calls
        for at, step in own[:1]:
            receiver = receiver_of(step)
            bound = set().union(*(names_in(parsed(earlier)) for earlier in draft.steps[: at + 1]))
            partners = [step, *(other for before, other in calls if before < at)]
            partners += [other for other in known.values() if names_in(parsed(other)) <= bound]
            usable = [other for other in partners if receiver_of(other) == receiver]
            usable.sort(key=lambda other: not _WRITES.match(subject_of(other)))
            for other in dict.fromkeys(map(expression_of, usable)):
                submits = ", ".join(map(_submitted, (expression_of(step), other)))
                threads = f"with ThreadPoolExecutor(2) as pool:\n    futures = [{submits}]"
                new = variant_with(draft, at, "from_two_threads", threads, RESULTS)
                steps = new.steps[: at + 2]
                yield replace(new, steps=steps, imports=draft.imports | {_THREADS})

    return in_turn(map(pairs, drafts))


def distance_from_a_write(one: LocatedMutant, draft: Draft) -> int:
    """Return how many calls lie between a write and the draft's call of the mutated method.

    That write is the likeliest call for the other thread, since both then use the same data.
    """
    name, called = _method_of(one), [*map(subject_of, draft.steps)]
    writes = [at for at, subject in enumerate(called) if _WRITES.match(subject)]
    own = [at for at, subject in enumerate(called) if subject == name][-1:]
    return min(
        (at - before for at in own for before in writes if before < at), default=len(called) + 99
    )


def calls_in_thread(draft: Draft, one: LocatedMutant) -> bool:
    """Return True if one of a draft's threads calls a method of the mutated one's name."""
    name = re.escape(_method_of(one))
    return any(re.search(rf"pool\.submit\([^,]*\.{name}\b", step) for step in draft.steps)


def _method_of(one: LocatedMutant) -> str:
    return one.mutant.function.rpartition(".")[2].strip("_")


def _submitted(expression: str) -> str:
    match value_of(expression):
        case ast.Call(function, arguments, keywords):
            call = ast.Call(ast.Name("pool.submit"), [function, *arguments], keywords)
            if len(calls_in(expression)) == 1:
                return ast.unparse(call)
    return f"pool.submit(lambda: {expression})"
