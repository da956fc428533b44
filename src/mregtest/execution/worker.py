"""The controller's end of one worker process."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from os.path import join
from pathlib import Path
from typing import Any

from mregtest.execution import janitor
from mregtest.execution.scratch import Scratch
from mregtest.execution.setup import Posting, Setup, boot_for, environment_for
from mregtest.execution.watchdog import Watch
from mregtest.execution.workspace import Workspace
from mregtest.model.errors import MregtestError, UsageError
from mregtest.model.protocol import Difference, Finished, Loaded, Request, Result
from mregtest.runtime.axes.heap import fix_addresses

_START = "from mregtest.runtime.worker import main; main()"
_LOG_TAIL = 3000
_SECONDS_TO_TEAR_DOWN = 10


@dataclass
class Execution:
    """All that came of one request."""

    loaded: Loaded | None = None
    results: list[Result] = field(default_factory=list)
    difference: Difference | None = None
    limit: str | None = None  # "steps", "time" or "memory".
    unswappable: bool = False
    notes: list[Any] = field(default_factory=list)  # What an experiment or a cassette found.
    finished: Finished | None = None  # None if the process ended before its time.
    position: int = -1  # The step that was running last; -1 is loading.
    exit_code: int = 0
    log: str = ""  # The end of its output, if something went wrong.

    @property
    def died(self) -> bool:
        return not (self.finished or self.difference or self.limit or self.unswappable)

    @property
    def ending(self) -> str:
        if self.limit:
            return f"ran past its {self.limit} limit"
        code = self.exit_code
        return f"ended its process with {f'signal {-code}' if code < 0 else f'exit code {code}'}"


class Worker:
    def __init__(self, workspace: Workspace, setup: Setup, posting: Posting) -> None:
        self._workspace = workspace
        self._timeout = setup.settings.timeout
        self._desk = desk = workspace.new_path("desks")
        self._forks = False
        self._ready = False
        self._expired = False
        self._load_seconds = self._timeout
        self.alive = True
        with ExitStack() as stack:
            exact = posting.fork_point == "never" and posting.probes != "functions"
            self._scratch = Scratch(
                workspace,
                f"{setup.settings.root.name} {posting.source.label}",
                posting.world,
                exact=exact and posting.source.kind != "test",
            )
            stack.callback(self._scratch.release)
            os.mkdir(desk)
            stack.callback(janitor.remove, desk)
            _share_unicode_tables(workspace, desk)
            self._status, self._log, self._journal, self._request = (
                stack.enter_context(open(join(desk, name), mode, buffering=0))
                for name, mode in (
                    ("status", "w+b"),
                    ("log", "a+b"),
                    ("journal", "a+b"),
                    ("request", "w+b"),
                )
            )
            boot = boot_for(
                setup,
                posting,
                scratch=self._scratch.path,
                canonical=self._scratch.canonical,
                workspace=workspace.path,
                desk=desk,
            )
            Path(desk, "boot").write_text(json.dumps(boot), encoding="ascii")
            workspace.check()
            fix_addresses(posting.world.draw("address"))
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, desk],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                cwd=posting.source.cwd,
                env=environment_for(boot, posting.world),
                start_new_session=True,
            )
            workspace.tell_janitor(desk, "worker", self._process.pid, desk)
            self._resources = stack.pop_all()

    def run(
        self,
        request: Request,
        *,
        load_seconds: float | None = None,
        answer: Callable[[Any], object] | None = None,
    ) -> Execution:
        """`answer` replies to the questions that a running request may ask."""
        execution = Execution()
        self._expired, self._load_seconds = False, load_seconds or self._timeout
        text = json.dumps(request).encode()
        # For the child processes that the user's code may start.
        self._request.seek(0)
        self._request.truncate(self._request.write(text))
        watch = Watch(self._allowance, self._expire, lambda: self._running()[0])
        with self._workspace.watchdog.watching(watch):
            self._workspace.check()
            if self._ready:
                self._send(b"!" + text)
            self._listen(execution, b"!" + text, answer)
        self._workspace.check()
        execution.position = self._running()[1]
        if self._expired and execution.died:
            execution.limit = "time"
        if execution.finished is None or (execution.loaded and execution.loaded["problems"]):
            execution.log = self._log_tail()
        self._tidy(execution)
        return execution

    def _send(self, line: bytes) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):  # If it is dead, reading will tell.
            self._process.stdin.write(line + b"\n")
            self._process.stdin.flush()

    def _listen(
        self, execution: Execution, request: bytes, answer: Callable[[Any], object] | None
    ) -> None:
        assert self._process.stdout is not None
        for line in self._process.stdout:
            if line == b"\n":
                continue
            try:
                kind, body = json.loads(line)
            except ValueError:
                continue  # Cut short by a kill.
            match kind:
                case "ready":
                    self._ready, self._forks = True, body
                    if self._forks:
                        self._scratch.remember()
                    self._send(request)
                case "question" if answer is not None:
                    self._send(json.dumps(answer(body)).encode())
                case "end":
                    execution.exit_code = body
                    return
                case "usage" | "fault":
                    self._fail(kind, body)
                case _:
                    self._take(execution, kind, body)
        self.alive = False
        self._end_process()
        execution.exit_code = self._process.returncode

    def _take(self, execution: Execution, kind: str, body: Any) -> None:
        decided = execution.difference or execution.limit
        if kind == "loaded":
            execution.loaded = body
        elif kind == "result":
            body["hits"] = tuple(map(sys.intern, body["hits"]))
            execution.results.append(body)
        elif kind == "difference" and not decided:
            execution.difference = body
        elif kind == "limit" and not decided:
            execution.limit = body
        elif kind == "note":
            execution.notes.append(body)
        elif kind == "unswappable":
            execution.unswappable = True
        elif kind == "finished":
            execution.finished = body

    def _fail(self, kind: str, text: str) -> None:
        self.alive = False
        if kind == "usage":
            raise UsageError(text)
        self._workspace.check_disk()
        raise WorkerFault(f"a worker process broke:\n{text}")

    def _running(self) -> tuple[int | None, int, float]:
        self._status.seek(0)
        try:
            pid, position, seconds = self._status.read().split()
            return int(pid), int(position), float(seconds)
        except ValueError:
            return None, -1, 0.0

    def _allowance(self) -> tuple[int, float]:
        pid, position, seconds = self._running()
        if position < 0 and pid is not None:
            return position, self._load_seconds
        return position if pid else -2, seconds or self._timeout

    def _expire(self) -> None:
        self._expired = True
        janitor.kill_tree(self._running()[0] or self._process.pid)

    def _log_tail(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL))
        return bytes(self._log.read()).decode(errors="replace").strip()

    def _tidy(self, execution: Execution) -> None:
        had_children = self._journal.seek(0, os.SEEK_END) > 0
        finished = execution.finished
        if had_children or finished is None or finished.get("reached_out", True):
            janitor.kill_marked(self._desk, spare=[self._process.pid])
        if self.alive:
            self._scratch.restore()
            janitor.remove(join(self._desk, "hypothesis", "examples"))
            for file in (self._status, self._log, self._journal):
                file.truncate(0)

    def _end_process(self) -> None:
        if self._process.returncode is None:
            janitor.kill_tree(self._process.pid)
            self._process.wait()

    def close(self) -> None:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        if self._process.returncode is None and (child := self._running()[0]):
            janitor.kill_tree(child)
        with suppress(OSError):
            self._process.stdin.close()
        if self._forks and not self._workspace.closing.is_set():
            # It leaves by itself, after the teardown of what its imports set up.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_TO_TEAR_DOWN)
        self._end_process()
        self._process.stdout.close()
        self._workspace.tell_janitor(self._desk)
        self._resources.close()


def _share_unicode_tables(workspace: Workspace, desk: str) -> None:
    """Hypothesis takes seconds to build them. Its saved examples must not be shared."""
    tables = join(workspace.path, "hypothesis", "unicode_data")
    os.makedirs(tables, exist_ok=True)
    os.mkdir(join(desk, "hypothesis"))
    with suppress(OSError):
        os.symlink(tables, join(desk, "hypothesis", "unicode_data"))


class WorkerFault(MregtestError):
    """mregtest or pytest broke inside a worker."""
