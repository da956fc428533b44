"""What a runner on a Dask worker sends back for an order."""

from dataclasses import dataclass, field

from mregtest.replay.groups import WorldRun


@dataclass(frozen=True)
class Answer:
    """A run and the traces that the client may lack. With no run, the client must make it."""

    run: WorldRun | None
    traces: list[bytes] = field(default_factory=list)
    is_unswappable: bool = False


@dataclass(frozen=True)
class RunnerFailure:
    """What a runner sends in place of an answer when it cannot go on."""

    reason: str
