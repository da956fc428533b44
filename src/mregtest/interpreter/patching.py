"""The one way in which mregtest changes other people's modules, classes and objects.

`assign` sets any attribute, `replace` sets a module's function, and `wrap` builds a function or
method around the one that is there. Each takes effect at once and returns an `AttributePatch`. The
change lasts for the rest of the process, unless it is restored or used in a `with` statement.
`after_import` puts off a change until its module is imported, so that it adds no start-up time.
"""

import functools
import gc
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Function = Callable[..., Any]

_ABSENT = object()

# `shutil` and others look a function up in these sets to learn which arguments it takes.
_CAPABILITIES = (
    os.supports_dir_fd,
    os.supports_effective_ids,
    os.supports_fd,
    os.supports_follow_symlinks,
)


class AttributePatch:
    """A change to one attribute. Leaving a `with` block on it restores the attribute."""

    def __init__(self, owner: object, name: str, previous: object) -> None:
        self._owner = owner
        self._name = name
        self._previous = previous

    def restore(self) -> None:
        """Put back what was there. An attribute that was inherited or absent is so again."""
        if self._previous is not _ABSENT:
            setattr(self._owner, self._name, self._previous)
        elif self._name in _own_attributes(self._owner):
            delattr(self._owner, self._name)

    def __enter__(self) -> "AttributePatch":
        return self

    def __exit__(self, *exception: object) -> None:
        self.restore()


def assign(owner: object, name: str, value: object) -> AttributePatch:
    """Set an attribute of a module, class or instance to exactly `value`."""
    if hasattr(type(getattr(type(owner), name, None)), "__set__"):
        # A slot or a property keeps its value outside of `__dict__`.
        previous = getattr(owner, name, _ABSENT)
    else:
        previous = _own_attributes(owner).get(name, _ABSENT)
    setattr(owner, name, value)
    return AttributePatch(owner, name, previous)


def replace(module: Any, name: str, function: Function) -> AttributePatch:
    """Put `function` in the place of a module's function, where it passes for a built-in one."""
    original = getattr(module, name)
    replacement = _BuiltinLookalike(module.__name__, name, function, original)
    for capable in _CAPABILITIES:
        if original in capable:
            capable.add(replacement)
    return assign(module, name, replacement)


def wrap(owner: Any, name: str, wrapper: Callable[[Any], Function]) -> AttributePatch:
    """Replace a module's function, or a method of a class or instance, by `wrapper(original)`.

    A public function that this system lacks is skipped, since nobody can call it. A private one
    that is gone raises AttributeError, since its work is then done somewhere else, unpatched.
    """
    is_private = name.startswith("_") and not name.endswith("__")
    original = getattr(owner, name) if is_private else getattr(owner, name, None)
    if original is None:
        return AttributePatch(owner, name, _own_attributes(owner).get(name, _ABSENT))
    if isinstance(owner, ModuleType):
        return replace(owner, name, wrapper(original))
    return assign(owner, name, functools.wraps(original)(wrapper(original)))


def assign_to_builtin_type(kind: type, methods: Mapping[str, Function]) -> None:
    """Replace methods of a type that is written in C, for the rest of the process."""
    import ctypes  # It is imported late to spare the start-up time of most processes.

    # Such a type refuses `setattr`, and gives out only a read-only view of its namespace.
    (namespace,) = gc.get_referents(vars(kind))
    namespace.update(methods)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))


def after_import(module_name: str, callback: Callable[[Any], object]) -> None:
    """Call `callback(module)` once the module is imported, or now if it already is."""
    module = sys.modules.get(module_name)
    if module is not None:
        callback(module)
        return
    _watcher.callbacks.setdefault(module_name, []).append(callback)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


def _own_attributes(owner: object) -> Any:
    return getattr(owner, "__dict__", {})


class _BuiltinLookalike:
    """A callable that, like a built-in function, does not bind as a method and pickles by name."""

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


class _ImportWatcher:
    """The import hook of `after_import`. It asks the other finders, and wraps their loader."""

    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callable[[Any], object]]] = {}
        # This finder is among those that it asks, and must not answer itself.
        self._searching: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.callbacks or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec = _first_spec(name, path, target)
        finally:
            self._searching.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _NotifyingLoader(spec)  # type: ignore[assignment]
        return spec


def _first_spec(
    name: str, path: Sequence[str] | None, target: ModuleType | None
) -> ModuleSpec | None:
    for finder in sys.meta_path:
        spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
        if spec is not None:
            return spec
    return None


class _NotifyingLoader:
    """A loader that runs a module with its own loader, and then calls the module's callbacks."""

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


_watcher = _ImportWatcher()
