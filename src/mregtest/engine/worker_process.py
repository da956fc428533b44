"""The controller's end of one worker process."""

import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from os.path import join
from pathlib import Path
from typing import Any

from mregtest._errors import MregtestError, UsageError
from mregtest.engine.cleanup import WORKERS_FOLDER
from mregtest.engine.folders import SavedFolder, remove
from mregtest.engine.processes import OWN_GROUP, kill_group
from mregtest.engine.protection import landlock
from mregtest.engine.protection.access_policy import AccessPolicy
from mregtest.engine.protection.places import Places, changed_by
from mregtest.engine.protection.refusals import explain_refusal, name_at
from mregtest.engine.scratch import ScratchFolder
from mregtest.engine.watchdog import TimeLimit
from mregtest.engine.worker_folder import WorkerFolder, WorkerStatus
from mregtest.engine.worker_spec import (
    PoolConfig,
    WorkerSpec,
    boot_for,
    environment_for,
    in_copy,
    native_state_for,
)
from mregtest.engine.workspace import Workspace
from mregtest.interpreter import lending
from mregtest.project.files import shown_path
from mregtest.trace.secrets.variables import ENVIRONMENT
from mregtest.worker.protocol import BOOT_FILE
from mregtest.worker.protocol.access import ACCESS_FILE, Access
from mregtest.worker.protocol.boot import Boot, encode
from mregtest.worker.protocol.requests import Request, TrialRequest
from mregtest.worker.protocol.results import RunResult
from mregtest.worlds.axes.address import fix_addresses

logger = logging.getLogger(__name__)

# Replies to a question that a worker asks in the middle of a request.
Answer = Callable[[Any], object]
# Hears each message of a worker as it comes, by its kind and its body.
Listener = Callable[[str, Any], None]

