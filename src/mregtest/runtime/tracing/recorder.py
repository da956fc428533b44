"""Collects the events of one call into a stored trace."""

import re
from collections.abc import Callable
from json import dumps
from os import F_OK, remove, replace, sep
from os.path import dirname, join
from typing import BinaryIO

from mregtest.model.trace import TraceHasher, trace_hash
from mregtest.runtime import real
from mregtest.runtime.protocol import Boot
from mregtest.runtime.secrets.environment import ENVIRONMENT
from mregtest.runtime.secrets.events import scrub_events

_HELD_IN_MEMORY = 1 << 20
# On Windows a path has slashes or backslashes, which JSON doubles, and `repr` doubles again.
_SEPARATOR = rb"(?:/|(?:\\\\)+)"
_REST_OF_A_PATH = rb"(?:%s[^/\\\s\"']+)*" % _SEPARATOR


def _as_encoded(path: str) -> bytes:
    """Return a path as it is spelled in the JSON of a trace."""
    return dumps(path, ensure_ascii=False)[1:-1].encode(errors="surrogatepass")


def _exists(path: str) -> bool:
    """Return True if there is such a file. `os.path.exists` would count as a use of the clock."""
    return real.access(path, F_OK)


def _without_own_folders(boot: Boot) -> Callable[[bytes], bytes]:
    """Return a filter that hides mregtest's folders, and shows the project at the user's path."""
    workspace = _as_encoded(boot.workspace)
    below = _as_encoded(boot.worker_dir).removeprefix(workspace)
    own = re.compile(re.escape(workspace) + b"(?:%s)?" % re.escape(below))
    parent, outside = _as_encoded(dirname(boot.workspace)), boot.copy.outside_json
    return lambda line: outside(own.sub(b"<mregtest>", line)) if parent in line else line


def canonical_paths(boot: Boot) -> Callable[[bytes], bytes]:
    """Return a filter for trace lines that hides which of several parallel folders a run got.

    The world's own path still shows, and so does a move of the project.
    """
    actual, canonical = _as_encoded(boot.scratch), _as_encoded(boot.canonical_scratch)
    hide = _without_own_folders(boot)
    base, moved = _as_encoded(boot.copy.base), boot.world.moves_project

    def rewrite(line: bytes) -> bytes:
        line = line.replace(actual, canonical)
        return hide(line.replace(base, b"/elsewhere") if moved else line)

    return rewrite


def masked_paths(boot: Boot) -> Callable[[bytes], bytes]:
    """Return a filter for trace lines that hides temporary paths and the project's root.

    It is for tests, which were not written to keep such paths out of their results.
    """
    root = boot.copy.outside(boot.root)
    below = rb"(?:[/\\]+tmp(?:[/\\]+pytest(?:-again\d+)?)?[/\\]+[\w.-]+)?"
    masks = [_Mask(boot.scratch, b"<tmp>", below), *[_Mask(root, b"<root>")] * (len(root) > 4)]
    hide = _without_own_folders(boot)

    def mask(line: bytes) -> bytes:
        line = hide(line)
        for one in masks:
            if one.last_name in line:
                line = one.pattern.sub(one.replacement, line)
        return line

    return mask


class _Mask:
    """Replaces a folder in a trace. On Windows, what follows it is then spelled as on Linux."""

    def __init__(self, folder: str, placeholder: bytes, below: bytes = b"") -> None:
        names = [*map(_as_encoded, folder.split(sep))]
        self.last_name = names[-1]
        self._placeholder = placeholder
        separator, rest = (b"/", b"") if sep == "/" else (_SEPARATOR, _REST_OF_A_PATH)
        self.pattern = re.compile(separator.join(map(re.escape, names)) + below + b"(%s)" % rest)

    def replacement(self, found: re.Match[bytes]) -> bytes:
        return self._placeholder + (found[1] and re.sub(_SEPARATOR, b"/", found[1]))


class Recording:
    """Stores a trace under its hash, and writes it to disk in parts as it grows.

    Secrets are taken out of many events at once, which costs far less than one by one.
    """

    def __init__(self, workspace: str) -> None:
        self._folder = join(workspace, "traces")
        self._hasher = TraceHasher()
        self._pending = bytearray()
        self._partial_file: BinaryIO | None = None
        self._owner = real.getpid()

    def add(self, line: bytes) -> None:
        """Add an event. Only the process that began the trace writes, never a fork of it."""
        self._pending += line
        if len(self._pending) > _HELD_IN_MEMORY and real.getpid() == self._owner:
            self._write()

    def _write(self) -> BinaryIO:
        if self._partial_file is None:
            self._partial_file = real.open(join(self._folder, f"partial-{self._owner}"), "wb")
        events = scrub_events(bytes(self._pending), ENVIRONMENT)
        self._hasher.update(events)
        self._partial_file.write(events)
        self._partial_file.flush()
        self._pending.clear()
        return self._partial_file

    def discard(self) -> None:
        """Forget the events so far."""
        self._hasher = TraceHasher()
        self._pending.clear()
        if self._partial_file is not None:
            self._partial_file.seek(0)
            self._partial_file.truncate()

    def close(self) -> str:
        """Store the trace, and return its hash."""
        if self._partial_file is None:
            # An equal trace that is stored already has been searched for secrets.
            digest = trace_hash(bytes(self._pending))
            if _exists(join(self._folder, digest)):
                return digest
        partial_file = self._write()
        partial_file.close()
        digest = self._hasher.hexdigest()
        if _exists(path := join(self._folder, digest)):
            # Windows cannot replace a file that another worker is reading.
            remove(partial_file.name)
        else:
            replace(partial_file.name, path)
        return digest
