"""The six checks, and what a worker reports about each action sequence."""

from typing import NotRequired, TypedDict

CHECKS = (
    "snapshot-isolation",
    "reset-idempotent",
    "determinism",
    "atomicity",
    "result-contract",
    "model-alignment",
)


class CheckFault(TypedDict):
    """What one conformance check found wrong."""

    text: str
    states: NotRequired[list[str]]  # Two events. `text` then has a {field}, an {old} and a {new}.


class SequenceResult(TypedDict):
    """What the conformance checks saw in one action sequence."""

    hash: str
    faults: dict[str, CheckFault]  # By check.
    ran: list[str]  # The checks that had something to look at.
