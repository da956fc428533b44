"""Follows a difference back from the trace, through the statements that passed it on.

A value is known by the pair of its checksums in two runs. It comes from the first statement
in which that pair appears.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import zip_longest
from typing import Any, NamedTuple

from mregtest.explain.sites import Note, Stack, callers_under_test, distinct, stack_in

_MOST_SITES = 8
_CALLERS_FIRST = 2


class _ValuePair(NamedTuple):
    """One variable in the plain run and the other, as `in_worker/value_flow.py` notes it."""

    plain: str
    other: str

    @property
    def marked(self) -> bool:
        """Whether it holds the text by which the traces differ."""
        return "!" in self.other

    @property
    def kind(self) -> str:
        """A letter: "p" for a path, "s" for a scalar or text, "c" for a container."""
        return self.other[:1]


class _ExecutionPair(NamedTuple):
    """One execution of a statement in both runs, reduced to what differs."""

    stack: Stack  # Of this execution, in the other run.
    inputs: list[_ValuePair]  # Only those that differ.
    made: list[_ValuePair]  # The outputs that differ and were not among the inputs.
    forks: bool  # The runs go on to different statements.
    number: int
    since: int  # The executions with numbers between the two ran inside this one.


def stacks_of_difference(
    plain: Sequence[Note], other: Sequence[Note], *, paths: bool
) -> list[Stack]:
    """Return the stacks of the statements that passed a difference on, likeliest first.

    The likeliest is where it begins or, with `paths`, where a path becomes part of other text.
    """
    executions = _aligned(plain, other)
    chain = _chain(executions)
    stacks = [execution.stack for execution in chain]
    if paths and chain:
        embedding = (
            execution for execution in chain if any(value.kind == "s" for value in execution.made)
        )
        stacks.insert(0, next(embedding, chain[-1]).stack)
    elif chain and not chain[0].inputs:
        # Equal values gave another result, so a caller may have left out an argument.
        stacks[1:1] = callers_under_test(stacks[:1])[:_CALLERS_FIRST]
    return distinct(stacks)[:_MOST_SITES]


def _numbered(notes: Sequence[Note]) -> Iterator[tuple[tuple[Any, ...], Note]]:
    """Yield the executions of the imports and the last call, keyed by place and visit number."""
    calls = [index for index, note in enumerate(notes) if note["kind"] == "call"]
    counts: Counter[tuple[Any, ...]] = Counter()
    for note in [*notes[: calls[0]], *notes[calls[-1] :]] if calls else notes:
        if note["kind"] == "execution":
            place = tuple(note["place"])
            counts[place] += 1
            yield (*place, counts[place]), note


def _successors(executions: dict[tuple[Any, ...], Note]) -> dict[tuple[Any, ...], object]:
    """Return the place of the execution that follows each execution."""
    return {
        key: after and after[:3] for key, after in zip_longest(executions, list(executions)[1:])
    }


def _differing(plain: dict[str, str], other: dict[str, str]) -> list[_ValuePair]:
    values = (_ValuePair(plain.get(name, ""), other.get(name, "")) for name in {**plain, **other})
    return [value for value in values if value.plain != value.other.replace("!", "")]


def _aligned(plain_notes: Sequence[Note], other_notes: Sequence[Note]) -> list[_ExecutionPair]:
    """Pair each execution of the other run with the same visit of that place in the plain run."""
    plain, other = dict(_numbered(plain_notes)), dict(_numbered(other_notes))
    plain_next, other_next = _successors(plain), _successors(other)
    routes = {note["route"]: note for note in other_notes if note["kind"] == "route"}
    stack_of = cache(lambda route, place: stack_in(routes.get(route, {"stack": [place]})))
    executions = []
    for key, note in other.items():
        plain_note = plain.get(key) or ({**note, "outputs": {}} if key[2] == "<raise>" else None)
        if plain_note is not None:
            inputs = _differing(plain_note["inputs"], note["inputs"])
            made = [
                value
                for value in _differing(plain_note["outputs"], note["outputs"])
                if value not in inputs
            ]
            forks = plain_next.get(key) != other_next[key]
            # The run can end before the thread that first took a route has noted it.
            stack = stack_of(note.get("route"), key[:2])
            executions.append(
                _ExecutionPair(stack, inputs, made, forks, note["number"], note["since"])
            )
    return executions


def _chain(executions: Sequence[_ExecutionPair]) -> list[_ExecutionPair]:
    """Return the executions that lead from where the difference begins to where it is last seen."""
    origins: dict[_ValuePair, int] = {}
    for index, execution in enumerate(executions):
        for value in [*execution.inputs, *execution.made]:
            origins.setdefault(value, index)
    chain, current = [], _last_difference(executions, range(len(executions)))
    while current is not None:
        chain.append(executions[current])
        current = _predecessor(executions, origins, current)
    return chain[::-1]


def _predecessor(
    executions: Sequence[_ExecutionPair], origins: dict[_ValuePair, int], current: int
) -> int | None:
    """Return the index of the execution from which the current one got its difference, if any."""
    execution = executions[current]
    known = [value for value in execution.inputs if origins[value] < current]
    source = max(
        known, key=lambda value: (value.marked, value.kind != "c", origins[value]), default=None
    )
    # What the execution called may have changed a value in place, and returned nothing.
    inside = [
        index
        for index in range(current)
        if execution.since < executions[index].number < execution.number
    ]
    marked = source is not None and source.marked
    changers = [
        index
        for index in inside
        if any(value.marked or not marked for value in executions[index].made)
    ]
    changer = _last_difference(executions, changers)
    if source is not None and (changer is None or origins[source] in inside):
        return origins[source]
    if changer is None and execution.inputs:  # It was made on a branch that only one run took.
        return next((index for index in reversed(range(current)) if executions[index].forks), None)
    return changer


def _last_difference(executions: Sequence[_ExecutionPair], among: Sequence[int]) -> int | None:
    """Return the index of the last execution that differs, if possible with marked values."""

    def weight(index: int) -> tuple[bool, bool, int]:
        values = [*executions[index].inputs, *executions[index].made]
        # With no value to go by, the first fork is the one that explains the rest.
        return any(value.marked for value in values), bool(values), index if values else -index

    differences = [
        index
        for index in among
        if executions[index].inputs or executions[index].made or executions[index].forks
    ]
    return max(differences, key=weight, default=None)
