"""Leads each import of the project's code to its copy, however the project is installed."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from os.path import realpath
from types import ModuleType

from mregtest.worker.protocol.copy_paths import CopyPaths


def import_from_copy(paths: CopyPaths) -> None:
    sys.path[:] = map(paths.inside, sys.path)
    for finder in sys.meta_path:
        # One that builds the project before each import, as meson-python's does, must do so there.
        state = {} if isinstance(finder, type) else getattr(finder, "__dict__", {})
        state |= {name: paths.inside(text) for name, text in state.items() if type(text) is str}
    sys.meta_path.insert(0, _CopyFinder(paths))


class _CopyFinder:
    """Asks the other finders, and moves what they find in the user's project to the copy.

    An editable install may have a finder of its own, or be a link among the installed packages.
    """

    def __init__(self, paths: CopyPaths) -> None:
        self._paths = paths
        self._own_package = sys.modules["mregtest"]
        self._searching: set[str] = set()  # Another finder may ask all the finders in its turn.

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_own = sys.modules.get(name.partition(".")[0]) is self._own_package
        if is_own or name in self._searching or self not in sys.meta_path:
            return None
        self._searching.add(name)
        try:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                    self._move(spec, may_be_link=path is None)
                    return spec
            return None
        finally:
            self._searching.discard(name)

    def _move(self, spec: ModuleSpec, *, may_be_link: bool) -> None:
        def moved(old: str) -> str:
            new = self._paths.inside(old)
            if new == old and may_be_link and not old.startswith(self._paths.base):
                linked = self._paths.inside(realpath(old))
                return linked if linked.startswith(self._paths.base) else old
            return new

        if spec.has_location and spec.origin and (origin := moved(spec.origin)) != spec.origin:
            # A loader may be a proxy, whose methods are those of the one that reads the file.
            reader = getattr(getattr(spec.loader, "get_filename", None), "__self__", None)
            if getattr(reader, "path", None) == spec.origin:
                vars(reader)["path"] = origin
            elif usual := spec_from_file_location(spec.name, origin):
                spec.loader = usual.loader
            spec.origin = origin
        if type(spec.submodule_search_locations) is list:
            spec.submodule_search_locations[:] = map(moved, spec.submodule_search_locations)
