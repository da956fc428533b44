"""Loads the plugins of one command, from entry points, the config and `--plugin`."""

from __future__ import annotations

import logging
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mregtest._axis import Axis
from mregtest._errors import UsageError
from mregtest.interpreter.library_files import OWN_FOLDER
from mregtest.interpreter.plugin_imports import import_plugin, is_file_plugin
from mregtest.worlds.world import BUILT_IN_AXES

if TYPE_CHECKING:
    import pluggy

logger = logging.getLogger(__name__)

_RUNTIME_HOOKS = ("mregtest_encode", "mregtest_axes")
ADVICE = "Mend the plugin or stop loading it. `-v` shows the traceback."


def described(error: BaseException) -> str:
    """Return an error's type and text, and the last line of the plugin that it passed through."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((OWN_FOLDER, "<"))
        and os.sep + "importlib" + os.sep not in frame.filename
    ]
    text = f"{type(error).__name__}: {error}"
    if not frames:
        return text
    # The plugin is what mregtest called. Its helpers lie in the same folder, unlike a library.
    folder = Path(frames[0].filename).parent
    last = [frame for frame in frames if Path(frame.filename).parent == folder][-1]
    return f"{text} ({Path(last.filename).name}:{last.lineno}: `{last.line}`)"


@contextmanager
def _errors_of_plugin(plugin: str, doing: str) -> Iterator[None]:
    """Turn whatever a plugin raises into an error that names it."""
    try:
        yield
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"plugin {plugin} failed while {doing}: {described(error)}. {ADVICE}"
        ) from error


class Plugins:
    """The user's plugins, which are imported when they are first needed.

    The built-in packs are not among them. Discovery loads those, since they import libcst.
    """

    def __init__(self, root: Path, requested: Sequence[str] = ()) -> None:
        installed = sorted(point.value for point in entry_points(group="mregtest"))
        given = [str(root / name) if is_file_plugin(name) else name for name in requested]
        self.root = root
        self.names = tuple(dict.fromkeys([*installed, *given]))
        if self.names:
            logger.info("plugins: %s", ", ".join(self.names))

    @cached_property
    def loaded(self) -> dict[str, object]:
        """Each plugin by its name, in a fixed order."""
        if self.names and str(self.root) not in sys.path:
            sys.path.append(str(self.root))
        plugins: dict[str, object] = {}
        for name in self.names:
            if is_file_plugin(name) and not Path(name).is_file():
                raise UsageError(f"there is no plugin file {name}. Check the path.")
            with _errors_of_plugin(name, "loading"):
                plugin = import_plugin(name)
            if not any(plugin is other for other in plugins.values()):
                plugins[name] = plugin
        return plugins

    @cached_property
    def _manager(self) -> pluggy.PluginManager:
        # Imported late, so that a command without plugins starts sooner.
        import pluggy

        from mregtest import hookspecs

        manager = pluggy.PluginManager("mregtest")
        manager.add_hookspecs(hookspecs)
        for name, plugin in self.loaded.items():
            with _errors_of_plugin(name, "registering its hooks"):
                manager.register(plugin, name)
                manager.check_pending()
        return manager

    def implementing(self, hook: str) -> list[pluggy.HookImpl]:
        """Return the plugins' implementations of a hook."""
        return getattr(self._manager.hook, hook).get_hookimpls() if self.names else []

    def call(self, hook: str, **arguments: object) -> Iterator[tuple[str, Any]]:
        """Call a hook, and yield the name and answer of each plugin that does not return None."""
        for found in self.implementing(hook):
            with _errors_of_plugin(found.plugin_name, f"running {hook}"):
                answer = found.function(*(arguments[name] for name in found.argnames))
                if isinstance(answer, Iterator):
                    answer = list(answer)
            if answer is not None:
                yield found.plugin_name, answer

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """The names of all axes, the built-in ones first."""
        owners = dict.fromkeys(BUILT_IN_AXES, "mregtest")
        for plugin, axes in self.call("mregtest_axes"):
            for axis in axes if isinstance(axes, list | tuple) else [axes]:
                if not isinstance(axis, Axis):
                    raise UsageError(f"plugin {plugin} gave {axis!r}; return mregtest.Axis values.")
                if axis.name in owners:
                    raise UsageError(
                        f"plugin {plugin} adds the axis {axis.name!r}, a name that "
                        f"{owners[axis.name]} already uses. Rename it."
                    )
                owners[axis.name] = plugin
        return tuple(owners)

    @cached_property
    def for_runtime(self) -> tuple[str, ...]:
        """The plugins that must also be loaded in the user's process."""
        wanted = {found.plugin_name for hook in _RUNTIME_HOOKS for found in self.implementing(hook)}
        return tuple(name for name in self.names if name in wanted)
