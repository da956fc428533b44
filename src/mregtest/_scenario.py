"""The public API with which a user declares a scenario, and the `Run` that it receives."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

if TYPE_CHECKING:
    from datetime import datetime, timedelta

    from hypothesis.strategies import SearchStrategy

_F = TypeVar("_F", bound=Callable[..., Any])

OPTIONS_ATTRIBUTE = "__mregtest_scenario__"
MARKER_HELP = "mregtest(runs=10, ...): replay this test in many worlds and require one hash"


class Clock(Protocol):
    """A scenario's own clock. It starts at 2020-01-01T00:00:00Z and moves only when told to."""

    def time(self) -> float:
        """Return the seconds since the Unix epoch."""

    def monotonic(self) -> float:
        """Return the seconds since the run began."""

    def now(self) -> datetime:
        """Return the time as an aware UTC datetime."""

    def sleep(self, seconds: float) -> None:
        """Move forward at no cost in real time."""

    def advance(self, seconds: float | timedelta) -> None:
        """Move forward at no cost in real time."""


class Run:
    """The argument of a scenario: a seed, generator, clock and input, the same in every world."""

    def __init__(
        self, *, seed: int, clock: Clock, input: Any, sink: Callable[[str, object], None]
    ) -> None:
        self.seed = seed
        self.clock = clock
        self.rng = random.Random(seed)
        self.input = input
        self._sink = sink

    def emit(self, name: str, /, **fields: object) -> None:
        """Add an event to the trace. Its fields are encoded at once, so they may change later."""
        if not isinstance(name, str):
            raise TypeError(f"an event's name is a string, as in run.emit('ack', n=1): {name!r}")
        self._sink(name, fields)


@dataclass(frozen=True, kw_only=True)
class ScenarioOptions:
    """The options of `@mregtest.scenario` or of the `mregtest` pytest marker."""

    seed: int | None = None
    runs: int | None = None
    ignore: tuple[str, ...] = ()
    pin: tuple[str, ...] = ()
    watch: tuple[str, ...] = ()
    constants: Callable[[], Mapping[str, object]] | None = None
    inputs: SearchStrategy[Any] | None = None
    cassette: str | None = None
    same_platform: bool = False


def checked_options(**given: Any) -> ScenarioOptions:
    """Return the options of a decorator or marker, or raise at once for a bad one."""
    known = ScenarioOptions.__dataclass_fields__
    for name in given.keys() - known.keys():
        # Imported only on this error, to keep `import mregtest` fast.
        from mregtest._errors import nearest

        raise TypeError(f"a scenario has no option {name!r}.{nearest(name, known)}")
    for name in ("ignore", "pin", "watch"):
        given[name] = _names(name, given.get(name, ()))
    options = ScenarioOptions(**given)
    if options.seed is not None and type(options.seed) is not int:
        raise TypeError(f"seed must be a whole number, not {options.seed!r}")
    if options.runs is not None and (type(options.runs) is not int or options.runs < 1):
        raise ValueError(f"runs must be a whole number of at least 1, not {options.runs!r}")
    if options.constants is not None and not callable(options.constants):
        raise TypeError("constants must be a function that returns a dict of named values")
    if options.inputs is not None and not hasattr(options.inputs, "flatmap"):
        raise TypeError("inputs must be a Hypothesis strategy, such as st.integers()")
    if options.cassette is not None and not isinstance(options.cassette, str):
        raise TypeError(f"cassette must be a name, not {options.cassette!r}")
    return options


def _names(option: str, given: Any) -> tuple[str, ...]:
    """Return an option that takes one name or several as a tuple of names."""
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    # Modules may stand for their names.
    names: tuple[Any, ...] = tuple(getattr(item, "__name__", item) for item in items)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"{option} must be a list of strings, not {given!r}")
    return names


@overload
def scenario(function: _F, /) -> _F: ...
@overload
def scenario(
    *,
    seed: int | None = None,
    runs: int | None = None,
    ignore: Iterable[str] = (),
    pin: Iterable[str] = (),
    watch: Iterable[object] = (),
    constants: Callable[[], Mapping[str, object]] | None = None,
    inputs: SearchStrategy[Any] | None = None,
    cassette: str | None = None,
    same_platform: bool = False,
) -> Callable[[_F], _F]: ...
def scenario(function: _F | None = None, /, **given: Any) -> _F | Callable[[_F], _F]:
    """Mark a function as a scenario and set how it is replayed. The function is unchanged."""
    options = checked_options(**given)

    def mark(target: _F) -> _F:
        if not callable(target):
            raise TypeError("scenario() takes its options by keyword, as in scenario(seed=1)")
        setattr(target, OPTIONS_ATTRIBUTE, options)
        return target

    return mark if function is None else mark(function)