# Start-up makes many objects and no garbage. The worker switches the collector on again.
_PROGRAM = "import gc; gc.disable(); from mregtest.worker.main import main; main()"
_START_REQUEST = b"!"
_SECONDS_TO_TEAR_DOWN = 10
_TEMPORARY_FOLDERS = ("/tmp", "/var/tmp")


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
        self.spec = spec
        self._copy = workspace.copy.in_world(spec.world)
        self._is_ready = False
        self._saved_scratch: SavedFolder | None = None  # That of a fork server.
        self._policy: AccessPolicy | None = None
        self._listener: Listener | None = None
        self._has_had_policy = threading.Event()
        self._own_ports: set[str] = set()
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
                native_state_for(spec.world, workspace.copy.made_at, is_online=workspace.is_online)
            )
            own = (self._scratch.path, self._folder.path, *workspace.writable_folders)
            temporary = tuple(map(os.path.realpath, (tempfile.gettempdir(), *_TEMPORARY_FOLDERS)))
            opened, writable = tuple(workspace.opened_folders), config.settings.writable
            self._places = Places(own, self._copy.paths, writable, temporary, opened)
            key = stack.enter_context(workspace.access_server.answering(self._allows))
            fields = (str(workspace.access_server.port), key, *(join(path, "") for path in own))
            Path(self._folder.path, ACCESS_FILE).write_bytes(os.fsencode("\0".join((*fields, ""))))
            boot = boot_for(
                config,
                spec,
                scratch=self._scratch.path,
                canonical=self._scratch.canonical_path,
                workspace=workspace.path,
                worker_dir=self._folder.path,
                copy=self._copy.paths,
                preloaded_library=workspace.preloaded_library,
            )
            Path(self._folder.path, BOOT_FILE).write_bytes(encode(boot))
            workspace.raise_if_closing()
            self._process = landlock.confined(
                lambda: self._start_process(boot), self._places.granted
            )
            workspace.cleanup.add_worker(self._folder.path, self._process.pid)
            self._resources = stack.pop_all()
        assert self._process.stdin is not None and self._process.stdout is not None
        self._input, self._output = self._process.stdin, self._process.stdout
        point = f"{boot.fork_point} at {spec.fork_file}" if boot.fork_file else boot.fork_point
        self._log("started in %s with fork point %s", spec.source.cwd, point)

    def run(
        self,
        request: Request,
        *,
        become_alone: Callable[[], bool],
        load_seconds: float | None = None,
        answer: Answer | None = None,
        listener: Listener | None = None,
    ) -> RunResult:
        """Run one request.

        `become_alone` keeps other runs of the project from starting, or returns False if one is
        under way. `load_seconds` is the time limit of the imports.
        """
        workspace = self._workspace
        policy = self._policy = self._new_policy(become_alone)
        self._listener = listener
        self._has_had_policy.set()
        try:
            result = self._serve(request, policy, load_seconds, answer)
        except BaseException:
            self._kill()
            workspace.descendants.kill(self._folder.path)
            raise
        finally:
            with workspace.access_server.lock:
                self._policy = None
            for path in policy.made:
                remove(path)
                workspace.cleanup.forget(path)
        result.shared_positions = policy.shared_positions
        result.must_run_alone = policy.must_run_alone
        result.must_restart = self._folder.must_restart or policy.needed_folder is not None
        workspace.is_online |= self._folder.must_restart
        if policy.needed_folder is not None:
            workspace.opened_folders.append(policy.needed_folder)
        for position, path in policy.refused.items():
            name = name_at(position, request, result)
            if not isinstance(request, TrialRequest):
                workspace.refused_calls.add(name)
                explain_refusal(result, name, shown_path(path, self._settings.root))
            elif name not in workspace.refused_calls:
                result.refused[position] = shown_path(path, self._settings.root)
        self._log("%s: %s", type(request).__name__, result.summary)
        return result

    @property
    def is_fork_server(self) -> bool:
        return self._saved_scratch is not None

    def dismiss(self) -> None:
        """Tell the process that no more requests will come."""
        with suppress(OSError):
            self._input.close()

    def close(self) -> None:
        """End the process, and remove its folders."""
        self._shut_down()
        self._output.close()
        self._workspace.cleanup.forget(self._folder.path)
        self._resources.close()

    def _log(self, message: str, *arguments: object) -> None:
        identity = (self._process.pid, self.spec.source.label, self.spec.world)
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

    def _new_policy(self, become_alone: Callable[[], bool]) -> AccessPolicy:
        return AccessPolicy(
            places=self._places,
            own_ports=self._own_ports,
            become_alone=become_alone,
            position=lambda: self._folder.status().position,
            on_shared=self._folder.note_sharing,
            on_made=self._workspace.cleanup.add_folder,
            stop_run=self._kill_run,
        )

    def _allows(self, access: Access) -> bool:
        """Answer a process of this worker. Between runs, it has no turn for a shared file."""
        self._has_had_policy.wait()
        if self._policy is not None:
            return self._policy.allows(access)
        return access.action == "port" or self._places.are_own(changed_by(access))

    def _serve(
        self,
        request: Request,
        policy: AccessPolicy,
        load_seconds: float | None,
        answer: Answer | None,
    ) -> RunResult:
        """Send the request, gather the replies, and get the worker ready for the next."""
        self._has_timed_out = False
        self._folder.write_request(encode(in_copy(request, self._copy.paths)))
        time_limit = TimeLimit(lambda: self._status_with_limit(load_seconds), self._time_out)
        with self._workspace.watchdog.enforcing(time_limit):
            self._workspace.raise_if_closing()
            if self._is_ready:
                self._send(_START_REQUEST)
            result = self._receive(policy, answer)
        self._workspace.raise_if_closing()
        result.position = self._folder.status().position
        if self._has_timed_out and result.died:
            result.limit = "time"
        if result.finished is None or (result.loaded and result.loaded["problems"]):
            result.log = ENVIRONMENT.scrub_message(
                self._places.copy.outside(self._folder.log_tail())
            )
        if not self.can_serve_again:
            self._shut_down()
        may_have_left_processes = result.finished is None or result.finished["reached_out"]
        if may_have_left_processes or self._folder.has_journal_entries:
            self._workspace.descendants.kill(self._folder.path, spare=[self._process.pid])
        if self.is_alive and self._saved_scratch:
            self._saved_scratch.reset()
            self._folder.reset()
        return result

    def _send(self, line: bytes) -> None:
        with suppress(OSError):  # If the worker is dead, reading its output will show that.
            self._input.write(line)
            self._input.flush()

    def _receive(self, policy: AccessPolicy, answer: Answer | None) -> RunResult:
        """Read messages until the request ends or the worker does."""
        result = RunResult()
        for line in self._output:
            if line == b"\n":
                continue
            try:
                kind, body = json.loads(self._places.copy.outside_json(line))
            except ValueError:
                continue  # The line was cut short by a kill.
            match kind:
                case "ready":
                    self._become_ready(policy, is_fork_server=body)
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
                    if self._listener is not None:
                        self._listener(kind, body)
        self._kill()
        result.exit_code = self._process.returncode
        return result

    def _become_ready(self, policy: AccessPolicy, *, is_fork_server: bool) -> None:
        self._is_ready = True
        if is_fork_server:
            self._saved_scratch = self._scratch.save()
            # What its imports wrote is gone after this run, and the next run would need it.
            has_written = self._copy.is_changed() or any(map(os.path.lexists, policy.made))
            self.can_serve_again = not has_written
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
        self.dismiss()
        if self.is_fork_server and not self._workspace.closing.is_set():
            # It leaves by itself, after the teardown of what its imports set up.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_TO_TEAR_DOWN)
        self._kill()
