"""Runs trials. It alone knows how mutants are loaded, and it runs no trial twice."""

import json
import logging
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from mregtest.engine.worker_process import WorkerFault
from mregtest.engine.worker_spec import WorkerSpec
from mregtest.judge.change_compiler import ChangeCompiler, control_for
from mregtest.judge.located import Group, LocatedMutant
from mregtest.judge.suite import Suite
from mregtest.judge.trials import Trial
from mregtest.mutants.change import Change
from mregtest.replay.groups import WorldRun
from mregtest.replay.runs import Job, Order, Runner, Unswappable
from mregtest.trace.lines import event_line
from mregtest.worker.protocol.requests import (
    STEP_FACTOR,
    TIME_FACTOR,
    ForkPoint,
    PlannedCall,
    TrialRequest,
)
from mregtest.worker.protocol.results import Loaded
from mregtest.worker.protocol.source import file_of
from mregtest.worlds.world import FIRST_FURTHER_SCHEDULE, World

logger = logging.getLogger(__name__)

# A file with this many mutants at import gets a fork server that has done the imports before it.
_IMPORTS_WORTH_A_WORKER = 12
_EXCEPTION_NAME = re.compile(r"^(?:E\s+)?([A-Za-z_][\w.]*(?:Error|Exception|Exit|Warning))\b", re.M)


