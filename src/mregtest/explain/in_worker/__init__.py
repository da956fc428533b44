"""The experiments that `explain` runs in the user's process to find where a difference enters."""

import signal
from collections.abc import Callable
from typing import assert_never

from mregtest.explain.in_worker.experiment_context import ExperimentContext
from mregtest.worker.protocol.experiments import (
    Experiment,
    Interception,
    LineReach,
    Ordering,
    StateRestoring,
    Switching,
    ValueFollowing,
)
from mregtest.worker.protocol.requests import PlannedCall
from mregtest.worker.runtime import Runtime


def start_experiment(
    runtime: Runtime, experiment: Experiment, before: list[Callable[[PlannedCall], None]] | None
) -> None:
    """Install an experiment in this process. Call it before any of the user's code is loaded.

    `before` holds what runs before each scenario or test. Only a worker has such calls.
    """
    context = ExperimentContext(
        experiment, runtime.boot, runtime.installed_world, runtime.loader, before
    )
    # A clock that is held at one site and free at the next can make a loop wait for years.
    if hasattr(signal, "alarm"):
        signal.alarm(context.experiment.seconds)
    # Each method is imported only when it is wanted, to spare the start-up time of the others.
    if (ordering := context.experiment.ordering) is not None:
        from mregtest.explain.in_worker import fixed_order

        fixed_order.install(context.silent(), ordering)
    method = context.experiment.method
    match method:
        case Interception():
            from mregtest.explain.in_worker import interception

            interception.install(context, method)
        case Ordering():
            from mregtest.explain.in_worker import fixed_order

            fixed_order.install(context, method)
        case StateRestoring():
            from mregtest.explain.in_worker import state_leaks

            state_leaks.install(context, method)
        case ValueFollowing():
            from mregtest.explain.in_worker import value_flow

            value_flow.install(context, method)
        case Switching():
            from mregtest.explain.in_worker import switches

            switches.install(context, method)
        case LineReach():
            from mregtest.explain.in_worker import reach

            reach.install(context, method)
        case _:
            assert_never(method)
