"""The controller's end of one worker process."""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from os.path import join
from pathlib import Path
from typing import Any

from mregtest.engine.cleanup import UNDO_FOLDER, WORKERS_FOLDER
from mregtest.engine.processes import OWN_GROUP, kill_descendants, kill_group
from mregtest.engine.protection.guard import Guard
from mregtest.engine.protection.monitors import Monitor
from mregtest.engine.protection.undo import UndoLog
from mregtest.engine.scratch import ScratchFolder
from mregtest.engine.watchdog import TimeLimit
from mregtest.engine.worker_folder import WorkerFolder, WorkerStatus
from mregtest.engine.worker_spec import (
    PoolConfig,
    WorkerSpec,
    boot_for,
    environment_for,
    native_state_for,
)
from mregtest.engine.workspace import Workspace
from mregtest.model.access import BaselineWrites
from mregtest.model.errors import MregtestError, UsageError
from mregtest.model.requests import Request, TrialRequest
from mregtest.model.results import RunResult
from mregtest.project.files import shown_path
from mregtest.runtime import lending
from mregtest.runtime.axes.address import fix_addresses
from mregtest.runtime.protocol import BOOT_FILE, Boot, encode
from mregtest.runtime.secrets.environment import ENVIRONMENT

logger = logging.getLogger(__name__)

# Replies to a question that a worker asks in the middle of a request.
Answer = Callable[[Any], object]

# Start-up makes many objects and no garbage. The worker switches the collector on again.
_PROGRAM = "import gc; gc.disable(); from mregtest.runtime.worker import main; main()"
_START_REQUEST = b"!"
_SECONDS_TO_TEAR_DOWN = 10


class WorkerFault(MregtestError):
    """mregtest or pytest broke inside a worker."""


