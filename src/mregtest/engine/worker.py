"""The controller's end of one worker process."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from os.path import join
from pathlib import Path
from typing import Any

from mregtest.engine import cleanup
from mregtest.engine.protection.guard import Guard
from mregtest.engine.protection.monitors import Monitor
from mregtest.engine.protection.undo import UndoLog
from mregtest.engine.scratch import Scratch
from mregtest.engine.watchdog import Watch
from mregtest.engine.worker_spec import PoolConfig, WorkerSpec, boot_for, environment_for
from mregtest.engine.workspace import Workspace
from mregtest.model.access import BaselineWrites
from mregtest.model.errors import MregtestError, UsageError
from mregtest.model.requests import Request, TrialRequest
from mregtest.model.results import RunResult
from mregtest.model.world import World
from mregtest.project.files import shown_path
from mregtest.runtime.axes.address import fix_addresses
from mregtest.runtime.protocol import BOOT_FILE, REQUEST_FILE, Boot, encode
from mregtest.runtime.secrets.environment import ENVIRONMENT

_START = "from mregtest.runtime.worker import main; main()"
_START_REQUEST = b"!"
_LOG_TAIL = 3000
_SECONDS_TO_TEAR_DOWN = 10


class Worker:
    def __init__(self, workspace: Workspace, setup: PoolConfig, spec: WorkerSpec) -> None:
        self._workspace = workspace
        self._timeout = setup.settings.timeout
        self._worker_dir = worker_dir = workspace.new_path("workers")
        self._root = setup.settings.root
        self._outputs = spec.source.outputs
        self._status_lock = threading.Lock()
        self._forks = False
        self.can_serve_again = True
        self._ready = False
        self._expired = False
        self._load_seconds = self._timeout
        self.alive = True
        with ExitStack() as stack:
            exact = spec.fork_point == "never" and spec.probes != "functions"
            self._scratch = Scratch(
                workspace,
                f"{setup.settings.root.name} {spec.source.label}",
                spec.world,
                exact=exact and spec.source.kind != "test",
            )
            stack.callback(self._scratch.release)
            os.mkdir(worker_dir)
            stack.callback(cleanup.remove, worker_dir)
            _share_unicode_tables(workspace, worker_dir)
            self._status, self._log, self._journal, self._request = (
                stack.enter_context(open(join(worker_dir, name), mode, buffering=0))
                for name, mode in (
                    ("status", "w+b"),
                    ("log", "a+b"),
                    ("journal", "a+b"),
                    (REQUEST_FILE, "w+b"),
                )
            )
            own = (self._scratch.path, worker_dir, *workspace.writable_folders)
            self._own_folders = tuple(folder + os.sep for folder in own)
            self._monitor = stack.enter_context(Monitor(worker_dir, self._own_folders))
            boot = boot_for(
                setup,
                spec,
                scratch=self._scratch.path,
                canonical=self._scratch.canonical,
                workspace=workspace.path,
                worker_dir=worker_dir,
                own_folders=self._own_folders,
                asks_before_writing=not self._monitor.sees_all_programs,
            )
            Path(worker_dir, BOOT_FILE).write_bytes(encode(boot))
            workspace.check()
            self._process = self._monitor.start_process(lambda: self._start(boot, spec.world))
            workspace.tell_cleanup(worker_dir, "worker", self._process.pid, worker_dir)
            self._resources = stack.pop_all()

    def _start(self, boot: Boot, world: World) -> "subprocess.Popen[bytes]":
        fix_addresses(world.draw("address"))
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _START, self._worker_dir],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=boot.cwd,
            env=environment_for(boot, world),
            **cleanup.OWN_GROUP,
        )

    def run(
        self,
        request: Request,
        *,
        is_alone: bool,
        load_seconds: float | None = None,
        answer: Callable[[Any], object] | None = None,
    ) -> RunResult:
        """Run one request. `answer` replies to the questions that it may ask."""
        self._expired, self._load_seconds = False, load_seconds or self._timeout
        guard = self._guard(is_mutant=isinstance(request, TrialRequest), is_alone=is_alone)
        unseen_outputs = () if self._monitor.sees_all_programs else self._outputs
        for output in unseen_outputs:
            guard.save_tree(os.path.realpath(output))
        self._monitor.use(guard)
        try:
            execution = self._converse(request, guard, answer)
        except BaseException:
            self.alive = False
            self._end_processes()
            cleanup.kill_marked(self._worker_dir)
            raise
        finally:
            self._monitor.use(self._guard_between_runs())
            for output in unseen_outputs:
                guard.note_new_files(os.path.realpath(output))
            _restore(guard.undo)
        if guard.save_error is not None:
            raise MregtestError(
                f"cannot save a file before a run changes it: {guard.save_error}. Nothing was "
                "changed. Free some space or set TMPDIR, then run again."
            )
        execution.shared_positions = guard.shared_positions
        execution.must_run_alone = guard.must_run_alone
        execution.refused = {at: shown_path(path, self._root) for at, path in guard.refused.items()}
        return execution

    def _guard(self, *, is_mutant: bool, is_alone: bool) -> Guard:
        return Guard(
            own_folders=self._own_folders,
            undo=UndoLog(self._workspace.new_path(cleanup.UNDO_FOLDER)),
            baseline_writes=self._workspace.baseline_writes,
            is_mutant=is_mutant,
            is_alone=is_alone,
            position=lambda: self._running()[1],
            on_shared=self._tell_of_sharing,
            stop_run=self._kill_run,
        )

    def _guard_between_runs(self) -> Guard:
        """Return a guard that refuses every change, since nothing would put the file back."""
        guard = self._guard(is_mutant=True, is_alone=True)
        return replace(guard, baseline_writes=BaselineWrites(), on_shared=lambda: None)

    def _tell_of_sharing(self) -> None:
        self._journal.write(b"shared \n")

    def _converse(
        self, request: Request, guard: Guard, answer: Callable[[Any], object] | None
    ) -> RunResult:
        execution = RunResult()
        self._request.seek(0)
        self._request.truncate(self._request.write(encode(request)))
        watch = Watch(self._allowance, self._expire, lambda: self._running()[0])
        with self._workspace.watchdog.watching(watch):
            self._workspace.check()
            if self._ready:
                self._send(_START_REQUEST)
            self._listen(execution, guard, answer)
        self._workspace.check()
        execution.position = self._running()[1]
        if self._expired and execution.died:
            execution.limit = "time"
        if execution.finished is None or (execution.loaded and execution.loaded["problems"]):
            execution.log = self._log_tail()
        if not self.can_serve_again:
            self.alive = False
            self._shut_down()
        self._tidy(execution)
        return execution

    def _send(self, line: bytes) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):  # If it is dead, reading will tell.
            self._process.stdin.write(line)
            self._process.stdin.flush()

    def _listen(
        self,
        execution: RunResult,
        guard: Guard,
        answer: Callable[[Any], object] | None,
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
                        # What its imports wrote is undone after this run, and the next needs it.
                        self.can_serve_again = guard.undo.holds_only_temporary_files()
                    self._send(_START_REQUEST)
                case "question" if answer is not None:
                    self._send(json.dumps(answer(body)).encode() + b"\n")
                case "end":
                    execution.exit_code = body
                    return
                case "usage" | "fault":
                    self._fail(kind, body)
                case _:
                    self._take(execution, kind, body)
        self.alive = False
        self._end_processes()
        execution.exit_code = self._process.returncode

    def _take(self, execution: RunResult, kind: str, body: Any) -> None:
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
        with self._status_lock:
            self._status.seek(0)
            status = self._status.read()
        try:
            pid, position, seconds = status.split()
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
        self._kill_run()

    def _kill_run(self) -> None:
        cleanup.kill_tree(self._running()[0] or self._process.pid)

    def _log_tail(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL))
        return ENVIRONMENT.scrub_message(bytes(self._log.read()).decode(errors="replace").strip())

    def _tidy(self, execution: RunResult) -> None:
        had_children = self._journal.seek(0, os.SEEK_END) > 0
        finished = execution.finished
        if had_children or finished is None or finished.get("reached_out", True):
            cleanup.kill_marked(self._worker_dir, spare=[self._process.pid])
        if self.alive:
            self._scratch.restore()
            cleanup.remove(join(self._worker_dir, "hypothesis", "examples"))
            for file in (self._status, self._log, self._journal):
                file.truncate(0)

    def _end_processes(self) -> None:
        if self._process.returncode is None:
            self._kill_run()
            cleanup.kill_tree(self._process.pid)
            self._process.wait()

    def _shut_down(self) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.close()
        if self._forks and not self._workspace.closing.is_set():
            # It leaves by itself, after the teardown of what its imports set up.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_TO_TEAR_DOWN)
        self._end_processes()

    def close(self) -> None:
        assert self._process.stdout is not None
        self._shut_down()
        self._process.stdout.close()
        self._workspace.tell_cleanup(self._worker_dir)
        self._resources.close()


def _restore(undo: UndoLog) -> None:
    try:
        undo.restore()
    except OSError as error:
        raise MregtestError(
            f"cannot put back a file that a run changed: {error}. The originals are kept in "
            f"{undo.folder}, where the file `log` gives the path of each."
        ) from error


def _share_unicode_tables(workspace: Workspace, worker_dir: str) -> None:
    """Hypothesis takes seconds to build them. Its saved examples must not be shared."""
    tables = join(workspace.path, "hypothesis", "unicode_data")
    os.makedirs(tables, exist_ok=True)
    os.mkdir(join(worker_dir, "hypothesis"))
    with suppress(OSError):
        os.symlink(tables, join(worker_dir, "hypothesis", "unicode_data"))


class WorkerFault(MregtestError):
    """mregtest or pytest broke inside a worker."""
