"""The project's files as they were when a run began."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from blake3 import blake3

from mregtest.model.settings import Settings
from mregtest.mutation.accepted import accepted_file
from mregtest.mutation.fingerprints import digest
from mregtest.project.git import GitError
from mregtest.project.listing import files_on_disk, project_files

_LARGEST_HASHED = 32 << 20  # Bytes.

Signature = tuple[int, int]  # A file's size, and its modification time in nanoseconds.


class ProjectSnapshot:
    """The size and time of each file under the project's root, even one that git ignores.

    It must be taken before any test runs, so that it can tell if a file was saved meanwhile.
    """

    def __init__(self, settings: Settings, audited: Iterable[str]) -> None:
        """`audited` holds the real paths of the code under audit."""
        self._root = settings.root
        self._audited = set(audited)
        self._own_files = {accepted_file(settings), *map(Path, settings.outputs.values())}
        self._listed: set[Path] = set()
        self.listing_error: GitError | None = None  # If set, some files may be missing here.
        try:
            self._listed = set(project_files(self._root))
        except GitError as error:
            self.listing_error = error
        self._signatures = self._current_signatures()

    def changed_files(self) -> list[Path]:
        """Return the files that have been saved, added or removed since the snapshot."""
        differences = self._current_signatures().items() ^ self._signatures.items()
        return sorted({path for path, _ in differences})

    def digest(self) -> str:
        """Return a digest of all files but the code under audit, which is compared by function.

        A file that git lists counts by its content, so a fresh checkout gives the same digest.
        The others, which may be many and large, count by their size and time.
        """
        return digest(
            [
                (path, self._version(path, size_and_time))
                for path, size_and_time in sorted(self._signatures.items())
                if os.path.realpath(path) not in self._audited
            ]
        )

    def _version(self, path: Path, size_and_time: Signature) -> str | Signature:
        if path in self._listed and size_and_time[0] <= _LARGEST_HASHED:
            with suppress(OSError):
                return blake3(path.read_bytes()).hexdigest(16)
        return size_and_time

    def _current_signatures(self) -> dict[Path, Signature]:
        paths = {*self._listed, *files_on_disk(self._root), *map(Path, self._audited)}
        redirections = _redirected_output()
        signatures = {}
        for path in paths - self._own_files:
            with suppress(OSError):
                status = path.stat()
                if not any(os.path.samestat(status, file) for file in redirections):
                    signatures[path] = status.st_size, status.st_mtime_ns
        return signatures


def _redirected_output() -> list[os.stat_result]:
    """Return the files that take this command's output, as after `mregtest mutate > log.txt`."""
    files = []
    for descriptor in (1, 2):
        with suppress(OSError):
            files.append(os.fstat(descriptor))
    return files
