"""The values that one process draws from a strategy, in the form in which every world gets them."""

from typing import NotRequired, TypedDict


class Example(TypedDict):
    """One input or one action. It is pickled, but only ever unpickled within the same command."""

    value: NotRequired[str]  # Left out where a scenario has no `inputs`.
    shown: NotRequired[str]
    seed: NotRequired[int]  # Left out for the scenario's own.


class ActionSequences(TypedDict):
    """The sequences of actions that an adapter is to play."""

    actions: list[Example]  # Distinct, and the simplest first.
    sequences: list[list[int]]  # Positions in `actions`.