class Worker:
    """A process that runs the user's code in one world. Making one starts it.

    A fork server stays alive for request after request. Any other worker serves just one.
    """

    def __init__(self, workspace: Workspace, config: PoolConfig, spec: WorkerSpec) -> None:
        self.is_alive = True
        self.can_serve_again = True
        self._workspace = workspace
        self._settings = config.settings
        self._spec = spec
        self._is_ready = False
        self._is_fork_server = False
        self._has_timed_out = False
        with ExitStack() as stack:
            # A baseline's scenario may hash its temporary path, so it needs the world's own.
            is_baseline = spec.fork_point == "never" and spec.probes != "functions"
            label = f"{config.settings.root.name} {spec.source.label}"
            exact = is_baseline and (spec.source.kind != "test" or "path" in spec.world.pinned)
            self._scratch = stack.enter_context(
                ScratchFolder(workspace, label, spec.world, exact=exact)
            )
            tables = join(workspace.path, "hypothesis", "unicode_data")
            self._folder = stack.enter_context(
                WorkerFolder(workspace.new_path(WORKERS_FOLDER), tables)
            )
            self._folder.write_native_state(
                native_state_for(spec.world, is_online=workspace.is_online)
            )
            own = (self._scratch.path, self._folder.path, *workspace.writable_folders)
            self._own_folders = tuple(folder + os.sep for folder in own)
            self._monitor = stack.enter_context(Monitor(self._folder.path, self._own_folders))
            boot = boot_for(
                config,
                spec,
                scratch=self._scratch.path,
                canonical=self._scratch.canonical_path,
                workspace=workspace.path,
                worker_dir=self._folder.path,
                own_folders=self._own_folders,
                asks_before_writing=not self._monitor.sees_all_programs,
                preloaded_library=workspace.preloaded_library,
            )
            Path(self._folder.path, BOOT_FILE).write_bytes(encode(boot))
            workspace.raise_if_closing()
            self._process = self._monitor.start_process(lambda: self._start_process(boot))
            workspace.cleanup.add_worker(self._folder.path, self._process.pid)
            self._resources = stack.pop_all()
        assert self._process.stdin is not None and self._process.stdout is not None
        self._input, self._output = self._process.stdin, self._process.stdout
        point = f"{boot.fork_point} at {boot.fork_file}" if boot.fork_file else boot.fork_point
        self._log("started in %s with fork point %s", boot.cwd, point)

    def run(
        self,
        request: Request,
        *,
        become_alone: Callable[[], bool],
        load_seconds: float | None = None,
        answer: Answer | None = None,
    ) -> RunResult:
        """Run one request, and put back the files of the user's that it changed.

        `become_alone` keeps other runs of the project from starting, or returns False if one is
        under way. `load_seconds` is the time limit of the imports.
        """
        guard = self._new_guard(become_alone, is_mutant=isinstance(request, TrialRequest))
        unseen_outputs = () if self._monitor.sees_all_programs else self._spec.source.outputs
        for output in unseen_outputs:
            guard.save_tree(os.path.realpath(output))
        self._monitor.use(guard)
        try:
            result = self._serve(request, guard, load_seconds, answer)
        except BaseException:
            self._kill()
            kill_descendants(self._folder.path)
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
        root = self._settings.root
        result.shared_positions = guard.shared_positions
        result.must_run_alone = guard.must_run_alone
        result.must_restart = self._folder.must_restart
        result.refused = {step: shown_path(path, root) for step, path in guard.refused.items()}
        self._log("%s: %s", type(request).__name__, result.summary)
        return result

    def close(self) -> None:
        """End the process, and remove its folders."""
        self._shut_down()
        self._output.close()
        self._workspace.cleanup.forget(self._folder.path)
        self._resources.close()

    def _log(self, message: str, *arguments: object) -> None:
        identity = (self._process.pid, self._spec.source.label, self._spec.world)
        logger.debug(f"worker %d (%s, world %s) {message}", *identity, *arguments)

    def _start_process(self, boot: Boot) -> "subprocess.Popen[bytes]":
        fix_addresses(boot.world.draw("address"))
        return subprocess.Popen(
            [sys.executable, "-P", "-c", lending.prelude() + _PROGRAM, self._folder.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._folder.log,
            cwd=boot.cwd,
            env=environment_for(boot),
            **OWN_GROUP,
        )

    def _new_guard(self, become_alone: Callable[[], bool], *, is_mutant: bool) -> Guard:
        return Guard(
            own_folders=self._own_folders,
            undo=UndoLog(self._workspace.new_path(UNDO_FOLDER)),
            baseline_writes=self._workspace.baseline_writes,
            is_mutant=is_mutant,
            become_alone=become_alone,
            position=lambda: self._folder.status().position,
            on_shared=self._folder.note_sharing,
            stop_run=self._kill_run,
        )

    def _guard_between_runs(self) -> Guard:
        """Return a guard that refuses every change, since nothing would put the file back."""
        guard = self._new_guard(lambda: True, is_mutant=True)
        return replace(guard, baseline_writes=BaselineWrites(), on_shared=lambda: None)

    def _serve(
        self, request: Request, guard: Guard, load_seconds: float | None, answer: Answer | None
    ) -> RunResult:
        """Send the request, gather the replies, and get the worker ready for the next."""
        self._has_timed_out = False
        self._folder.write_request(encode(request))
        time_limit = TimeLimit(lambda: self._status_with_limit(load_seconds), self._time_out)
        with self._workspace.watchdog.enforcing(time_limit):
            self._workspace.raise_if_closing()
            if self._is_ready:
                self._send(_START_REQUEST)
            result = self._receive(guard, answer)
        self._workspace.raise_if_closing()
        result.position = self._folder.status().position
        if self._has_timed_out and result.died:
            result.limit = "time"
        if result.finished is None or (result.loaded and result.loaded["problems"]):
            result.log = ENVIRONMENT.scrub_message(self._folder.log_tail())
        if not self.can_serve_again:
            self._shut_down()
        may_have_left_processes = result.finished is None or result.finished["reached_out"]
        if may_have_left_processes or self._folder.has_journal_entries:
            kill_descendants(self._folder.path, spare=[self._process.pid])
        if self.is_alive:
            self._scratch.restore()
            self._folder.reset()
        return result

    def _send(self, line: bytes) -> None:
        with suppress(OSError):  # If the worker is dead, reading its output will show that.
            self._input.write(line)
            self._input.flush()

    def _receive(self, guard: Guard, answer: Answer | None) -> RunResult:
        """Read messages until the request ends or the worker does."""
        result = RunResult()
        for line in self._output:
            if line == b"\n":
                continue
            try:
                kind, body = json.loads(line)
            except ValueError:
                continue  # The line was cut short by a kill.
            match kind:
                case "ready":
                    self._become_ready(guard, is_fork_server=body)
                case "question" if answer is not None:
                    self._send(json.dumps(answer(body)).encode() + b"\n")
                case "end":
                    result.exit_code = body
                    return result
                case "usage":
                    raise UsageError(body)
                case "fault":
                    self._workspace.raise_if_disk_is_full()
                    raise WorkerFault(f"a worker process broke:\n{body}")
                case _:
                    result.add_message(kind, body)
        self._kill()
        result.exit_code = self._process.returncode
        return result

    def _become_ready(self, guard: Guard, *, is_fork_server: bool) -> None:
        self._is_ready, self._is_fork_server = True, is_fork_server
        if is_fork_server:
            self._scratch.save()
            # What its imports wrote is undone after this run, and the next run would need it.
            self.can_serve_again = guard.undo.holds_only_temporary_files()
        self._send(_START_REQUEST)

    def _status_with_limit(self, load_seconds: float | None) -> WorkerStatus:
        """Return the worker's status, with the time limit that applies to what it is doing."""
        status = self._folder.status()
        is_loading = status.pid is not None and status.position < 0
        seconds = load_seconds if is_loading else status.seconds
        return status._replace(seconds=seconds or self._settings.timeout)

    def _time_out(self) -> None:
        self._has_timed_out = True
        self._kill_run()

    def _kill_run(self) -> None:
        """Kill the process that serves the request. A fork server outlives its child."""
        kill_group(self._folder.status().pid or self._process.pid)

    def _kill(self) -> None:
        self.is_alive = False
        if self._process.returncode is None:
            self._kill_run()
            kill_group(self._process.pid)
            self._process.wait()

    def _shut_down(self) -> None:
        with suppress(OSError):
            self._input.close()
        if self._is_fork_server and not self._workspace.closing.is_set():
            # It leaves by itself, after the teardown of what its imports set up.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_TO_TEAR_DOWN)
        self._kill()


def _restore(undo: UndoLog) -> None:
    try:
        undo.restore()
    except OSError as error:
        raise MregtestError(
            f"cannot put back a file that a run changed: {error}. The originals are kept in "
            f"{undo.folder}, where the file `log` gives the path of each."
        ) from error
