"""Imports the file or module that declares scenarios."""

import importlib
import importlib.util
import os
import sys
from types import ModuleType


def import_target(target: str) -> ModuleType:
    """Import a module by name, or a `.py` file by path as part of any package that holds it."""
    if not target.endswith(".py"):
        return importlib.import_module(target)
    folder, name = os.path.split(target.removesuffix(".py"))
    if os.path.isfile(os.path.join(folder, "__init__.py")):
        while os.path.isfile(os.path.join(folder, "__init__.py")):
            folder, package = os.path.split(folder)
            name = f"{package}.{name}"
        sys.path.insert(0, folder)
        return importlib.import_module(name.removesuffix(".__init__"))
    sys.path.insert(0, folder)
    if name in sys.modules:  # A scenario file called `random.py` must not replace that module.
        name = f"_scenarios_{name}"
    spec = importlib.util.spec_from_file_location(name, target)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
