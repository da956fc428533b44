"""The variables that tell a program its terminal's size, and whether to use colour."""

import os
from typing import Any

from mregtest.interpreter.patching import Function, wrap
from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.axis_definition import Variables
from mregtest.worlds.world import Draw

# The plain world sets neither, as a CI job does not.
_SIZES = ((None, None), ("40", "12"), ("132", "43"), ("200", "60"), ("61", "20"), ("100", "30"))
_NO_WISH: Variables = {
    "TERM": "xterm",
    **dict.fromkeys(("COLORTERM", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE")),
    **dict.fromkeys(("PY_COLORS", "PYTHON_COLORS")),
}
_COLOUR_WISHES: tuple[Variables, ...] = (
    {},
    {"TERM": "xterm-256color", "COLORTERM": "truecolor", "FORCE_COLOR": "1", "CLICOLOR_FORCE": "1"},
    {"TERM": "dumb", "NO_COLOR": "1", "CLICOLOR": "0"},
)


def terminal_variables(draw: Draw) -> Variables:
    columns, lines = draw.part("terminal size").pick(_SIZES)
    wish = draw.part("colour variables").pick(_COLOUR_WISHES)
    return {"COLUMNS": columns, "LINES": lines, **_NO_WISH, **wish}


def intercept_variables(context: AxisContext, own: Variables, plain: Variables) -> None:
    """Make each reading of these variables consult the axis, unless the user has changed it."""

    def wrap_getitem(usual: Function) -> Function:
        def read(environment: Any, name: Any) -> Any:
            if environment is not os.environ or name not in own:
                return usual(environment, name)
            try:
                value = usual(environment, name)
            except KeyError:
                value = None
            if value == own[name] and (draw := context.consult("host")) and draw.plain:
                value = plain[name]
            if value is None:
                raise KeyError(name)
            return value

        return read

    wrap(type(os.environ), "__getitem__", wrap_getitem)
