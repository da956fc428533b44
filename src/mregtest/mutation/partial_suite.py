"""Replays some tests of a suite in the other worlds, once the whole has run in the plain one."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

from mregtest.model.mutation.baseline import GroupBaseline
from mregtest.model.mutation.replay_units import Unit, replay_units
from mregtest.model.runs import ReplayVerdict, ScenarioGroup, WorldRun
from mregtest.model.source import file_of
from mregtest.model.world import World
from mregtest.mutation.config import MutationConfig
from mregtest.mutation.trust import trust_in_group
from mregtest.replay.open_orders import leave_out, without_open_orders
from mregtest.replay.runs import Job, Runner
from mregtest.replay.schedules import with_further_schedules
from mregtest.replay.stability import judge_stability
from mregtest.replay.survey import worlds_for

logger = logging.getLogger(__name__)


class PartialSuite:
    """A suite, and what is known so far of its tests in the other worlds."""

    def __init__(
        self,
        runner: Runner,
        config: MutationConfig,
        plain: GroupBaseline,
        verdicts: Sequence[ReplayVerdict],
        unused_patterns: set[str],
    ) -> None:
        """`plain` and `verdicts` come from the plain world alone."""
        self.plain_group = plain.scenarios
        self.verdicts = {one.scenario.name: replace(one, is_replayed=False) for one in verdicts}
        # Apart from the rest of the suite, these tests give another trace, or another outcome.
        self.with_other_trace: set[str] = set()
        self.with_other_outcome: set[str] = set()
        self._replayed: set[str] = set()
        self._is_screened = False
        self._without_schedules: list[tuple[ScenarioGroup, set[str]]] = []
        self._runner = runner
        self._config = config
        self._unused_patterns = unused_patterns
        self._trust = dict(plain.trust)
        self._inputs = plain.scenarios.inputs
        self._source = plain.source
        self._units = replay_units(plain.plain)
        self._plain_world, *self._other_worlds = worlds_for(config.settings, None, plain.source.pin)
        self._unit_runs: dict[World, dict[Unit, WorldRun]] = {
            world: {} for world in (self._plain_world, *self._other_worlds)
        }
        # It is copied, since hashes change when the open orders of threads are left out.
        run = plain.plain.run
        self._suite_run = replace(run, sequence=[result.copy() for result in run.sequence])

    def baseline(self) -> GroupBaseline:
        runs = [self._suite_run, *map(self._joined_run, self._other_worlds)]
        group = replace(self.plain_group, runs=runs, inputs=self._inputs)
        baseline = GroupBaseline(group, dict(self._trust), self._config.settings, self._source)
        baseline.is_screened = self._is_screened
        return baseline

    def screen(self) -> None:
        """Run the suite again with another heap, and replay each test whose trace moves."""
        if self._is_screened:
            return
        self._is_screened = True
        group, usual, progress = self.plain_group, self._suite_run.calls, self._config.progress
        progress.stage("Looking for tests that vary", 1)
        job = Job(group.source, self._plain_world, tuple(usual), group.request)
        ((again,),) = self._runner.run_shaken([job], 1, progress.advance)
        self.replay({name for name in usual if not self._agree(name, [again])})

    def replay(self, tests: Collection[str]) -> None:
        """Replay those of these tests that are in this suite and have not been replayed yet."""
        new = [name for name in self.verdicts if name in tests and name not in self._replayed]
        self._replayed.update(new)
        if not new:
            return
        logger.info("replaying %d more tests in every world", len(new))
        # Collecting costs more than most tests do, so the workers collect only the needed files.
        files = set(map(file_of, (*self._source.only_tests, *new)))
        collected = tuple(name for name in self._suite_run.calls if file_of(name) in files)
        self._source = replace(self._source, only_tests=collected)
        self._run_units(new, self._other_worlds)
        others = [self._joined_run(world) for world in self._other_worlds]
        doubtful = [name for name in new if not self._agree(name, others)]
        self._run_units(doubtful, [self._plain_world])
        self._judge(new, [self._plain_run_for(new, doubtful, others), *others])

    def try_schedules(self, tests: Collection[str]) -> None:
        """Give these replayed tests their further schedules, unless they have had them."""
        for group, waiting in self._without_schedules:
            verdicts = [self.verdicts[name] for name in group.scenarios if name in waiting]
            if verdicts := [one for one in verdicts if one.scenario.name in tests]:
                waiting.difference_update(tests)
                judged = with_further_schedules(self._runner, group, verdicts)
                self.verdicts |= {one.scenario.name: one for one in judged}

    def _run_units(self, tests: Sequence[str], worlds: Sequence[World]) -> None:
        wanted, done = set(tests), self._unit_runs[worlds[0]]
        units = [unit for unit in self._units if unit not in done and not wanted.isdisjoint(unit)]
        if not units:
            return
        request, progress = self.plain_group.request, self._config.progress
        jobs = [[Job(self._source, world, unit, request) for unit in units] for world in worlds]
        progress.stage("Replaying the tests that verdicts rest on", len(worlds) * len(units))
        for world, runs in zip(
            worlds, self._runner.run_by_world(jobs, progress.advance), strict=True
        ):
            self._unit_runs[world].update(zip(units, runs, strict=True))

    def _joined_run(self, world: World) -> WorldRun:
        """Return the runs of the units so far as one run."""
        done = self._unit_runs[world]
        runs = [done[unit] for unit in self._units if unit in done]
        latest = next(reversed(done.values()), None)
        return WorldRun(
            world,
            [result for run in runs for result in run.sequence],
            # A file that cannot be collected alone shows as tests with another outcome.
            {**latest.loaded, "problems": {}} if latest and latest.loaded else None,
            finished=None,
            load_seconds=self._suite_run.load_seconds,
        )

    def _agree(self, test: str, others: Sequence[WorldRun]) -> bool:
        """Return True if every call of the test in those runs is as it was in the whole suite."""
        (usual,) = self._suite_run.calls[test]
        return all(
            test in run.calls and all(call["hash"] == usual["hash"] for call in run.calls[test])
            for run in others
        )

    def _plain_run_for(
        self, tests: Sequence[str], doubtful: Sequence[str], others: Sequence[WorldRun]
    ) -> WorldRun:
        """Return the plain calls that the other worlds' calls can be compared with.

        A difference may come from the missing tests and not from the world. So a test that
        differed is compared with a run of its unit in the plain world.
        """
        apart = self._joined_run(self._plain_world)
        calls = {name: self._suite_run.calls[name][0] for name in tests}
        for name in doubtful:
            usual, is_collected = calls[name], all(name in run.calls for run in (apart, *others))
            calls[name] = apart.calls[name][0] if is_collected else usual
            if not is_collected or calls[name]["outcome"] != usual["outcome"]:
                self.with_other_outcome.add(name)
            if not is_collected or calls[name]["hash"] != usual["hash"]:
                self.with_other_trace.add(name)
        return replace(self._suite_run, sequence=list(calls.values()))

    def _judge(self, tests: Sequence[str], runs: list[WorldRun]) -> None:
        """Work out the verdict on each of these tests, and how far it can be trusted."""
        wanted = set(tests) - self.with_other_outcome
        runs = [
            replace(run, sequence=[call for call in run.sequence if call["name"] in wanted])
            for run in runs
        ]
        described = self.plain_group.scenarios
        scenarios = {name: described[name] for name in tests if name in wanted}
        group = ScenarioGroup(self._source, scenarios, runs, self.plain_group.inputs)
        group = without_open_orders(self._runner, group)
        for name, orders in group.inputs.open_orders.items():
            leave_out(self._runner.pool.workspace, self._suite_run.calls[name], orders)
        open_orders = {**self._inputs.open_orders, **group.inputs.open_orders}
        self._inputs = replace(self._inputs, open_orders=open_orders)
        axes, unused = self._config.plugins.axes, self._unused_patterns
        judged = judge_stability(
            self._runner,
            [group],
            axes,
            diagnose_tests=False,
            further_schedules=False,
            unused=unused,
        )
        self._without_schedules.append((group, set(scenarios)))
        self.verdicts |= {one.scenario.name: one for one in judged}
        self._trust |= trust_in_group(self._runner, group, {}, self._config.progress)
