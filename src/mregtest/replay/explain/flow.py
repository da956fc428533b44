"""Follows a difference back from the trace, through the statements that passed it on.

A value is known by the pair of its checksums in two runs. The statement that made it is the
first that has the pair among its outputs and not among its inputs.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from mregtest.replay.explain.sites import Note, Stack, distinct, stack_in

_MOST_SITES = 8


class _Value(NamedTuple):
    plain: str
    other: str

    @property
    def marked(self) -> bool:
        return "!" in self.other

    @property
    def kind(self) -> str:
        return self.other[:1]


class _Step(NamedTuple):
    place: tuple[str, int]
    inputs: list[_Value]  # Only those that differ.
    made: list[_Value]
    forks: bool  # The runs go on to different statements.


def carriers(plain: Sequence[Note], other: Sequence[Note], *, paths: bool) -> list[Stack]:
    """Likeliest first: where the difference begins, or where a path becomes part of something."""
    steps = _aligned(plain, other)
    chain = _chain(steps)
    if paths and chain:
        embedding = (step for step in chain if any(value.kind == "s" for value in step.made))
        chain.insert(0, next(embedding, chain[-1]))
    stacks = {tuple(it["stack"][0]): it for it in other if it["kind"] == "place"}
    return distinct(stack_in(stacks[step.place]) for step in chain)[:_MOST_SITES]


def _numbered(notes: Sequence[Note]) -> Iterator[tuple[tuple[Any, ...], Note]]:
    """The steps of the imports and of the last call, each with how often it has been reached."""
    calls = [at for at, note in enumerate(notes) if note["kind"] == "call"]
    counts: Counter[tuple[Any, ...]] = Counter()
    for note in [*notes[: calls[0]], *notes[calls[-1] :]] if calls else notes:
        if note["kind"] == "step":
            place = tuple(note["place"])
            counts[place] += 1
            yield (*place, counts[place]), note


def _successors(steps: dict[tuple[Any, ...], Note]) -> dict[tuple[Any, ...], object]:
    return {key: after and after[:3] for key, after in zip_longest(steps, list(steps)[1:])}


def _differing(plain: dict[str, str], other: dict[str, str]) -> list[_Value]:
    values = (_Value(plain.get(name, ""), other.get(name, "")) for name in {**plain, **other})
    return [it for it in values if it.plain != it.other.replace("!", "")]


def _aligned(plain_notes: Sequence[Note], other_notes: Sequence[Note]) -> list[_Step]:
    plain, other = dict(_numbered(plain_notes)), dict(_numbered(other_notes))
    plain_next, other_next = _successors(plain), _successors(other)
    steps = []
    for key, note in other.items():
        twin = plain.get(key) or ({**note, "outputs": {}} if key[2] == "<raise>" else None)
        if twin is not None:
            inputs = _differing(twin["inputs"], note["inputs"])
            made = [it for it in _differing(twin["outputs"], note["outputs"]) if it not in inputs]
            steps.append(_Step(key[:2], inputs, made, plain_next.get(key) != other_next[key]))
    return steps


def _chain(steps: Sequence[_Step]) -> list[_Step]:
    """From where the difference begins to where it is last seen."""
    makers: dict[_Value, int] = {}
    for at, step in enumerate(steps):
        for value in step.made:
            makers.setdefault(value, at)
    chain, current = [], _last_sighting(steps)
    while current is not None:
        step = steps[current]
        chain.append(step)
        known = [value for value in step.inputs if makers.get(value, current) < current]
        if known:
            current = makers[max(known, key=lambda it: (it.marked, it.kind != "c", makers[it]))]
        elif step.inputs:  # Made on a branch that only one of the runs took.
            current = next((at for at in reversed(range(current)) if steps[at].forks), None)
        else:
            current = None
    return chain[::-1]


def _last_sighting(steps: Sequence[_Step]) -> int | None:
    def weight(at: int) -> tuple[bool, bool, int]:
        values = [*steps[at].inputs, *steps[at].made]
        # With no value to go by, the first fork is the one that explains the rest.
        return any(value.marked for value in values), bool(values), at if values else -at

    sightings = [at for at, step in enumerate(steps) if step.inputs or step.made or step.forks]
    return max(sightings, key=weight, default=None)
