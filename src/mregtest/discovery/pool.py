"""The controller's side of the processes that parse files."""

from __future__ import annotations

import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import LifoQueue
from typing import Any, Generic, TypeVar

from mregtest.model.errors import MregtestError, UsageError
from mregtest.project.files import shown_path
from mregtest.project.plugins import Plugins

_T = TypeVar("_T")

# Starting a worker costs about as much as working through this much source.
_BYTES_PER_WORKER = 150_000


@dataclass(frozen=True)
class File:
    path: str
    identity: str  # The same wherever the project or the installed package lies.
    data: bytes


@dataclass(frozen=True)
class FileResult(Generic[_T]):
    found: list[_T]
    warnings: list[str]
    skipped: bool = False

    @classmethod
    def skipping(cls, path: str, problem: str) -> FileResult[_T]:
        return cls([], [f"{path} is left out: {problem}."], skipped=True)


def read_files(paths: Sequence[Path], root: Path, warnings: list[str]) -> list[File]:
    files = []
    for name, path in sorted(
        {shown_path(root / path, root): root / path for path in paths}.items()
    ):
        top = path.parent
        while name == path.as_posix() and (top / "__init__.py").exists() and top != top.parent:
            top = top.parent
        identity = path.relative_to(top).as_posix() if name == path.as_posix() else name
        try:
            files.append(File(name, identity, path.read_bytes()))
        except OSError as error:
            warnings.append(f"{name} is left out: it cannot be read ({error.strerror}).")
    return files


class _Crash(Exception):
    pass


class _Worker:
    """Starts when it is first asked, and again after a crash."""

    def __init__(self, setup: tuple[object, ...]) -> None:
        self._setup = setup
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, *request: object) -> Any:
        messages = [request]
        if self._process is None:
            # -P keeps the user's modules from shadowing the standard library.
            command = [sys.executable, "-P", "-m", "mregtest.discovery.worker"]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            messages.insert(0, self._setup)
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            requests.write(b"".join(map(pickle.dumps, messages)))
            requests.flush()
            reply = pickle.load(replies)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self.close()
            raise _Crash from error
        if isinstance(reply, MregtestError):
            raise reply
        return reply

    def kill(self) -> None:
        if process := self._process:
            process.kill()

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(OSError), process:
                process.kill()


class Pool:
    def __init__(self, plugins: Plugins, selection: Sequence[str]) -> None:
        self._plugins = plugins
        self._setup = (plugins.root, plugins.names, tuple(selection))
        self._workers = [_Worker(self._setup)]

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self._workers:
            worker.close()

    def ask(self, question: str) -> Any:
        try:
            return self._workers[0].ask(question)
        except _Crash:
            if self._plugins.names:
                raise UsageError(
                    f"the process ended while loading the plugins {', '.join(self._plugins.names)}."
                    " Mend the plugin or stop loading it."
                ) from None
            raise MregtestError("cannot start the parser. Reinstall mregtest.") from None

    def examine(
        self, task: str, files: Sequence[File], jobs: int
    ) -> Iterator[tuple[File, FileResult[Any]]]:
        """Each file with its result, in the order given."""
        count = min(jobs, len(files), sum(len(file.data) for file in files) // _BYTES_PER_WORKER)
        self._workers += [_Worker(self._setup) for _ in range(count - len(self._workers))]
        idle: LifoQueue[_Worker] = LifoQueue()
        for worker in reversed(self._workers):
            idle.put(worker)

        def examine_one(file: File) -> tuple[File, FileResult[Any]]:
            worker = idle.get()
            try:
                return file, worker.ask("examine", task, file.path, file.identity, file.data)
            except _Crash:
                return file, FileResult.skipping(file.path, "the parser crashed on it")
            finally:
                idle.put(worker)

        threads = ThreadPoolExecutor(len(self._workers))
        try:
            yield from threads.map(examine_one, files)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in self._workers:
                worker.kill()
            threads.shutdown()
