"""How each type of request sets up the process that serves it."""

from typing import NamedTuple

from mregtest.mutants.change import Change
from mregtest.worker.protocol.experiments import Experiment
from mregtest.worker.protocol.requests import (
    ExperimentRequest,
    ReplayRequest,
    Request,
    TrialRequest,
)
from mregtest.worlds.world import Draw


class RequestSettings(NamedTuple):
    """What a request switches on in a process. A field at its default switches nothing on."""

    shake: int
    schedule: Draw | None
    changes: tuple[Change, ...] = ()
    load_steps: int | None = None  # The step limit of the imports.
    memory_limit: int | None = None  # In MiB.
    experiment: Experiment | None = None
    watches_state: bool = False


def settings_for(request: Request) -> RequestSettings:
    """Return what the request switches on. A new type of request gets its case here."""
    common = RequestSettings(request.shake, request.schedule)
    match request:
        case TrialRequest():
            return common._replace(
                changes=request.changes,
                load_steps=request.load_steps,
                memory_limit=request.memory_limit,
                watches_state=request.watches_state,
            )
        case ReplayRequest():
            return common._replace(watches_state=request.watches_state)
        case ExperimentRequest():
            return common._replace(experiment=request.experiment)
        case _:
            # Describing, drawing and recording change only what a driver does.
            return common
