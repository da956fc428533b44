"""Picks the scenarios that may guard each mutant, going by what the judge has seen."""

import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mregtest.engine.pool import WorkerPool
from mregtest.gate.lock import GateEntry
from mregtest.judge.located import LocatedMutant
from mregtest.judge.nearest import cost, nearest_tests
from mregtest.judge.suite import Suite
from mregtest.judge.trials import Catch
from mregtest.trace.lines import TEST_TRACE_FORMAT
from mregtest.trace.secrets.variables import ENVIRONMENT

_SHARED_WITNESSES = 3
_NEAREST = 2


@dataclass(frozen=True)
class Lead:
    """Where to look for the guard of one mutant."""

    mutant: LocatedMutant
    scenarios: tuple[str, ...]  # The first is tried hardest, since it has caught the mutant.
    world: int = 0  # The index of the world in which it did.
    earlier: tuple[str, ...] = ()  # The tests that ran before it then.


@dataclass
class Candidates:
    """The leads of some mutants, and an entry with no guard for each scenario that they name."""

    machine_paths: Sequence[str]
    leads: list[Lead] = field(default_factory=list)
    entries: dict[str, GateEntry] = field(default_factory=dict)

    def add_caught(self, mutants: Sequence[LocatedMutant], catches: Mapping[str, Catch]) -> None:
        """Lead each mutant to its witness, to those of others that reach it, and to near tests."""
        uses = Counter((catches[one.id].trial.suite, catches[one.id].test) for one in mutants)
        for one in mutants:
            trial, witness = catches[one.id][:2]
            suite = trial.suite
            reaching = suite.reaching([one.location.probe])
            shared = sorted(
                (test for test in reaching if uses[suite, test]),
                key=lambda test: -uses[suite, test],
            )
            others = (*shared[:_SHARED_WITNESSES], *nearest_tests(suite, one)[:_NEAREST])
            names = self._added(
                suite, [witness, *(test for test in others if not cost(suite, test))]
            )
            earlier = trial.up_to(witness).tests[:-1] if witness in names else ()
            self.leads.append(Lead(one, names, trial.world.index, earlier))

    def add_nearest(self, one: LocatedMutant, suites: Sequence[Suite]) -> None:
        names = (self._added(suite, nearest_tests(suite, one)) for suite in suites)
        self.leads.append(Lead(one, tuple(name for own in names for name in own)))

    def _added(self, suite: Suite, tests: Sequence[str]) -> tuple[str, ...]:
        """Add the scenarios whose names may be committed, and return those."""
        names = {}
        for test in filter(suite.results.__contains__, tests):
            name = suite.source.full_name(test)
            words = " ".join((name, *suite.source.selector))
            if ENVIRONMENT.scrub(words) == words and not any(
                map(words.__contains__, self.machine_paths)
            ):
                names[name] = self.entries.setdefault(name, _entry(suite, test))
        return (*names,)


def machine_paths(pool: WorkerPool) -> list[str]:
    """Return the folders that lie elsewhere on another machine."""
    folders = (pool.config.settings.root, Path.home(), sys.prefix, sys.base_prefix)
    parts = (*folders, pool.workspace.path, pool.workspace.parent_of_scratch_folders)
    return [os.fspath(part) for part in parts if len(Path(part).parts) > 2]


def _entry(suite: Suite, test: str) -> GateEntry:
    source, inputs = suite.source, suite.group.inputs
    entry = GateEntry(
        worlds=(f"{suite.worlds[-1].seed}:0",),
        runs=len(suite.worlds),
        pin=suite.plain.world.pinned,
        live=source.live,
        seed=inputs.default_seed,
    )
    if not suite.is_tests:
        may_fail = suite.results[test]["outcome"] == "failed" and source.kind == "command"
        target = source.selector or (source.full_name(test),)
        return replace(entry, kind=source.kind, target=target, may_fail=may_fail)
    return replace(
        entry,
        trace_format=TEST_TRACE_FORMAT,
        samples=inputs.samples_large_values,
        fixtures=tuple(suite.costly_fixtures),
        open_orders=tuple(sorted(order.decode() for order in inputs.open_orders.get(test, ()))),
    )
