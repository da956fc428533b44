"""Keeps what a module prints as it is imported out of the trace of the test that imports it.

Only the first test to need a module imports it, and only in its first run.
"""

import threading
from collections.abc import Callable
from typing import Any

import pytest

from mregtest.interpreter import cpython_names
from mregtest.interpreter.patching import Function, wrap
from mregtest.worker.drivers.pytest.public_path import keep_output, take_output


def drop_output_of_imports(running: Callable[[], pytest.Item | None]) -> None:
    """Patch the lock around each import, which unlike a loader adds no frame to its stack."""
    tests_thread, depth = threading.get_ident(), 0

    def wrap_with(change: int, at_the_outermost: Callable[[pytest.Item], object]) -> Function:
        def wrapper(usual: Function) -> Function:
            def method(*arguments: Any) -> Any:
                nonlocal depth
                if threading.get_ident() == tests_thread:
                    depth, before = depth + change, depth
                    if 0 in (depth, before) and (item := running()):
                        at_the_outermost(item)
                return usual(*arguments)

            return method

        return wrapper

    lock = cpython_names.lookup("_frozen_importlib:_ModuleLockManager")
    wrap(lock, "__enter__", wrap_with(1, keep_output))
    wrap(lock, "__exit__", wrap_with(-1, lambda item: take_output(item.config)))
