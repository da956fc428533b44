"""Builds an adapter, and draws the action sequences that it is driven with."""

import inspect
from collections.abc import Callable
from random import Random
from typing import Any

from mregtest._errors import UsageError
from mregtest.worker.drivers.error_summary import summary
from mregtest.worker.drivers.functions import ADAPTER_MEMBERS
from mregtest.worker.drivers.inputs import example_of, label_of
from mregtest.worker.drivers.strategies import examples
from mregtest.worker.protocol.examples import ActionSequences, Example

_SHORTEST_DRAWN = 10
_RESAMPLED_LENGTH = 30
# How many actions each resampled sequence chooses from. One with few choices uses the same key or
# reaches the same limit many times.
_RESAMPLED_CHOICES = (4, 12, 40)


def build(factory: Callable[[], Any]) -> Any:
    """Call an adapter's factory, and raise UsageError unless the result is an adapter."""
    try:
        adapter = factory()
    except Exception as error:
        raise UsageError(
            f"making the adapter fails: {summary(error)}. It is called with no arguments."
        ) from error
    if inspect.iscoroutine(adapter):
        adapter.close()
        raise UsageError(
            "the adapter's factory is async. Make it a plain function; its methods may be async."
        )
    if missing := [name for name in ADAPTER_MEMBERS if getattr(adapter, name, None) is None]:
        raise UsageError(
            f"{type(adapter).__name__} is not an adapter: it has no {', '.join(missing)}. "
            "docs/conformance.md lists what one needs."
        )
    return adapter


def draw_sequences(adapter: Any, count: int) -> ActionSequences:
    """Return about `count` action sequences for an adapter, the same ones every time.

    Each sequence that Hypothesis draws is followed by a few that are resampled from all the drawn
    actions. The actions are sorted so that a lower index means a simpler action.
    """
    from hypothesis import strategies as st

    strategy = adapter.actions() if inspect.isroutine(adapter.actions) else adapter.actions
    if not isinstance(strategy, st.SearchStrategy):
        raise UsageError(
            f"`actions` must be a Hypothesis strategy, not {type(strategy).__name__}. "
            "For a fixed list, use st.sampled_from(...)."
        )
    rounds = count // (1 + len(_RESAMPLED_CHOICES))
    drawn = examples(st.lists(strategy, min_size=_SHORTEST_DRAWN), rounds)
    distinct: dict[str, Example] = {}
    runs = [[_add_action(distinct, action) for action in actions] for actions in drawn]
    order = sorted(distinct, key=lambda key: (len(distinct[key]["shown"]), distinct[key]["shown"]))
    position = {key: at for at, key in enumerate(order)}
    everything = [position[key] for run in runs for key in run]
    # Only `random()` is promised to give the same numbers in every version of Python.
    random = Random(0).random

    def sample(pool: list[int], size: int) -> list[int]:
        return [pool[int(random() * len(pool))] for _ in range(size)]

    sequences = []
    for run in runs:
        sequences.append([position[key] for key in run])
        sequences += [
            sample(sample(everything, size), _RESAMPLED_LENGTH) for size in _RESAMPLED_CHOICES
        ]
    return {"actions": [distinct[key] for key in order], "sequences": sequences}


def _add_action(distinct: dict[str, Example], action: object) -> str:
    """Add an action to `distinct` unless an equal one is there, and return its key."""
    example = example_of(action, label_of(action))
    distinct.setdefault(example["value"], example)
    return example["value"]
