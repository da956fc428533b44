"""Remembers the call arguments through which each set has been passed."""

import sys
from os.path import realpath, relpath
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from weakref import ref

from mregtest.explain.in_worker.frames import Stack, nearest_suspect, stack_of
from mregtest.interpreter.library_files import is_library
from mregtest.interpreter.test_files import is_test_file
from mregtest.worker.protocol.boot import Boot


class _Route(NamedTuple):
    """The calls through which one set has been passed."""

    alive: ref[Any]  # Its callback forgets the route before the set's id is used again.
    arguments: dict[str, "_Argument"]  # By the key of their site, outermost call first.


class _Argument(NamedTuple):
    """One place in which a set was passed."""

    size: int
    stack: Stack
    frame: int  # The `id` of the frame that passed it.


class PassedSets:
    """Finds the call that supplied a set, so that the set can be sorted in that call."""

    def __init__(self, boot: Boot) -> None:
        self._root = realpath(boot.root)
        self._scenario_file = realpath(boot.target)
        self._routes: dict[int, _Route] = {}
        self._kinds: dict[str, str] = {}

    def add(self, key: str, value: Any, *, received: bool) -> None:
        """Note that a set is an argument at this site. A received set continues its route."""
        identity = id(value)
        if not received or identity not in self._routes:
            alive = ref(value, lambda _: self._routes.pop(identity, None))
            self._routes[identity] = _Route(alive, {})
        frame = nearest_suspect(sys._getframe())
        self._routes[identity].arguments[key] = _Argument(len(value), stack_of(frame), id(frame))

    def was_passed_by(self, frame: FrameType, value: Any) -> bool:
        """Return True if this frame made a call with the set as an argument."""
        route = self._routes.get(id(value))
        arguments = [*route.arguments.values()] if route else []
        return any(argument.frame == id(frame) for argument in arguments)

    def source_of(self, key: str, value: Any) -> tuple[str, Stack | None]:
        """Return the outermost argument site that brought a set to `key`, and its stack.

        If there is none, return `key` and None.
        """
        route = self._routes.get(id(value))
        for source, (size, stack, _) in route.arguments.copy().items() if route else ():
            # A sorted copy would lack what was added after the call.
            if size != len(value):
                continue
            # Sorting in a test would only hide that the code under test depends on the order.
            if self._kind(source) != "test" or self._kind(key) != "project":
                return source, stack
        return key, None

    def _kind(self, key: str) -> str:
        """Return where a site is: in a "library", a "test" or scenario file, or the "project"."""
        if key not in self._kinds:
            path = realpath(key.split(" ", 5)[5])
            if is_library(path) or not Path(path).is_relative_to(self._root):
                self._kinds[key] = "library"
            elif path == self._scenario_file or is_test_file(relpath(path, self._root)):
                self._kinds[key] = "test"
            else:
                self._kinds[key] = "project"
        return self._kinds[key]
