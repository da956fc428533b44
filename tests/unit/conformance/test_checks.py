"""The checks and the shortening, without a process."""

import asyncio
import copy
from collections import OrderedDict, deque
from dataclasses import dataclass
from typing import Annotated, Literal, NewType

import pytest

from mregtest.conformance.action_sequences import CheckedSequenceRun
from mregtest.conformance.shortest_sequence import shortest
from mregtest.trace.encoding import Encoder
from mregtest.worker.drivers.inputs import example_of


class Store:
    def __init__(self, state=None, **members):
        self.start = {"a": 1, "b": 2} if state is None else state
        self.reset()
        vars(self).update(members)

    def apply(self, action):
        return action

    def snapshot(self):
        return copy.deepcopy(self.state)

    def reset(self):
        self.state = copy.deepcopy(self.start)


class Reinserting(Store):
    def apply(self, action):
        self.state["a"] = self.state.pop("a")
        raise KeyError(action)


class Exposed(Store):
    def snapshot(self):
        return {"inner": self.state}


@dataclass(slots=True)
class Point:
    x: int


def faults(adapter, *actions):
    play = CheckedSequenceRun(adapter, Encoder(), lambda line: None)
    play.run([example_of(action, repr(action)) for action in actions])
    return set(play.faults)


@pytest.mark.parametrize("state", [[], [1], {1}, deque([1], 1), bytearray(b"a"), Point(1), ([],)])
def test_any_part_that_a_snapshot_shares_is_found(state):
    assert faults(Exposed(state)) == {"snapshot-isolation"}
    assert faults(Store(state)) == set()


def test_a_snapshot_may_share_what_cannot_change():
    assert faults(Exposed((1, "a", frozenset({2})))) == set()


def test_the_order_of_keys_counts_only_in_an_ordered_dict():
    assert faults(Reinserting(), 1) == set()
    assert faults(Reinserting(OrderedDict(a=1, b=2)), 1) == {"atomicity"}


@pytest.mark.parametrize(
    ("result_type", "good", "bad"),
    [
        (int, 1, "1"),
        (list[int] | None, None, (1,)),
        ((str, bytes), b"", 1),
        (None, 1, object()),
        (Annotated[int, "cents"], 1, "1"),
        (NewType("Cents", int), 1, "1"),
    ],
)
def test_a_result_is_encodable_and_of_its_type(result_type, good, bad):
    assert faults(Store(result_type=result_type), good) == set()
    assert faults(Store(result_type=result_type), good, bad) == {"result-contract"}


def test_a_model_must_agree_on_what_is_rejected():
    def refuses(state, action):
        raise KeyError(action)

    def accepts(state, action):
        return state | {"c": action}

    assert faults(Reinserting(model=refuses), 1) == set()
    assert faults(Reinserting(model=accepts), 1) == {"model-alignment"}
    assert faults(Store(model=refuses), 1) == {"model-alignment"}


def test_a_second_reset_must_change_nothing():
    class Toggling(Store):
        resets = 0

        def reset(self):
            self.resets += 1
            self.state = self.resets == 3

    assert faults(Toggling()) == {"reset-idempotent"}


@pytest.mark.parametrize(
    ("fails", "start", "expected"),
    [
        (lambda run: sum(run) > 100, (9,) * 30, (101,)),
        (lambda run: 7 in run and 3 in run[run.index(7) :], (3, 5, 7, *range(20)), (7, 3)),
        (lambda run: len(set(run)) < len(run), (50, 8, 9, 50), (0, 0)),
    ],
)
def test_a_sequence_is_shortened_and_then_simplified(fails, start, expected):
    assert shortest(start, 200, lambda batch: next(filter(fails, batch), None)) == expected


def test_the_async_calls_of_a_sequence_share_one_loop():
    class Served(Store):
        loop = None

        async def apply(self, action):
            self.loop = self.loop or asyncio.get_running_loop()
            return self.loop is asyncio.get_running_loop()

    assert faults(Served(result_type=Literal[True]), 1, 2) == set()
