"""Mutation testing for determinism regressions."""

from typing import TYPE_CHECKING

from mregtest._axis import Axis
from mregtest._definition import Definition, Parameter
from mregtest._operator import Rewrite, Site, operator
from mregtest._scenario import Run, scenario
from mregtest._version import __version__

if TYPE_CHECKING:
    from mregtest.hookspecs import hookimpl

__all__ = [
    "Axis",
    "Definition",
    "Parameter",
    "Rewrite",
    "Run",
    "Site",
    "__version__",
    "hookimpl",
    "operator",
    "scenario",
]


def __getattr__(name: str) -> object:
    # Every replayed process imports this package, and few of them need pluggy.
    if name == "hookimpl":
        from mregtest.hookspecs import hookimpl

        return hookimpl
    raise AttributeError(f"module 'mregtest' has no attribute {name!r}")
