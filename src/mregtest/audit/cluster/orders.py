"""What the client asks a runner on a Dask worker to run, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mregtest.engine.worker_spec import WorkerSpec
from mregtest.model.requests import Step
from mregtest.model.runs import WorldRun
from mregtest.replay.runs import Job


@dataclass(frozen=True)
class Order:
    """The arguments of one call of `Runner.run_on`. Every path in it is the client's."""

    spec: WorkerSpec
    job: Job
    limits: Mapping[str, Step] | None = None
    load_seconds: float | None = None
    goes_on: bool = True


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
