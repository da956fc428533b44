"""What must hold still around one call of a scenario or test."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from mregtest._scenario import ScenarioOptions
from mregtest.model.errors import UsageError
from mregtest.runtime.session import Session


@contextmanager
def surrounded(
    session: Session, options: ScenarioOptions, emit: Callable[[str, object], None]
) -> Iterator[None]:
    """A UsageError from here gives the scenario the verdict `error`."""
    if constants := _constants_of(options):
        emit("constants", constants)
    yield


def _constants_of(options: ScenarioOptions) -> dict[str, object]:
    constants = options.constants() if options.constants else {}
    if not isinstance(constants, Mapping) or not all(type(name) is str for name in constants):
        raise UsageError("`constants` must return a dict that names each value with a string.")
    return dict(sorted(constants.items()))
