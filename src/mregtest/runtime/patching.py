"""Replacing functions of the standard library so that code which uses them cannot tell."""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Function = Callable[..., Any]

_CAPABILITIES = (
    os.supports_dir_fd,
    os.supports_effective_ids,
    os.supports_fd,
    os.supports_follow_symlinks,
)


class _StandIn:
    """Like a builtin, it does not bind as a method and it pickles by name."""

    # With `__call__` in a slot, no frame comes between the caller and the function.
    __slots__ = ("__call__", "__dict__", "__weakref__")
    __call__: Function

    def __init__(self, module: str, name: str, function: Function, original: object) -> None:
        self.__call__ = function
        self.__module__ = module
        self.__name__ = self.__qualname__ = name
        self.__doc__ = original.__doc__
        self.__wrapped__ = original

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<built-in function {self.__name__}>"


def replace(owner: Any, name: str, function: Function) -> None:
    """Put `function` in the place of a module's function."""
    original = getattr(owner, name)
    stand_in = _StandIn(owner.__name__, name, function, original)
    for capable in _CAPABILITIES:
        if original in capable:
            capable.add(stand_in)
    setattr(owner, name, stand_in)


def wrap(owner: Any, name: str, wrapper: Callable[[Any], Function]) -> None:
    """Replace a module's function or a class's method, if it exists, by `wrapper(original)`."""
    original = getattr(owner, name, None)
    if original is None:
        return
    if isinstance(owner, type):
        setattr(owner, name, functools.wraps(original)(wrapper(original)))
    else:
        replace(owner, name, wrapper(original))


def after_import(module_name: str, callback: Callable[[Any], object]) -> None:
    """Call `callback(module)` once the module is imported, or now if it already is."""
    module = sys.modules.get(module_name)
    if module is not None:
        callback(module)
        return
    _watcher.callbacks.setdefault(module_name, []).append(callback)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


class _Watcher:
    """Finds nothing itself: it lets the other finders work and notes when their module has run."""

    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callable[[Any], object]]] = {}
        self._searching: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.callbacks or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._searching.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _NotifyingLoader(spec)  # type: ignore[assignment]
        return spec


class _NotifyingLoader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        for callback in _watcher.callbacks.pop(self._spec.name, ()):
            callback(module)


_watcher = _Watcher()
