"""Starts the experiment that a request names."""

import signal
from typing import assert_never

from mregtest.model.experiments import (
    Interception,
    LineReach,
    Ordering,
    StateRestoring,
    Switching,
    ValueFollowing,
)
from mregtest.runtime.diagnostics.context import ExperimentContext


def start_experiment(context: ExperimentContext) -> None:
    """Install an experiment in this process. Call it before any of the user's code is loaded."""
    # A clock that is held at one site and free at the next can make a loop wait for years.
    if hasattr(signal, "alarm"):
        signal.alarm(context.experiment.seconds)
    # Each method is imported only when it is wanted, to spare the start-up time of the others.
    if (ordering := context.experiment.ordering) is not None:
        from mregtest.runtime.diagnostics import fixed_order

        fixed_order.install(context.silent(), ordering)
    method = context.experiment.method
    match method:
        case Interception():
            from mregtest.runtime.diagnostics import interception

            interception.install(context, method)
        case Ordering():
            from mregtest.runtime.diagnostics import fixed_order

            fixed_order.install(context, method)
        case StateRestoring():
            from mregtest.runtime.diagnostics import state_leaks

            state_leaks.install(context, method)
        case ValueFollowing():
            from mregtest.runtime.diagnostics import value_flow

            value_flow.install(context, method)
        case Switching():
            from mregtest.runtime.diagnostics import switches

            switches.install(context, method)
        case LineReach():
            from mregtest.runtime.diagnostics import reach

            reach.install(context, method)
        case _:
            assert_never(method)
