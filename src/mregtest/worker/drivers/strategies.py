"""Draws values from Hypothesis strategies. The same call always gives the same values.

Hypothesis is slow to import and few scenarios need it, so each function imports it when called.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random
from typing import Any

from mregtest._errors import UsageError
from mregtest.interpreter.library_files import is_library
from mregtest.interpreter.patching import assign
from mregtest.worker.drivers.error_summary import summary

_TRIES_FOR_ONE_VALUE = 100


def simplest(strategy: Any) -> object:
    """Return the simplest value of a strategy.

    It is the same in every version of Hypothesis, unless a filter rejects the first value.
    """
    return find_smallest(strategy, lambda _: True, _TRIES_FOR_ONE_VALUE, uses_literals=False)[0]


def examples(strategy: Any, count: int) -> list[Any]:
    """Return up to `count` values of a strategy.

    They depend on the strategy alone, so an edit elsewhere in the project does not change them.
    """
    drawn: list[Any] = []
    find_smallest(strategy, drawn.append, count, uses_literals=False)
    return drawn


def find_smallest(
    strategy: Any, wanted: Callable[[Any], object], count: int, *, uses_literals: bool
) -> list[Any]:
    """Return a list of the smallest value that is `wanted`, or [] if `count` tries find none.

    With `uses_literals`, Hypothesis also tries the literals in the project's source.
    """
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
        with _project_literals(uses_literals):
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
def _project_literals(allowed: bool) -> Iterator[None]:
    """Allow or forbid Hypothesis to draw the literals that it finds in the project's modules.

    It has no setting for this, so the function with which it recognises those modules is patched.
    """
    from hypothesis.internal.conjecture import providers

    usual = getattr(providers, "is_local_module_file", None)
    if usual is None:
        yield
        return

    def is_local_module_file(path: str) -> bool:
        return allowed and not is_library(path) and usual(path)

    with assign(providers, "is_local_module_file", is_local_module_file):
        yield
