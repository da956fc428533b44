"""Turns a scenario's options into the plain data that the controller needs."""

from mregtest._errors import UsageError
from mregtest._scenario import ScenarioOptions
from mregtest.trace.field_paths import Ignore
from mregtest.worker.protocol.results import Description


def describe(name: str, options: ScenarioOptions | None) -> Description:
    """Return the description of a scenario. `options` is None if it is not marked."""
    given = options or ScenarioOptions()
    if given.ignore:
        try:
            Ignore(given.ignore)
        except ValueError as error:
            raise UsageError(f"{name}: {error}") from error
    return {
        "name": name,
        "seed": given.seed,
        "runs": given.runs,
        "ignore": list(given.ignore),
        "pin": list(given.pin),
        "watch": list(given.watch),
        "inputs": given.inputs is not None,
        "cassette": given.cassette,
        "same_platform": given.same_platform,
        "marked": options is not None,
    }
