"""Importing the file or module that declares scenarios."""

import importlib
import importlib.util
import os
import sys
import traceback
from types import ModuleType

from mregtest.runtime.library_files import is_library


def import_target(target: str) -> ModuleType:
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
    if name in sys.modules:  # Such as a scenario file called `random.py`.
        name = f"_scenarios_{name}"
    spec = importlib.util.spec_from_file_location(name, target)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def summary(error: BaseException) -> str:
    """An exception and the last line of the user's code that it passed through, on one line."""
    text = "".join(traceback.format_exception_only(error)).strip().splitlines()[-1]
    frames = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    own = [it for it in frames if not is_library(it[0]) and not it[0].startswith("<")]
    if isinstance(error, SyntaxError) and error.filename:
        own = [(error.filename, error.lineno or 1)]
    return text[:500] + "".join(f" ({file}:{line})" for file, line in own[-1:])
