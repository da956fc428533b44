"""Decides whether a run may change a file or use a server."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from os.path import dirname, lexists, realpath

from mregtest.engine.protection import landlock
from mregtest.engine.protection.places import Places, changed_by
from mregtest.worker.protocol.access import Access
from mregtest.worker.protocol.copy_paths import is_under

logger = logging.getLogger(__name__)

# An import writes its bytecode under a temporary name first, which ends in a number.
_BYTECODE = re.compile(r"[/\\]__pycache__([/\\][^/\\]+\.pyc\.\d+)?$")


@dataclass
class AccessPolicy:
    """The rules for one run, and what the run did under them.

    A run may do anything in its own folders. To change the copy or a `writable` path, to make a
    temporary file elsewhere, or to use a server, it must be the only run of its project.
    """

    places: Places
    own_ports: set[str]  # Those that the system has chosen for servers of this worker.
    become_alone: Callable[[], bool]  # False if another run of the project is under way.
    position: Callable[[], int]  # Gives the call that is running.
    on_shared: Callable[[], None]  # Called once for each call that touches something shared.
    on_made: Callable[[str], None]  # Called with each temporary path that the run makes.
    stop_run: Callable[[], None]

    # For these two, the run was stopped before its first change, to be started again.
    must_run_alone: bool = False
    needed_folder: str | None = None  # The kernel would not let it make a temporary file there.
    shared_positions: set[int] = field(default_factory=set)
    refused: dict[int, str] = field(default_factory=dict)  # The first path of each call.
    made: tuple[str, ...] = ()

    def allows(self, access: Access) -> bool:
        match access.action:
            case "own-port":
                self.own_ports.add(access.path)
                return True
            case "port":
                return access.path in self.own_ports or self._take_turn("a server or a port")
            case "created":
                if self.places.place_of(path := realpath(access.path)) == "temporary":
                    self._note_made(path)
                return True
        places = {path: self.places.place_of(path) for path in changed_by(access)}
        paths = [path for path, place in places.items() if place != "own"]
        if not paths:
            return True
        if all(map(_BYTECODE.search, paths)):
            return False  # Python does without the file, and the run need not be alone for it.
        others = [path for path in paths if places[path] != "shared"]
        others = [path for path in others if not is_under(path, self.made)]
        for path in others:
            if places[path] == "user's" or lexists(path):
                self.refused.setdefault(self.position(), path)
                return False
            if landlock.is_available() and not is_under(path, self.places.granted):
                self.needed_folder = dirname(path)
                self.stop_run()
                return False
        if not self._take_turn(paths[0]):
            return False
        for path in others:
            self._note_made(path)
        return True

    def _note_made(self, path: str) -> None:
        self.made += (path,)
        self.on_made(path)

    def _take_turn(self, wanted: str) -> bool:
        position = self.position()
        is_first = position not in self.shared_positions
        self.shared_positions.add(position)
        if not self.become_alone():
            logger.info("a run is about to use %s", self.places.copy.outside(wanted))
            self.must_run_alone = True
            self.stop_run()
            return False
        if is_first:
            self.on_shared()
        return True
