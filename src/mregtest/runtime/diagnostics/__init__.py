"""What `explain` does inside the user's process to find the lines behind a difference.

Most experiments hold every site still, except those that they are told to leave free.
"""

import signal
from importlib import import_module

from mregtest.runtime.diagnostics.context import ExperimentContext


def set_up(experiment: ExperimentContext) -> None:
    # A clock that is held at one site and free at the next can make a loop wait for years.
    if hasattr(signal, "alarm"):
        signal.alarm(experiment.spec["seconds"])
    import_module(f"{__name__}.{experiment.spec['method']}").install(experiment)
