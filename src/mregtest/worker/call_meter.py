"""Limits and measures each call of a scenario or test that a request plans."""

from collections.abc import Callable

from mregtest.interpreter import real
from mregtest.worker.channel import Channel
from mregtest.worker.journal import JournalReader
from mregtest.worker.protocol.boot import Boot
from mregtest.worker.protocol.requests import PlannedCall
from mregtest.worker.protocol.results import CallResult, Finished, FixtureUse
from mregtest.worker.runtime import Runtime


class CallMeter:
    """Resets the runtime as each call begins, and reads the call's result from it afterwards."""

    def __init__(self, boot: Boot, channel: Channel, runtime: Runtime) -> None:
        self.name = ""  # Of the scenario that is running, or that ran last.
        self.before_call: list[Callable[[PlannedCall], None]] = []
        self.is_unanswered = False  # The call has made a request that its cassette lacks.
        self.ends_run = True  # The run ends if the call runs out of steps.
        self.is_out_of_steps = False
        # These add up over all the calls. `Finished` explains them.
        self.hits: set[str] = set()
        self.fixtures: list[FixtureUse] = []
        self.libraries: list[str] = []
        self._channel = channel
        self._runtime = runtime
        self._journal = JournalReader(boot.worker_dir)
        self._started_at = 0.0
        self._pythons = 0  # How many of the call's processes have joined the world.

    def begin(self, position: int, call: PlannedCall) -> None:
        """Start the call at this position of the request, under its limits."""
        runtime = self._runtime
        self.name = call.name
        self._channel.at(position, call.seconds)
        runtime.probes.allow(call.steps)
        runtime.unvaried.begin()
        runtime.effects.shared = False
        self.is_unanswered = self.is_out_of_steps = False
        self.ends_run = call.ends_run
        self._pythons = 0
        runtime.installed_world.begin(call.name)
        self._started_at = real.monotonic()
        for listener in self.before_call:
            listener(call)

    def read_journal(self) -> bool:
        """Take in what other processes reported. Return True if one ran the code under audit."""
        ran_audited_code = False
        for kind, text in self._journal.new_entries():
            if kind == "hit":
                ran_audited_code = True
                self._runtime.probes.hits.add(text)
            elif kind == "shared":
                self._runtime.effects.note_shared()
            elif kind == "python":
                self._pythons += 1
            elif kind == "unvaried":
                self._runtime.unvaried.note(text)
        return ran_audited_code

    def take_hits(self) -> set[str]:
        """Return the probes that were reached since the last call, here or in a subprocess."""
        self.read_journal()
        self._runtime.infection_probe.settle()
        hits = self._runtime.probes.take_hits()
        self.hits |= hits
        return hits

    def result(
        self, call: PlannedCall, digest: str, outcome: str, detail: str, seed: int
    ) -> CallResult:
        """End the call, and return what the driver saw of it along with what was measured."""
        runtime = self._runtime
        hits, schedule = self.take_hits(), runtime.installed_world.schedule
        if not schedule.is_exact():
            runtime.unvaried.note("schedule")
        result: CallResult = {
            "name": call.name,
            "hash": digest,
            "outcome": outcome,
            "detail": detail,
            "seed": seed,
            "steps": runtime.probes.steps,
            "seconds": real.monotonic() - self._started_at,
            "hits": sorted(hits),
            "touched": sorted(runtime.installed_world.touched),
            "shared": runtime.effects.shared,
            "python": self._pythons > 0,
            "unvaried": runtime.unvaried.axes(self._pythons),
            "unmatched": [],
            "leak": None,
        }
        if runtime.installed_world.native.has_mixed_clocks or "clock" in result["unvaried"]:
            result["mixed_clocks"] = True
        if self.is_out_of_steps:
            result["limit"] = "steps"
        if self.is_unanswered:
            result["unanswered"] = True
        if use := schedule.thread_use():
            result["thread_use"] = use
        return result

    def summary(self) -> Finished:
        """Return the totals of the request, with those of a call that has not ended."""
        runtime = self._runtime
        return {
            "hits": [*self.hits, *runtime.probes.hits],
            "fixtures": self.fixtures,
            "reached_out": runtime.effects.needs_cleanup,
            "bounds": runtime.infection_probe.bounds,
            "libraries": self.libraries,
        }
