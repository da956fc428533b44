"""A scenario's options, as far as the controller needs to know them."""

from mregtest._scenario import ScenarioOptions
from mregtest.model.errors import UsageError
from mregtest.model.results import Description
from mregtest.runtime.encoding import Encoder


def describe(name: str, options: ScenarioOptions | None) -> Description:
    given = options or ScenarioOptions()
    if given.ignore:
        try:
            Encoder(lenient=True, ignore=given.ignore)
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
