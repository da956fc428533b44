"""The life of a worker process: its instruments, its request, and what it reports."""

import atexit
import os
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from os import _exit
from threading import active_count
from typing import NoReturn

from mregtest._scenario import ScenarioOptions
from mregtest.model.requests import (
    DescribeRequest,
    ExperimentRequest,
    ForkPoint,
    ReplayRequest,
    Request,
    Step,
    TrialRequest,
)
from mregtest.model.results import Description, Finished, Loaded, StepResult
from mregtest.runtime import forkserver, real
from mregtest.runtime.axes.installed_world import install
from mregtest.runtime.channel import Channel
from mregtest.runtime.children import reach_children
from mregtest.runtime.effects import Effects
from mregtest.runtime.journal import JournalReader, JournalWriter
from mregtest.runtime.limits import limit_resources
from mregtest.runtime.protocol import Boot, read_request
from mregtest.runtime.tracing.calls import CallTracer
from mregtest.runtime.tracing.infection import InfectionProbe
from mregtest.runtime.tracing.loader import Loader
from mregtest.runtime.tracing.probes import Probes
from mregtest.runtime.tracing.swap import LiveCode
from mregtest.runtime.worlds import load_plugins

_STEPS_FOR_TEARDOWN = 100_000


class OutOfSteps(BaseException):
    """Unwinds a runaway mutant, so that the user's teardown can still run."""


class ControllerDone(BaseException):
    """Unwinds a waiting parent, for the same reason."""


