"""The value that a scenario gets as `run.input`."""

from mregtest._scenario import ScenarioOptions
from mregtest.runtime.session import Session


def input_for(session: Session, options: ScenarioOptions) -> object:
    if options.inputs is None:
        return None
    import hypothesis

    quiet = hypothesis.settings(database=None, derandomize=True, deadline=None)
    return hypothesis.find(options.inputs, lambda _: True, settings=quiet)
