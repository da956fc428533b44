"""The interface of an axis: what it declares, and the events of a process that it can act on."""

from collections.abc import Callable
from typing import NamedTuple

from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.native import Field
from mregtest.worlds.world import Draw, World

# Changes to a process's environment. None removes a variable.
Variables = dict[str, str | None]


class Launch(NamedTuple):
    """What an axis may need to know about a process that is about to be started."""

    scratch: str  # The folder that holds the world's temporary and home directories.
    is_command: bool


class AxisHooks:
    """The part of an axis that lives on in a process. An axis overrides the methods it needs."""

    def loaded(self) -> None:
        """Called when the user's modules have been imported."""

    def begin(self) -> None:
        """Called before each scenario or test, whose values must not depend on earlier ones."""

    def forked(self, *, by_user: bool) -> None:
        """Called in the child of a fork. After mregtest's own forks, no value may change."""

    def shake(self, draw: Draw) -> None:
        """Called for a control run. An axis that cannot repeat exactly changes to `draw`."""

    def intercept(self) -> None:
        """Called when the first observer is set. Each use must now go through `context.consult`."""

    def note_use(self) -> None:
        """Called before `context.touched` is read, to add a use that no patch has reported."""

    def stop_watching(self) -> None:
        """Called when `note_use` is no longer needed, so that the axis can spare its cost."""


class AxisDefinition(NamedTuple):
    """An axis, built in or from a plugin.

    Both functions get the axis's draw, which is None if the axis is live.
    """

    name: str
    # Called in the controller. Returns the environment variables that carry the axis.
    variables: Callable[[Draw | None, Launch], Variables] | None = None
    # Called once in each Python process of the world, before the user's code is loaded.
    install: Callable[[AxisContext, Draw | None], AxisHooks | None] | None = None
    # False on a system where the axis cannot be varied. Reports then list it as missing.
    is_available: bool = True
    # False if the variables are enough to vary the axis for a command that is not Python.
    needs_python: bool = True
    # Called in the controller, unless the axis is live. Returns what the preloaded library needs.
    native: Callable[[Draw, World], dict[Field, int]] | None = None
