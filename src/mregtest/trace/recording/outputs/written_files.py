"""Traces the files that the code under audit writes.

Python's audit events name each file that is opened for writing. Native code raises none, so a path
that the test hands over is also compared with how it was then. A file is read when the test ends,
or just before it would be lost: when the test removes it, or a later call replaces it.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from os import fsdecode
from os.path import basename, isabs, join, normpath
from stat import S_ISDIR, S_ISLNK, S_ISREG
from sys import _getframe
from typing import Any, NamedTuple

from mregtest.interpreter import audit_hook, real
from mregtest.interpreter.open_modes import action_of_open
from mregtest.trace.encoding.lenient import WHOLE_TEXT, HashedData
from mregtest.trace.recording.events import Events
from mregtest.trace.recording.outputs.file_states import FileState, has_changed, states_under
from mregtest.trace.recording.test_trace import TestTrace
from mregtest.trace.tree import Tree

_BLOCK = 1 << 20
_LONGEST_PATH = 1024
# Caches and journals depend on what ran before, and are nobody's output.
_NO_OUTPUT = re.compile(r"[/\\](__pycache__|\.cache|\.hypothesis)[/\\]|-(journal|wal|shm)$")
_PATH_PART = re.compile(rb"(?<=[/\\])[^/\\\s\"']+")


class _Written(NamedTuple):
    """A file that the code under audit has opened for writing."""

    offset: int  # What lies before this was there already.
    results: int  # How many outside calls had ended by then.


class FileWatcher:
    """Notes the files that are written during a test, and adds an event for each at its end."""

    def __init__(self, events: Events, scratch: str) -> None:
        self._events = events
        self._scratch = scratch
        self._reset()
        audit_hook.listen("open", self._on_open)
        audit_hook.listen("sqlite3.connect", self._on_database)
        audit_hook.listen("os.rename", self._on_rename)
        audit_hook.listen("os.remove", self._on_remove)
        audit_hook.listen("shutil.rmtree", self._on_remove)
        for event in ("os.symlink", "_winapi.CopyFile2"):
            audit_hook.listen(event, lambda arguments: self._on_write(arguments[1], os.O_TRUNC))
        audit_hook.listen("os.chdir", self._on_chdir)
        for event in ("tempfile.mkstemp", "tempfile.mkdtemp"):
            audit_hook.listen(event, self._on_temporary_name)

    def _reset(self) -> None:
        self._written: dict[str, _Written] = {}
        self._versions: dict[str, list[bytes]] = {}  # The events of what a path held earlier.
        self._handed: dict[str, dict[str, FileState]] = {}  # What lay under each handed path.
        self._written_by_test: set[str] = set()
        self._temporary_names: set[bytes] = set()
        self._working_folder: str | None = None  # Set while the test works in a temporary one.

    def mask_temporary_names(self, line: bytes) -> bytes:
        """Hide the names that `tempfile` has made during this test, wherever a path holds one."""
        if not self._temporary_names:
            return line
        names = self._temporary_names
        return _PATH_PART.sub(lambda part: b"<temporary>" if part[0] in names else part[0], line)

    def watch_if_path(self, text: str) -> None:
        """Watch what a string argument names, if that lies in the world's temporary folders."""
        if len(text) < _LONGEST_PATH and self._scratch in text:
            self._watch(text[text.index(self._scratch) :])
        elif self._working_folder is not None:
            self._watch(self._working_folder)

    def watch_path(self, path: Any) -> None:
        """Watch a path argument. Outside the temporary folders, it must be a new one."""
        with suppress(OSError, TypeError, ValueError):
            absolute = _absolute(path)
            if absolute.startswith(self._scratch) or not real.access(absolute, os.F_OK):
                self._watch(absolute)

    def watch_open_file(self, path: str | bytes, offset: int) -> None:
        """Count what a handed file object gets from this offset on as output."""
        absolute = _absolute(path)
        self._written_by_test.discard(absolute)
        self._written.setdefault(absolute, _Written(offset, self._events.thread.results))

    def _watch(self, path: str) -> None:
        if path not in self._handed and not any(_is_under(path, other) for other in self._handed):
            with self._events.paused():
                self._handed[path] = states_under(path)

    def _trace(self) -> TestTrace | None:
        trace = self._events.active_trace()
        return trace if trace is not None and trace.traces_outputs else None

    def _on_chdir(self, arguments: tuple[Any, ...]) -> None:
        if not isinstance(arguments[0], int):
            with suppress(OSError):
                folder = _absolute(arguments[0])
                self._working_folder = folder if folder.startswith(self._scratch) else None

    def _on_temporary_name(self, arguments: tuple[Any, ...]) -> None:
        if self._trace():
            self._temporary_names.add(os.fsencode(basename(arguments[0])))

    def _on_database(self, arguments: tuple[Any, ...]) -> None:
        if self._trace() and self._events.is_output(_getframe()):
            name = fsdecode(arguments[0]).removeprefix("file:").partition("?")[0]
            if name not in ("", ":memory:"):
                self._watch(_absolute(name))

    def _on_open(self, arguments: tuple[Any, ...]) -> None:
        path, _, flags = arguments
        if not isinstance(path, int) and action_of_open(flags):
            self._on_write(path, flags)

    def _on_write(self, name: Any, flags: int) -> None:
        if (trace := self._trace()) is None:
            return
        with suppress(OSError, ValueError):
            path, results = _absolute(name), self._events.thread.results
            if not self._events.is_output(_getframe()):
                self._save_versions(trace, path)
                self._written_by_test.add(path)
                return
            self._written_by_test.discard(path)
            if flags & os.O_TRUNC:
                self._before_replacing(trace, path)
            offset = _size(path) if flags & os.O_APPEND else 0
            self._written.setdefault(path, _Written(offset, results))

    def _before_replacing(self, trace: TestTrace, path: str) -> None:
        """Save a file that an earlier call wrote, since the test may have seen it."""
        earlier = self._written.get(path)
        if earlier and earlier.results != self._events.thread.results and not trace.has_threads:
            self._save_versions(trace, path)
        self._written.pop(path, None)

    def _on_rename(self, arguments: tuple[Any, ...]) -> None:
        if (trace := self._trace()) is None:
            return
        with suppress(OSError, ValueError):
            source, target = map(_absolute, arguments[:2])
            if not self._events.is_package(_getframe()):
                self._save_versions(trace, source)
                self._save_versions(trace, target)
                self._written_by_test.add(target)
                return
            self._before_replacing(trace, target)
            for path in [path for path in self._written if _is_under(path, source)]:
                self._written[target + path[len(source) :]] = self._written[path]

    def _on_remove(self, arguments: tuple[Any, ...]) -> None:
        # A path relative to a descriptor comes from `rmtree`, which has announced the whole folder.
        if (trace := self._trace()) is None or arguments[1:] not in ((), (None,), (-1,)):
            return
        with suppress(OSError, ValueError):
            removed = _absolute(arguments[0])
            if not self._events.is_package(_getframe()):
                self._save_versions(trace, removed)
                return
            for files in (self._written, self._versions):
                for path in [removed] if removed in files else list(files):
                    if _is_under(path, removed):
                        del files[path]

    def _save_versions(self, trace: TestTrace, top: str) -> None:
        """Read the outputs at or under a path now, since they are about to be lost."""
        with self._events.paused():
            for path in self._outputs_under(top):
                if line := self._line(trace, path):
                    self._versions.setdefault(path, []).append(line)
                self._written.pop(path, None)
                self._written_by_test.add(path)

    def _outputs_under(self, top: str) -> set[str]:
        if top in self._written and not _is_folder(top):
            return {top}
        found = (
            {path for path in self._written if _is_under(path, top)} if _is_folder(top) else set()
        )
        for handed, before in self._handed.items():
            if _is_under(top, handed) or _is_under(handed, top):
                now = states_under(max(top, handed, key=len), with_digests=False)
                found |= {
                    path
                    for path, state in now.items()
                    if path not in self._written_by_test
                    and has_changed(path, before.get(path), state)
                }
        return found

    def _line(self, trace: TestTrace, path: str) -> bytes | None:
        """Return the event of what a file holds now, or None if it is no output."""
        if _NO_OUTPUT.search(path):
            return None
        offset = self._written[path].offset if path in self._written else 0
        name, ordered = path.replace(os.sep, "/"), not trace.has_threads
        with suppress(OSError):
            status = real.lstat(path)
            if S_ISLNK(status.st_mode):
                return trace.encoded("file", name, {"link": real.readlink(path)}, ordered=ordered)
            if S_ISREG(status.st_mode) and (status.st_size > offset or not offset):
                return _file_event(trace, path, name, offset, ordered=ordered)
        return None

    def end(self, trace: TestTrace | None) -> None:
        """Add the files to the trace, sorted by their masked names."""
        if trace is not None and trace.is_open:
            paths = {*self._written, *self._versions}
            for handed in self._handed:
                paths |= self._outputs_under(handed)
            for line in self._lines_in_order(trace, paths):
                trace.add_line(line, ordered=not line.startswith(b'["thread.'))
        self._reset()

    def _lines_in_order(self, trace: TestTrace, paths: set[str]) -> Iterator[bytes]:
        by_name: dict[bytes, list[str]] = {}
        for path in paths:
            by_name.setdefault(trace.mask(os.fsencode(path)), []).append(path)
        for name in sorted(by_name):
            # Temporary files have one masked name, so their contents decide their order.
            files = [self._all_versions(trace, path) for path in by_name[name]]
            for versions in sorted(files):
                yield from versions

    def _all_versions(self, trace: TestTrace, path: str) -> list[bytes]:
        last = None if path in self._written_by_test else self._line(trace, path)
        return [trace.mask(line) for line in (*self._versions.get(path, ()), last) if line]


