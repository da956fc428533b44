"""Remembers the call arguments through which each set has been passed."""

import sys
from os.path import realpath, relpath
from pathlib import Path
from typing import Any, NamedTuple
from weakref import ref

from mregtest.model.layout import is_test_file
from mregtest.runtime.diagnostics.frames import Stack, stack_of
from mregtest.runtime.library_files import is_library
from mregtest.runtime.protocol import Boot


class _Route(NamedTuple):
    """The calls through which one set has been passed."""

    alive: ref[Any]  # Its callback forgets the route before the set's id is used again.
    sizes: dict[str, int]  # The set's size at each argument's site, outermost call first.


class PassedSets:
    """Finds the call that supplied a set, so that the set can be sorted in that call."""

    def __init__(self, boot: Boot) -> None:
        self._root = realpath(boot.root)
        self._scenario_file = realpath(boot.target)
        self._routes: dict[int, _Route] = {}
        self._kinds: dict[str, str] = {}
        self.stacks: dict[str, Stack] = {}  # The first stack that led to each argument's site.

    def add(self, key: str, value: Any, *, received: bool) -> None:
        """Note that a set is an argument at this site. A received set continues its route."""
        if key not in self.stacks:
            self.stacks[key] = stack_of(sys._getframe())
        identity = id(value)
        if not received or identity not in self._routes:
            alive = ref(value, lambda _: self._routes.pop(identity, None))
            self._routes[identity] = _Route(alive, {})
        self._routes[identity].sizes[key] = len(value)

    def source_of(self, key: str, value: Any) -> str:
        """Return the outermost argument site that brought a set to `key`, or else `key`."""
        route = self._routes.get(id(value))
        for source, size in route.sizes.copy().items() if route else ():
            # A sorted copy would lack what was added after the call.
            if size != len(value):
                continue
            # Sorting in a test would only hide that the code under test depends on the order.
            if self._kind(source) != "test" or self._kind(key) != "project":
                return source
        return key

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