class Observer:
    """The one way to run tests under mutants. Any thread may call it."""

    def __init__(self, runner: Runner) -> None:
        self.compiler = ChangeCompiler(runner.pool.config.audited)
        # By suite: the tests that the other worlds collect, and whether they fork before that.
        self.collected: dict[Suite, tuple[frozenset[str], tuple[str, ...], ForkPoint]] = {}
        self._runner = runner
        self._settings = runner.settings
        self._runs: dict[Hashable, WorldRun] = {}
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._need_an_import: set[Group] = set()
        self._files_with_a_server: set[str] = set()
        self._changes = lru_cache(maxsize=256)(self._compile)
        self._limits = cache(self._limits_of)

    def prepare(self, suites: Sequence[Suite], mutants: Iterable[LocatedMutant]) -> None:
        """Note which files have so many mutants at import that they deserve a fork server."""
        paths = Counter(
            one.mutant.path
            for one in mutants
            if any(suite.is_reached_at_load([one.location.probe]) for suite in suites)
        )
        self._files_with_a_server |= {
            path for path, count in paths.items() if count >= _IMPORTS_WORTH_A_WORKER
        }

    def spec(self, suite: Suite, world: World, tests: Iterable[str]) -> WorkerSpec:
        """Return the fork server for some tests, if they need no fresh import."""
        source, (names, in_order, point) = suite.source, self.collected.get(suite, ALL_TESTS)
        if 0 < world.index < FIRST_FURTHER_SCHEDULE and names.issuperset(tests):
            source = replace(source, only_tests=in_order)
        else:
            point = "warm"
        if (
            self._settings.isolation != "fork"
            or self._settings.reference
            or source.kind == "command"
        ):
            point = "never"
        modules = suite.plain.finished.get("libraries", ()) if suite.plain.finished else ()
        fixtures = tuple(suite.costly_fixtures) if point == "warm" else ()
        return WorkerSpec(source, world, point, "statements", tuple(modules), fixtures=fixtures)

    def observe(self, trial: Trial, contents_folder: str = "") -> WorldRun:
        """Return what a trial gives. With a folder, what each digest stands for is put there."""
        spec = self._spec_of(trial)
        # Mutants of one function share their controls, and so do all groups.
        first, *others = trial.mutants
        loaded = None if others else first.location.function or first.source_map
        orders = trial.suite.group.inputs.open_orders
        setting = spec, contents_folder, tuple(orders[t] for t in trial.tests if t in orders)
        key = (trial._replace(mutants=()), loaded) if trial.is_control else trial, setting
        try:
            with self._locks[key]:
                if key not in self._runs:
                    run = self._runs[key] = self._run(trial, spec, contents_folder)
                    if trial.is_hasty and not any(call.get("limit") for call in run.sequence):
                        self._runs.setdefault((trial._replace(is_hasty=False), setting), run)
                return self._runs[key]
        except Unswappable:
            self._need_an_import.add(trial.mutants)
            return self.observe(trial, contents_folder)

    def _spec_of(self, trial: Trial) -> WorkerSpec:
        suite, mutants = trial.suite, trial.mutants
        spec = self.spec(suite, trial.world, trial.tests)
        if trial.is_fresh or spec.fork_point == "never":
            return replace(spec, fork_point="never", probes="functions", fixtures=())
        changes = self._changes(mutants, suite.is_tests)
        if (
            mutants in self._need_an_import
            or suite.is_reached_at_load([one.location.probe for one in mutants], trial.world)
            or not all(change.functions for change in changes)
        ):
            waits = len(mutants) == 1 and mutants[0].mutant.path in self._files_with_a_server
            file = changes[0].file if waits and not trial.world.index else ""
            return replace(spec, fork_point="cold", fixtures=(), fork_file=file)
        return spec

    def _compile(self, mutants: Group, is_tests: bool) -> list[Change]:
        traces_calls = is_tests and self._settings.oracle == "trace"
        changes = self.compiler.for_swap(mutants, traces_calls=traces_calls)
        return (
            [replace(one, functions=()) for one in changes] if self._settings.reference else changes
        )

    def _run(self, trial: Trial, spec: WorkerSpec, contents_folder: str) -> WorldRun:
        suite, world, tests, mutants = trial[:4]
        settings, plain = self._settings, suite.plain
        if trial.is_control:
            mutants = () if len(mutants) > 1 else (control_for(mutants[0]),)
        may_shake = suite.is_tests or (world.varies("address") and world.varies("schedule"))
        watches = not (suite.is_tests or world.index) and settings.oracle == "trace"
        is_whole = suite.group.whole and tests == suite.tests and not spec.source.only_tests
        is_start = len(tests) > 1 and tests == suite.tests[: len(tests)]
        has_collected = spec.fork_point == "warm" or spec.source != suite.source
        request = TrialRequest(
            inputs=suite.group.inputs,
            changes=tuple(self._changes(mutants, suite.is_tests)),
            shake=trial.repeat if trial.is_control and may_shake else 0,
            contents_folder=contents_folder,
            memory_limit=settings.memory_limit,
            load_steps=settings.step_limit + STEP_FACTOR * (plain.loaded or _NO_LOAD)["steps"],
            watches_state=watches and world.varies("state"),
            collects_all=is_whole or is_start or has_collected or settings.reference,
            known_tests=(*suite.guess(world).calls,) if is_whole else (),
        )
        try:
            run = self._send(trial, spec, request)
        except WorkerFault as fault:
            if trial.is_control:
                raise
            broken = event_line("exit", "fault")
            calls = [self._runner.stand_in(test, "fault", str(fault), broken) for test in tests]
            return WorldRun(world, calls, None, None, interrupted=True)
        if not request.collects_all and not run.interrupted and set(tests) - run.calls.keys():
            run = self._send(trial, spec, replace(request, collects_all=True))
        # A swapped function has no such probe, so some copy of the old one has run.
        probes = {one.location.probe for one in mutants if one.location.line}
        if spec.fork_point == "warm" and run.finished and probes.intersection(run.finished["hits"]):
            raise Unswappable
        return self._with_import_errors(trial, run)

    def _send(self, trial: Trial, spec: WorkerSpec, request: TrialRequest) -> WorldRun:
        limits, others = self._limits(trial.suite, trial.is_hasty)
        order = Order(
            spec,
            Job(spec.source, trial.world, trial.tests, request),
            limits={test: limits.get(test) or others._replace(name=test) for test in trial.tests},
            load_seconds=self._settings.time_limit
            + TIME_FACTOR * max(1.0, trial.suite.plain.load_seconds),
            goes_on=False,
        )
        run = self._runner.run_on(order)
        logger.info(
            "%s%s in world %s: %d tests, fork point %s%s, %.2f s",
            "the control of " if trial.is_control else "",
            f"{len(trial.mutants)} mutants" if trial.mutants[1:] else trial.mutants[0].id,
            *(trial.world, len(trial.tests), spec.fork_point),
            "".join(f" after {fixture}" for fixture in spec.fixtures),
            run.load_seconds + sum(call["seconds"] for call in run.sequence),
        )
        return run

    def _limits_of(
        self, suite: Suite, is_hasty: bool
    ) -> tuple[dict[str, PlannedCall], PlannedCall]:
        """Return the limits of each test, and those of a test that only a mutant brings about."""
        # Whichever test comes first pays for the session's fixtures and fills its caches.
        calls = [call for run in suite.runs.values() for call in run.sequence]
        steps = self._settings.step_limit + max((call["steps"] for call in calls), default=0)
        seconds = self._settings.time_limit + 2 * max((one["seconds"] for one in calls), default=0)
        spare = self._settings.step_limit if is_hasty else steps
        allowance = PlannedCall("", spare, seconds, ends_run=not is_hasty)
        return {
            name: allowance._replace(name=name).plus_usual(one["steps"], one["seconds"])
            for name, one in suite.results.items()
        }, PlannedCall("", steps, seconds)

    def _with_import_errors(self, trial: Trial, run: WorldRun) -> WorldRun:
        """Count as failed each test that is missing because its file no longer loads."""
        usual = (trial.suite.guess(trial.world).loaded or _NO_LOAD)["problems"]
        problems = {k: v for k, v in (run.loaded or _NO_LOAD)["problems"].items() if k not in usual}
        if not problems or run.interrupted:
            return run
        failed = []
        for test in (test for test in trial.tests if test not in run.calls):
            problem = problems.get(file_of(test)) or problems[min(problems)]
            names = _EXCEPTION_NAME.findall(problem) or _EXCEPTION_NAME.findall(run.log)
            line = json.dumps(["exception", {"at import": names[-1] if names else "an error"}])
            failed.append(self._runner.stand_in(test, "failed", problem, f"{line}\n".encode()))
        return replace(run, sequence=run.sequence + failed)


ALL_TESTS: tuple[frozenset[str], tuple[str, ...], ForkPoint] = frozenset(), (), "warm"
_NO_LOAD: Loaded = {"scenarios": [], "problems": {}, "usage": None, "steps": 0, "hits": []}
