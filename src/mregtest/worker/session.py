"""The life of a worker process: how it gets its request, and how it ends."""

import atexit
import os
from collections.abc import Callable
from os import _exit
from typing import NoReturn

from mregtest._scenario import ScenarioOptions
from mregtest.mutants.swap import LiveCode
from mregtest.worker import features
from mregtest.worker.call_meter import CallMeter
from mregtest.worker.channel import Channel
from mregtest.worker.confinement.limits import limit_resources
from mregtest.worker.fork_server import ForkServer, can_fork
from mregtest.worker.journal import JournalWriter
from mregtest.worker.plugin_axes import load_plugins
from mregtest.worker.protocol.boot import Boot, read_request
from mregtest.worker.protocol.requests import ForkPoint, Request, TrialRequest
from mregtest.worker.request_settings import settings_for
from mregtest.worker.runtime import Runtime

_STEPS_FOR_TEARDOWN = 100_000


class OutOfSteps(BaseException):
    """Unwinds a mutant that ran past its step limit, so that the user's teardown can still run."""


class ControllerDone(BaseException):
    """Unwinds a fork server that will get no more requests, so that the user's teardown runs."""


class Session:
    """What a driver works with in a worker: the runtime, the request and the controller.

    A process serves one request. A worker with no fork point has it from `start` on. Any other
    becomes a fork server in `serve_forks_at`, and until then `request` is an empty one.
    """

    def __init__(self, boot: Boot, channel: Channel) -> None:
        self.boot = boot
        self.channel = channel
        self.request = Request()
        self.settings = settings_for(self.request)
        self.stopping = False  # The result is known, and only the user's teardown is left to run.
        self.may_fork = True  # False if the driver could not get ready for forks.
        self._has_request = False
        self._to_preload = boot.preload
        self.runtime = Runtime(boot, role="scenario", on_out_of_steps=self._out_of_steps)
        self.meter = CallMeter(boot, channel, self.runtime)
        self.fork_server = ForkServer(channel, self.runtime.installed_world.fork)
        self.encoding_hook: Callable[[object], object | None] | None = None
        self.on_request: Callable[[], None] = lambda: None  # Called once `request` is the real one.

    def start(self) -> None:
        """Get ready for the user's code. A worker with no fork point waits here for its request."""
        self.runtime.loader.before_audited = self._before_loading
        self.runtime.include_subprocesses()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)
        if self.boot.fork_point == "never":
            self._take_request_without_forking()
        self.encoding_hook = load_plugins(self.boot)
        if self.boot.patched and not self.boot.values:  # The drafts of `suggest` are loaded so.
            packages = {name for name, _, _ in self.boot.packages}
            features.suggest().install(packages, lambda note: self.channel.send("note", note))

    def _before_loading(self, real_path: str) -> None:
        if self.boot.fork_file in ("", real_path):
            self.serve_forks_at("cold")

    def serve_forks_at(self, point: ForkPoint) -> None:
        """Become a fork server if `point` is this worker's fork point.

        The parent stays here and forks for each request. The call returns in each child. A
        process that cannot fork safely serves one request itself.
        """
        if self._has_request or self.boot.fork_point != point:
            return
        live_code = LiveCode(self.boot.audited) if point == "warm" else None
        if point == "cold":
            # If a library imports the code under audit, the fork point is passed within that.
            names, self._to_preload = self._to_preload, []
            self.runtime.loader.preload(names)
            if self._has_request:
                return
        if self.may_fork and can_fork():
            self._take_request_in_each_fork()
        else:
            self._take_request_without_forking()
        # At the warm point the code under audit is imported already, so a mutant is swapped in.
        if live_code is not None and not all(map(live_code.swap, self.settings.changes)):
            self.channel.leave("unswappable")

    def _take_request_in_each_fork(self) -> None:
        self._has_request = True
        # What the imports reached was not reached by any child's request.
        self.runtime.probes.hits.clear()
        self.meter.hits.clear()
        self.fork_server.serve()
        if self.fork_server.is_child:
            self._apply_request()
        elif self.runtime.effects.needs_cleanup:
            raise ControllerDone
        else:
            _exit(0)

    def _take_request_without_forking(self) -> None:
        self._has_request = True
        self.channel.send("ready", False)
        if not self.channel.wait():
            _exit(0)
        self._apply_request()

    def _apply_request(self) -> None:
        self.request = read_request(self.boot.worker_dir)
        settings = self.settings = settings_for(self.request)
        self.channel.at(-1, None)
        self.runtime.probes.allow(settings.load_steps)
        if settings.memory_limit is not None:
            limit_resources(settings.memory_limit)
        if settings.changes:
            # No one asks which axes a mutant touched, and watching the generators is slow.
            self.runtime.installed_world.stop_watching()
        if isinstance(self.request, TrialRequest):
            self.runtime.infection_probe.switch_off()
        self.runtime.apply(settings)
        self.on_request()
        if settings.experiment is not None:
            features.explain().start_experiment(
                self.runtime, settings.experiment, self.meter.before_call
            )

    def _after_fork(self) -> None:
        """Make a process that the user's code forked report to the journal, not the controller."""
        if self.fork_server.is_serving:
            return
        self.channel.abandon()
        self.runtime.probes.allow(None)
        self.runtime.events.trace = None
        self.runtime.infection_probe.settles = False
        JournalWriter(self.boot.worker_dir).add("forked")

    def seed_for(self, options: ScenarioOptions) -> int:
        """Return a scenario's seed: that of `--seed`, or else its own, or else the default."""
        if self.boot.seed is not None:
            return self.boot.seed
        if options.seed is not None:
            return options.seed
        return self.request.inputs.default_seed

    def stop_at_limit(self, limit: str) -> None:
        """Tell the controller which limit the run has passed, and end it.

        The call returns only if the user's teardown has work to do.
        """
        if not self.stopping:
            self.stopping = True
            self.runtime.events.trace = None
            self.meter.read_journal()
            self.channel.send("limit", limit)
        if not self.runtime.effects.needs_cleanup:
            self.finish()

    def _out_of_steps(self) -> None:
        if self.stopping:
            self.finish()  # The teardown has used up its steps too.
        self.runtime.probes.allow(_STEPS_FOR_TEARDOWN)
        if self.meter.ends_run or self.meter.is_out_of_steps:
            self.stop_at_limit("steps")
        self.meter.is_out_of_steps = True
        raise OutOfSteps

    def report(self) -> None:
        """Send the totals of the request, which tells the controller that the run is complete."""
        self.channel.send("finished", self.meter.summary())

    def finish(self) -> NoReturn:
        """Report, and end the process."""
        self.report()
        self.leave()

    def leave(self) -> NoReturn:
        """End the process at once, which is much faster than the interpreter's own shutdown."""
        # The exit handlers of a forked child are its parent's too, so only a lone worker runs them.
        if self.runtime.effects.needs_cleanup and self.boot.fork_point == "never":
            atexit._run_exitfuncs()
        _exit(0)
