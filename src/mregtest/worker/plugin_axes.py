"""Loads the user's plugins in a worker or a child, and adds their axes to its world."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mregtest._axis import Axis
from mregtest._errors import UsageError
from mregtest.interpreter.plugin_imports import import_plugin
from mregtest.worker.protocol.boot import Boot
from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.axis_definition import AxisDefinition
from mregtest.worlds.registry import install_axes
from mregtest.worlds.world import Draw


def load_plugins(boot: Boot) -> Callable[[object], object | None] | None:
    """Install the plugins' axes. Return the function that asks their encoders, if they have any."""
    if not boot.plugins:
        return None
    # Imported here to spare start-up time, since most projects have no plugins.
    import pluggy

    from mregtest import hookspecs

    manager = pluggy.PluginManager("mregtest")
    manager.add_hookspecs(hookspecs)
    for name in boot.plugins:
        manager.register(import_plugin(name), name)

    # A plugin's axis uses only its draw, so it need not share the context of the built-in axes.
    context = AxisContext(boot.world)
    for hook in manager.hook.mregtest_axes.get_hookimpls():
        answer: Any = hook.function() or ()
        axes = answer if hasattr(answer, "__iter__") else [answer]
        install_axes([_definition_of(hook.plugin_name, axis) for axis in axes], context)

    encoders = manager.hook.mregtest_encode.get_hookimpls()
    return partial(_encode, encoders) if encoders else None


def _definition_of(plugin: str, axis: Axis) -> AxisDefinition:
    """Return a plugin's axis in the form that the built-in axes have."""

    def install(context: AxisContext, draw: Draw | None) -> None:
        if draw is not None:
            _call_plugin(plugin, axis.apply, draw.pick(axis.values))

    return AxisDefinition(name=axis.name, install=install)


def _encode(encoders: list[Any], value: object) -> object | None:
    """Return the answer of the first plugin that can encode `value`."""
    for encoder in encoders:
        answer = _call_plugin(encoder.plugin_name, encoder.function, value)
        if answer is not None:
            return answer
    return None


def _call_plugin(plugin: str, function: Callable[[object], object], argument: object) -> object:
    """Call a plugin's function, and turn what it raises into an error that names the plugin."""
    try:
        return function(argument)
    except Exception as error:
        raise UsageError(
            f"plugin {plugin} failed in {getattr(function, '__name__', function)}: "
            f"{type(error).__name__}: {error}. Mend the plugin or stop loading it."
        ) from error
