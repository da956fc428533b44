"""Says which scenarios may be in the gate, and what each would cost there."""

import os
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, log10
from pathlib import Path

from mregtest.engine.workspace import Workspace
from mregtest.judge.baseline import Baseline
from mregtest.judge.suite import Suite
from mregtest.model.gate.cover import Catch
from mregtest.model.gate.lock import GateEntry
from mregtest.model.results import StepResult
from mregtest.model.trace import TEST_TRACE_FORMAT
from mregtest.runtime.secrets.environment import ENVIRONMENT

# Costs are in seconds. The rest of these turn what makes a stored hash brittle into such a cost.
_FORK = 0.015
_PER_EVENT = 0.001
_PER_BYTE = 0.00001
_PER_PROBE = 0.0002  # A trace that passes through much code moves with much code.
_MAY_BE_UNSTEADY = 2.0
_DEPENDS_ON_THE_WORLD = 20.0
_DEPENDS_ON_PYTHON = 0.5  # The messages of built-in exceptions differ between versions.
_BUILT_IN_ERRORS = (b'"TypeError"', b'"AttributeError"', b'"ValueError"', b'"stderr"')


@dataclass(frozen=True)
class Candidate:
    """A scenario of the baseline that may be in the gate."""

    name: str
    suite: Suite
    result: StepResult  # Its first call in the plain world.
    trace: bytes
    is_portable: bool  # Its trace holds no path of this machine, and so can be stored.

    @property
    def step(self) -> str:
        return self.result["name"]

    @property
    def varies(self) -> bool:
        return self.suite.trust_in(self.step).level != "trace"

    @cached_property
    def run_cost(self) -> float:
        """What one run costs. Seconds are rounded, so that a busy machine changes few choices."""
        result = self.result
        seconds = _round_up(result["seconds"]) / 3 if result["seconds"] > 0.1 else 0
        may_race = "schedule" in result["touched"] or result["python"] or result["shared"]
        doubts = _MAY_BE_UNSTEADY * bool(may_race or result.get("unvaried"))
        return (
            _FORK + seconds + result["steps"] / 1e6 + doubts + _DEPENDS_ON_THE_WORLD * self.varies
        )

    @cached_property
    def storage_cost(self) -> float:
        size = _PER_EVENT * self.trace.count(b"\n") + _PER_BYTE * len(self.trace)
        version = _DEPENDS_ON_PYTHON * any(name in self.trace for name in _BUILT_IN_ERRORS)
        return size + _PER_PROBE * len(self.result["hits"]) + version

    def cost(self, catch: Catch) -> float:
        runs = catch.world.calls + (catch.how == "differs")
        return self.run_cost * runs + self.storage_cost * (catch.how == "stored")

    def entry(self, after: tuple[str, ...] = ()) -> GateEntry:
        """Return its entry, as yet with no world and no mutant."""
        suite, source = self.suite, self.suite.source
        orders = suite.group.inputs.open_orders.get(self.step, ())
        calls = [suite.results[name] for name in (*after, self.step)]
        # Alone, it pays for the fixtures and the caches that some earlier test paid for.
        steps = max(call["steps"] for call in suite.results.values())
        seconds = max(call["seconds"] for call in calls)
        entry = GateEntry(
            worlds=(),
            pin=suite.plain.world.pinned,
            live=source.live,
            seed=suite.group.inputs.default_seed,
            varies=self.varies,
            after=after,
            open_orders=tuple(sorted(order.decode() for order in orders)),
            steps=int(_round_up(steps)) if steps > 10_000 else 0,
            seconds=int(_round_up(seconds)) if seconds > 1 else 0,
        )
        if suite.is_tests:
            return replace(entry, trace_format=TEST_TRACE_FORMAT)
        return replace(entry, kind=source.kind, target=source.selector or (self.name,))


def _round_up(number: float) -> float:
    """Return the next power of ten."""
    return float(10 ** ceil(log10(number)))


class Candidates:
    """The candidates of a baseline, each made when it is first asked for."""

    def __init__(self, baseline: Baseline, workspace: Workspace, root: Path) -> None:
        self._workspace = workspace
        self._known: dict[str, Candidate | None] = {}
        self._suites = {
            suite.source.full_name(step): (suite, step)
            for suite in baseline.suites
            for step in suite.results
            if suite.trust_in(step).judges_mutants
        }
        folders = (root, Path.home(), sys.prefix, sys.base_prefix, workspace.path)
        parts = (*folders, workspace.parent_of_scratch_folders)
        self._machine_paths = [os.fsencode(part) for part in parts if len(Path(part).parts) > 2]

    def get(self, name: str) -> Candidate | None:
        if name not in self._known:
            self._known[name] = self._new(name) if name in self._suites else None
        return self._known[name]

    def _new(self, name: str) -> Candidate | None:
        suite, step = self._suites[name]
        words = " ".join((name, *suite.source.selector))
        if not self._is_portable(os.fsencode(words)) or ENVIRONMENT.scrub(words) != words:
            return None
        result = suite.results[step]
        trace = self._workspace.trace_path(result["hash"]).read_bytes()
        is_storable = suite.trust_in(step).level != "outcome" and self._is_portable(trace)
        return Candidate(name, suite, result, trace, is_storable)

    def _is_portable(self, text: bytes) -> bool:
        return not any(path in text for path in self._machine_paths)
