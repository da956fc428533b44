"""Imports a plugin, in the controller and in the user's process alike."""

import importlib
import importlib.util
import os
import sys
from types import ModuleType

from mregtest.interpreter.patching import assign


def is_file_plugin(name: str) -> bool:
    return name.endswith(".py") or os.sep in name or "/" in name


def import_plugin(name: str) -> object:
    """Import a plugin by a file's absolute path, a module's name, or `module:attribute`."""
    # A plugin often lies in the user's project, where no `__pycache__` must appear.
    with assign(sys, "dont_write_bytecode", True):
        return _import_file(name) if is_file_plugin(name) else _import_object(name)


def _import_object(name: str) -> object:
    module_name, _, attributes = name.partition(":")
    plugin: object = importlib.import_module(module_name)
    for attribute in filter(None, attributes.split(".")):
        plugin = getattr(plugin, attribute)
    return plugin


def _import_file(path: str) -> ModuleType:
    # The module gets a private name, so that a plugin called `random.py` shadows nothing.
    name = "_mregtest_plugin_" + os.path.splitext(os.path.basename(path))[0]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
