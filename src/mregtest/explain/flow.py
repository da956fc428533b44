"""Follows a difference back from the trace, through the statements that passed it on.

A value is known by the pair of its checksums in two runs. It comes from the first statement
in which that pair appears.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from mregtest.explain.sites import Note, Stack, distinct, stack_in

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
    number: int
    since: int  # The steps with numbers between the two ran inside this one.


def carriers(plain: Sequence[Note], other: Sequence[Note], *, paths: bool) -> list[Stack]:
    """Likeliest first: where the difference begins, or where a path becomes part of something."""
    steps = _aligned(plain, other)
    chain = _chain(steps)
    if paths and chain:
        embedding = (step for step in chain if any(value.kind == "s" for value in step.made))
        chain.insert(0, next(embedding, chain[-1]))
    places = {tuple(note["stack"][0]): note for note in other if note["kind"] == "place"}
    # The run can end before the thread that first reached a line has noted its callers.
    notes = (places.get(step.place, {"stack": [step.place]}) for step in chain)
    return distinct(map(stack_in, notes))[:_MOST_SITES]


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
            forks = plain_next.get(key) != other_next[key]
            steps.append(_Step(key[:2], inputs, made, forks, note["number"], note["since"]))
    return steps


def _chain(steps: Sequence[_Step]) -> list[_Step]:
    """From where the difference begins to where it is last seen."""
    origins: dict[_Value, int] = {}
    for at, step in enumerate(steps):
        for value in [*step.inputs, *step.made]:
            origins.setdefault(value, at)
    chain, current = [], _last_sighting(steps, range(len(steps)))
    while current is not None:
        chain.append(steps[current])
        current = _predecessor(steps, origins, current)
    return chain[::-1]


def _predecessor(steps: Sequence[_Step], origins: dict[_Value, int], current: int) -> int | None:
    step = steps[current]
    known = [value for value in step.inputs if origins[value] < current]
    source = max(known, key=lambda it: (it.marked, it.kind != "c", origins[it]), default=None)
    # What the step called may have changed a value in place, and returned nothing.
    inside = [at for at in range(current) if step.since < steps[at].number < step.number]
    marked = source is not None and source.marked
    changers = [at for at in inside if any(it.marked or not marked for it in steps[at].made)]
    changer = _last_sighting(steps, changers)
    if source is not None and (changer is None or origins[source] in inside):
        return origins[source]
    if changer is None and step.inputs:  # Made on a branch that only one of the runs took.
        return next((at for at in reversed(range(current)) if steps[at].forks), None)
    return changer


def _last_sighting(steps: Sequence[_Step], among: Sequence[int]) -> int | None:
    def weight(at: int) -> tuple[bool, bool, int]:
        values = [*steps[at].inputs, *steps[at].made]
        # With no value to go by, the first fork is the one that explains the rest.
        return any(value.marked for value in values), bool(values), at if values else -at

    sightings = [at for at in among if steps[at].inputs or steps[at].made or steps[at].forks]
    return max(sightings, key=weight, default=None)
