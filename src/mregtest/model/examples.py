"""The values that one process draws from a strategy, in the form in which every world gets them."""

from typing import NotRequired, TypedDict

CHECKS = (
    "snapshot-isolation",
    "reset-idempotent",
    "determinism",
    "atomicity",
    "result-contract",
    "model-alignment",
)


class Example(TypedDict):
    """One input or one action. It is pickled, but only ever unpickled within the same command."""

    value: NotRequired[str]  # Left out where a scenario has no `inputs`.
    shown: NotRequired[str]
    seed: NotRequired[int]  # Left out for the scenario's own.


class ActionSequences(TypedDict):
    """The sequences of actions that an adapter is to play."""

    actions: list[Example]  # Distinct, and the simplest first.
    sequences: list[list[int]]  # Positions in `actions`.


class CheckFault(TypedDict):
    """What one conformance check found wrong."""

    text: str
    states: NotRequired[list[str]]  # Two events. `text` then has a {field}, an {old} and a {new}.


class SequenceResult(TypedDict):
    """What the conformance checks saw in one action sequence."""

    hash: str
    faults: dict[str, CheckFault]  # By check.
    ran: list[str]  # The checks that had something to look at.
