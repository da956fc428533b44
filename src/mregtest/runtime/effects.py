"""Notes what a run reads, and whether it changes anything outside its own folders."""

import os
from os import O_RDWR, O_WRONLY, fsdecode
from os.path import abspath, basename, isabs
from sys import _getframe
from typing import Any

from mregtest.model.protocol import Boot
from mregtest.runtime import audit
from mregtest.runtime.journal import JournalWriter
from mregtest.runtime.patching import replace

# Audit events that change a file, with the place of its path and of its `dir_fd`.
_CHANGES = {
    "os.remove": (0, 1),
    "os.rename": (1, 3),
    "os.rmdir": (0, 1),
    "os.symlink": (1, 2),
    "shutil.rmtree": (0, 1),
}
_NOT_THE_USERS = ("/dev/", "/proc/", "/sys/")
_GO_BETWEENS = ("mregtest.runtime", "pathlib", "glob", "contextlib")
_MAPPINGS = ("os", "collections.abc", "_collections_abc")
_COPIERS = ("mregtest.", "subprocess", "multiprocessing", "unittest.mock")
_COLLECTORS = ("_pytest.", "importlib", "_frozen_importlib")


class Effects:
    def __init__(self, boot: Boot) -> None:
        self._own = (boot["scratch"], boot["workspace"], *_NOT_THE_USERS, os.devnull)
        self._root = boot["root"] + os.sep
        self._journal: JournalWriter | None = None
        self.reads: set[str] = set()
        self.shared = False  # Since it was last cleared.
        self.needs_cleanup = False  # Leaving without the user's teardown could leave a mess.
        audit.listen("open", self._opened)
        audit.listen("sqlite3.connect", self._connected)
        audit.listen("import", lambda arguments: self._linked(arguments[1]))
        audit.listen("ctypes.dlopen", lambda arguments: self._linked(arguments[0]))
        audit.listen("os.mkdir", self._made_folder)
        audit.listen("socket.connect", self._reached_out)
        audit.listen("socket.bind", self._bound)
        for event in ("subprocess.Popen", "os.system", "os.exec"):
            audit.listen(event, self._started)
        for event in ("os.listdir", "os.scandir"):
            audit.listen(event, self._listed)
        for event, (path, folder) in _CHANGES.items():
            audit.listen(event, lambda args, at=path, fd=folder: self._changed(args[at], args[fd]))  # type: ignore[misc]
        self._watch_existence()
        self._watch_environment()

    def report_to(self, journal: JournalWriter) -> None:
        self._journal = journal

    def note(self, read: str) -> None:
        self.reads.add(read)
        if self._journal is not None:
            self._journal.add("read", read)

    def note_shared(self) -> None:
        self.shared = self.needs_cleanup = True
        if self._journal is not None:
            self._journal.add("shared")

    def _reached_out(self, arguments: tuple[Any, ...]) -> None:
        self.needs_cleanup = True  # A fixture may have to undo what another process did for it.

    def _started(self, arguments: tuple[Any, ...]) -> None:
        self._reached_out(arguments)
        program = arguments[0]
        if not isinstance(program, str | os.PathLike) or "python" not in basename(program):
            self.note("tree:")  # There is no telling what another program reads or writes.
            self.note_shared()

    def _outside(self, path: Any) -> str | None:
        if not isinstance(path, str | bytes | os.PathLike):
            return None
        try:
            full = abspath(fsdecode(path))
        except (OSError, TypeError):
            return None
        return None if full.startswith(self._own) else full

    def _opened(self, arguments: tuple[Any, ...]) -> None:
        path, mode, flags = arguments
        # os.open() does not say whether a relative path is relative to a descriptor.
        if mode is None and isinstance(path, str) and not isabs(path) and not flags & O_WRONLY:
            return
        if (full := self._outside(path)) is None:
            return
        if flags & (O_WRONLY | O_RDWR):
            self.note_shared()
        is_module = full.endswith(".pyc") or (full.endswith(".py") and _is_import())
        if not flags & O_WRONLY and not is_module:
            self.note(f"file:{full}")

    def _linked(self, library: Any) -> None:
        if (full := self._outside(library)) is not None:
            self.note(f"file:{full}")

    def _connected(self, arguments: tuple[Any, ...]) -> None:
        name = arguments[0]
        in_memory = isinstance(name, str) and (not name or "memory" in name)
        if not in_memory and (full := self._outside(name)) is not None:
            self.note(f"file:{full}")
            self.note_shared()

    def _bound(self, arguments: tuple[Any, ...]) -> None:
        address = arguments[1]
        if isinstance(address, tuple) and address[1:2] != (0,):
            self.note_shared()

    def _listed(self, arguments: tuple[Any, ...]) -> None:
        if (full := self._outside(arguments[0] or ".")) is not None:
            self.note(f"{'modules' if _is_collection() else 'folder'}:{full}")

    def _changed(self, path: Any, folder: int | None) -> None:
        if folder in (None, -1) and self._outside(path) is not None:
            self.note_shared()

    def _made_folder(self, arguments: tuple[Any, ...]) -> None:
        path, _, folder = arguments
        if not os.path.isdir(path):  # Making sure of a folder that is there changes nothing.
            self._changed(path, folder)

    def _watch_existence(self) -> None:
        usual = os.stat

        def stat(path: Any, **options: Any) -> os.stat_result:
            full = None if options.get("dir_fd") else self._outside(path)
            if full is not None and full.startswith(self._root) and "__pycache__" not in full:
                self.note(f"exists:{full}")
            return usual(path, **options)

        replace(os, "stat", stat)

    def _watch_environment(self) -> None:
        kind: Any = type(os.environ)
        usual = kind.__getitem__

        def getitem(environment: object, name: str | bytes) -> Any:
            frame, listing = _getframe(1), False
            while frame.f_back and frame.f_globals.get("__name__") in _MAPPINGS:
                listing = listing or frame.f_code.co_name in ("__iter__", "copy", "update")
                frame = frame.f_back
            # A copy made only to be handed on says nothing; a Python child notes its own reads.
            if not str(frame.f_globals.get("__name__")).startswith(_COPIERS):
                self.note("variables:" if listing else f"variable:{fsdecode(name)}")
            return usual(environment, name)

        kind.__getitem__ = getitem


def _caller(depth: int) -> str:
    """The module of the first frame that does more than pass the call on, from `depth` up."""
    frame = _getframe(depth)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_GO_BETWEENS):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__", ""))


def _is_import() -> bool:
    return _caller(1).startswith(("importlib._bootstrap", "_frozen_importlib"))


def _is_collection() -> bool:
    return _caller(1).startswith(_COLLECTORS)