class Session:
    def __init__(self, boot: Boot, channel: Channel) -> None:
        self.boot = boot
        self.channel = channel
        self.request = Request()
        self.stopping = self.is_forked = False
        self.call = ""  # The scenario that is running.
        self.before_call: list[Callable[[Step], None]] = []
        self.after_call: list[Callable[[Step], None]] = []
        self.lingering: dict[str, set[str]] = defaultdict(set)
        self.fragile: list[str] = []
        self.one_time_steps = 0
        self._has_request = False
        self._forking = False
        self._all_hits: set[str] = set()
        self._all_touched: set[str] = set()
        self._started = 0.0
        self._python = self._had_threads = False
        self._standard_modules: list[str] = []

        self.probes = Probes(self._out_of_steps)
        self.infection_probe = InfectionProbe(self.probes)
        self.call_tracer = CallTracer()
        self.installed_world = install(boot.world, role="scenario")
        self.effects = Effects(boot)
        self._journal = JournalReader(boot.worker_dir)
        self.loader = Loader(boot, traces_calls=boot.kind == "test" and boot.values)
        self.loader.install()
        self.loader.before_audited = lambda: self.serve_forks_at("cold")
        reach_children(boot.workspace, boot.worker_dir, self.installed_world.next_lineage)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)
        self.serve_forks_at("never")
        self.encoding_hook = load_plugins(boot)

    def serve_forks_at(self, point: ForkPoint) -> None:
        """If this worker waits here, carry on once for each request, in a new child."""
        if self._has_request or self.boot.fork_point != point:
            return
        if point == "cold":
            self.loader.preload(self.boot.preload)
        live = LiveCode(self.boot.audited) if point == "warm" else None
        if point != "never" and forkserver.can_fork():
            self._has_request = self._forking = True
            self.probes.hits.clear()
            self._all_hits.clear()
            if not forkserver.serve(self.channel, self.installed_world.fork):
                if self.effects.needs_cleanup:
                    raise ControllerDone
                _exit(0)
            self._forking, self.is_forked = False, True
            self._accept()
        else:
            self.await_request()
        request = self.request
        if live is not None and isinstance(request, TrialRequest) and not live.swap(request.change):
            self.channel.leave("unswappable")

    def await_request(self) -> None:
        """Take one request without forking, unless there is one already."""
        if not self._has_request:
            self._has_request = True
            self.channel.send("ready", False)
            if not self.channel.wait():
                _exit(0)
            self._accept()

    def _accept(self) -> None:
        request = self.request = read_request(self.boot.worker_dir)
        self.channel.at(-1, None)
        self.loader.overlay = request.inputs.patched_sources
        if isinstance(request, TrialRequest):
            self.loader.change = request.change
            self.probes.allow(request.load_steps)
            limit_resources(request.memory_limit)
            self.installed_world.stop_watching_entropy()
        else:
            self.probes.allow(None)
        if request.shake:
            self.installed_world.shake(request.shake)
        if isinstance(request, ExperimentRequest):
            import_module("mregtest.runtime.diagnostics").start(self, request.experiment)

    @property
    def watches_state(self) -> bool:
        """Whether the request asks what each step leaves behind."""
        request = self.request
        return isinstance(request, ReplayRequest | TrialRequest) and request.watches_state

    @property
    def finds_state_dependencies(self) -> bool:
        return isinstance(self.request, ReplayRequest) and self.request.finds_state_dependencies

    def _after_fork(self) -> None:
        if not self._forking:
            self.channel.abandon()
            self.probes.allow(None)
            self.call_tracer.sink = None
            self.infection_probe.settles = False
            JournalWriter(self.boot.worker_dir).add("forked")

    def loaded(
        self, scenarios: list[Description], problems: dict[str, str], usage: str | None = None
    ) -> None:
        """The user's imports are done. In a warm worker, what follows happens in each child."""
        self.serve_forks_at("cold")
        if any(it["cassette"] is not None for it in scenarios):
            # vcrpy is slow to import, so a warm parent does it for all its children.
            import_module("mregtest.runtime.cassettes.preloading").preload()
        self.installed_world.loaded()
        if self.finds_state_dependencies:
            self._standard_modules = self.loader.standard_modules()
        steps = self.probes.steps
        hits = self._take_hits()
        self.serve_forks_at("warm")
        self.await_request()
        listing = self.request.steps is None
        if listing or problems or usage or self.boot.probes == "statements":
            loaded: Loaded = {
                "scenarios": scenarios if listing else [],
                "problems": problems,
                "usage": usage,
                "steps": steps,
                "hits": sorted(hits),
            }
            self.channel.send("loaded", loaded)
        if isinstance(self.request, DescribeRequest) or usage:
            self.finish()

    def seed_for(self, options: ScenarioOptions) -> int:
        own = self.request.inputs.default_seed if options.seed is None else options.seed
        return own if self.boot.seed is None else self.boot.seed

    def begin(self, position: int, step: Step) -> None:
        if self.call or self.boot.kind != "test":  # pytest lists folders to collect.
            self._all_touched |= self.installed_world.touched
        self.call = step.name
        self.channel.at(position, step.seconds)
        self.probes.allow(step.steps)
        self.call_tracer.begin()
        self._had_threads |= active_count() > 1
        self.effects.shared = self._python = False
        self.installed_world.begin(step.name)
        self._started = real.monotonic()
        for listener in self.before_call:
            listener(step)

    def hear_children(self) -> bool:
        """Take in what child processes reported. True if one ran the code under audit."""
        ran = False
        for kind, text in self._journal.new_entries():
            if kind == "hit":
                ran = True
                self.probes.hits.add(text)
            elif kind == "shared":
                self.effects.note_shared()
            elif kind == "python":
                self._python = True
        return ran

    def _take_hits(self) -> set[str]:
        self.hear_children()
        self.infection_probe.settle()
        hits = self.probes.take_hits()
        self._all_hits |= hits
        return hits

    def result(self, step: Step, digest: str, outcome: str, detail: str, seed: int) -> StepResult:
        for listener in self.after_call:
            listener(step)
        hits = self._take_hits()
        return {
            "name": step.name,
            "hash": digest,
            "outcome": outcome,
            "detail": detail,
            "seed": seed,
            "steps": self.probes.steps,
            "seconds": real.monotonic() - self._started,
            "hits": sorted(hits),
            "touched": sorted(self.installed_world.touched),
            "shared": self.effects.shared,
            "python": self._python,
            "cut": self.call_tracer.is_cut,
            "unmatched": [],
            "leak": None,
        }

    def stop(self, kind: str, body: object) -> None:
        """Say why the run is over. Returns only if the user's teardown has work to do."""
        if not self.stopping:
            self.stopping = True
            self.call_tracer.sink = None
            self.hear_children()
            self.channel.send(kind, body)
        if not self.effects.needs_cleanup:
            self.finish()

    def _out_of_steps(self) -> None:
        if self.stopping:
            self.finish()
        self.probes.allow(_STEPS_FOR_TEARDOWN)
        self.stop("limit", "steps")
        raise OutOfSteps

    def _summary(self) -> Finished:
        return {
            "hits": [*self._all_hits, *self.probes.hits],
            "touched": [*self._all_touched, *self.installed_world.touched],
            "lingering": {scope: [*probes] for scope, probes in self.lingering.items()},
            "fragile": self.fragile,
            "one_time_steps": self.one_time_steps,
            "reached_out": self.effects.needs_cleanup,
            "threads": self._had_threads,
            "bounds": self.infection_probe.bounds,
            "standard_modules": self._standard_modules,
        }

    def report(self) -> None:
        self.channel.send("finished", self._summary())

    def finish(self) -> NoReturn:
        self.report()
        self.leave()

    def leave(self) -> NoReturn:
        if self.effects.needs_cleanup and self.boot.fork_point == "never":
            atexit._run_exitfuncs()
        _exit(0)