def _file_event(
    trace: TestTrace, path: str, name: str, offset: int, *, ordered: bool
) -> bytes | None:
    """Return the event of a file: its text, its bytes, or a digest if it is large."""
    with audit_hook.muted(), real.open(path, "rb") as file:
        file.seek(offset)
        data = file.read(WHOLE_TEXT + 1)
        if len(data) <= WHOLE_TEXT:
            return trace.encoded("file", name, _text_or_bytes(trace, data), ordered=ordered)
        file.seek(offset)
        # Blocks end with a line, so that no path or secret lies across two of them.
        blocks = (block + file.readline(_BLOCK) for block in iter(partial(file.read, _BLOCK), b""))
        return trace.encoded("file", name, HashedData(blocks), ordered=ordered)


def _text_or_bytes(trace: TestTrace, data: bytes) -> Tree:
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return data.decode()
    return trace.digests.mask_data(data)


def _absolute(path: Any) -> str:
    name = fsdecode(path)
    return normpath(name if isabs(name) else join(real.getcwd(), name))


def _is_under(path: str, top: str) -> bool:
    return path == top or path.startswith(top + os.sep)


def _is_folder(path: str) -> bool:
    try:
        return S_ISDIR(real.lstat(path).st_mode)
    except OSError:
        return False


def _size(path: str) -> int:
    try:
        return real.stat(path).st_size
    except OSError:
        return 0
