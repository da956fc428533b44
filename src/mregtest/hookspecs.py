"""The hooks that a plugin may implement. Mark each with `@mregtest.hookimpl`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from mregtest._axis import Axis
    from mregtest._operator import Operator

__all__ = [
    "hookimpl",
    "mregtest_axes",
    "mregtest_encode",
    "mregtest_filter_mutant",
    "mregtest_operators",
    "mregtest_report",
]

hookimpl = pluggy.HookimplMarker("mregtest")
_hookspec = pluggy.HookspecMarker("mregtest")


@_hookspec
def mregtest_operators() -> Iterable[Operator] | None:
    """Return operators. Those at the top level of a plugin module are found without this hook."""


@_hookspec(firstresult=True)
def mregtest_encode(value: object) -> object | None:
    """Return plain data that stands for `value` in a trace, or None if it is not yours."""


@_hookspec
def mregtest_axes() -> Iterable[Axis] | None:
    """Return axes to add to every world."""


@_hookspec(firstresult=True)
def mregtest_filter_mutant(mutant: Mapping[str, Any]) -> str | None:
    """Return a reason to ignore the mutant, or None to keep it.

    `mutant` is its entry in the JSON report, before it has a verdict.
    """


@_hookspec
def mregtest_report(report: Mapping[str, Any]) -> None:
    """Receive the finished JSON report of a command."""
