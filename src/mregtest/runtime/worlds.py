"""Taking on the world that a worker was started in, the plugins' axes included."""

from collections.abc import Callable

from mregtest.model.errors import UsageError
from mregtest.runtime.plugin_imports import import_plugin
from mregtest.runtime.protocol import Boot


def load_plugins(boot: Boot) -> Callable[[object], object | None] | None:
    """Applies the plugins' axes, and gives their encoder if they have one."""
    if not boot.plugins:
        return None
    import pluggy

    from mregtest import hookspecs

    manager = pluggy.PluginManager("mregtest")
    manager.add_hookspecs(hookspecs)
    for name in boot.plugins:
        manager.register(import_plugin(name), name)
    world = boot.world
    for found in manager.hook.mregtest_axes.get_hookimpls():
        axes: object = found.function() or ()
        for axis in axes if hasattr(axes, "__iter__") else [axes]:
            if (draw := world.draw(axis.name)) is not None:
                _blaming(found.plugin_name, axis.apply, draw.pick(axis.values))
    encoders = manager.hook.mregtest_encode.get_hookimpls()

    def encode(value: object) -> object | None:
        answers = (_blaming(it.plugin_name, it.function, value) for it in encoders)
        return next((answer for answer in answers if answer is not None), None)

    return encode if encoders else None


def _blaming(plugin: str, function: Callable[[object], object], argument: object) -> object:
    try:
        return function(argument)
    except Exception as error:
        raise UsageError(
            f"plugin {plugin} failed in {getattr(function, '__name__', function)}: "
            f"{type(error).__name__}: {error}. Mend the plugin or stop loading it."
        ) from error
