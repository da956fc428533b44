"""Everything that is asked of Hypothesis. The same question always gets the same answer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random
from typing import Any

from mregtest.model.errors import UsageError
from mregtest.runtime.drivers.error_summary import summary
from mregtest.runtime.library_files import is_library

_TRIES_FOR_ONE_VALUE = 100


def simplest(strategy: Any) -> object:
    """Unless a filter rejects the first value, it does not move with the version of Hypothesis."""
    return hunt(strategy, lambda _: True, _TRIES_FOR_ONE_VALUE, mine=False)[0]


def examples(strategy: Any, count: int) -> list[Any]:
    """They depend on the strategy alone, so that an edit elsewhere does not change them."""
    drawn: list[Any] = []
    hunt(strategy, drawn.append, count, mine=False)
    return drawn


def hunt(strategy: Any, wanted: Callable[[Any], object], count: int, *, mine: bool) -> list[Any]:
    """The smallest wanted value, if there is one. `mine` also tries the project's literals."""
    import hypothesis
    from hypothesis.errors import NoSuchExample, Unsatisfiable

    settings = hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        backend="hypothesis",
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        verbosity=hypothesis.Verbosity.quiet,
    )
    try:
        with _mining(mine):
            return [hypothesis.find(strategy, wanted, settings=settings, random=Random(0))]  # type: ignore[arg-type]
    except NoSuchExample:
        return []
    except Unsatisfiable:
        raise UsageError("the strategy gives no value. Loosen its filters or its sizes.") from None
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"the strategy fails: {summary(error)}. Mend it.") from error


@contextmanager
def _mining(allowed: bool) -> Iterator[None]:
    """Hypothesis mixes in the literals of local modules, and has no setting to stop that."""
    from hypothesis.internal.conjecture import providers

    names = vars(providers)
    usual = names.get("is_local_module_file")
    if usual is not None:
        names["is_local_module_file"] = lambda it: allowed and not is_library(it) and usual(it)
    try:
        yield
    finally:
        if usual is not None:
            names["is_local_module_file"] = usual
