"""Sets up the judge for one command: its workers, its first pass and its cache."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from time import monotonic
from typing import Any

from mregtest.engine.pool import WorkerPool
from mregtest.engine.worker_spec import PoolConfig
from mregtest.judge.baseline import Baseline
from mregtest.judge.cache import VerdictCache
from mregtest.judge.config import MutationConfig
from mregtest.judge.decisions import Decisions
from mregtest.judge.estimate import Estimate
from mregtest.judge.evidence import (
    nearest_scenario,
    verdict_on_catch,
    verdict_on_miss,
    with_exact_place,
)
from mregtest.judge.located import LocatedMutant, locate
from mregtest.judge.rules import Judge
from mregtest.mutants.mutant import Mutant
from mregtest.replay.groups import ScenarioGroup
from mregtest.replay.runs import Runner
from mregtest.replay.survey import survey
from mregtest.replay.verdicts import Flagged, Ignored, MutantVerdict
from mregtest.reports.progress import Progress

# Gives the runner for all that follows the first pass, which may be one on a cluster.
RunnerFor = Callable[[Runner, MutationConfig, list[ScenarioGroup]], AbstractContextManager[Runner]]


def same_runner(
    runner: Runner, config: MutationConfig, groups: list[ScenarioGroup]
) -> AbstractContextManager[Runner]:
    return nullcontext(runner)


def ignored_mutants(mutants: Iterable[Mutant]) -> Decisions:
    """Return the verdicts that need no run."""
    return Decisions({one.id: Ignored(one.ignored) for one in mutants if one.ignored is not None})


class Judging:
    """The baseline of one command, and the judging of its mutants against that."""

    def __init__(
        self,
        config: MutationConfig,
        baseline: Baseline,
        located: dict[str, LocatedMutant],
        estimate: Estimate,
    ) -> None:
        self.config = config
        self.baseline = baseline
        self.pool = baseline.runner.pool
        self.located = located  # By the mutant's id.
        self.estimate = estimate
        is_reference = config.settings.reference
        self._judge = Judge(
            baseline.suites, baseline, config.progress, estimate, is_reference=is_reference
        )
        self.catches = self._judge.trials.catches
        self._cache = VerdictCache(config, baseline.suites)
        self._judge.trials.on_catch = self._cache.remember_catch
        self._recaught: set[str] = set()  # The test that the cache named has caught these.
        baseline.observer.prepare(baseline.suites, located.values())

    def judge(self, mutants: Sequence[Mutant]) -> Decisions:
        """Return the verdict of each mutant. The baseline must not have been refused."""
        located = [self.located[one.id] for one in mutants if one.ignored is None]
        with self.config.timed("mutants"):
            missed = {one.id for one in located if self._cache.was_missed(one)}
            self._judge.likely_misses |= missed
            others = [one for one in located if one.id not in missed]
            self._recaught |= {*filter(None, self.baseline.map(self._caught_again, others))}
            self._judge.judge(located)
            decisions = self.decisions_so_far(mutants)
            decisions.verdicts |= self.baseline.map(self._exact, decisions.verdicts.items())
        for one in located:
            if one.id not in self.catches:
                self._cache.remember_miss(one)
        return decisions

    def decisions_so_far(self, mutants: Sequence[Mutant]) -> Decisions:
        """Return the catches, and the misses that have faced the plain world. Nothing is run."""
        decisions, suites = ignored_mutants(mutants), self.baseline.suites
        workspace, keeps_traces = self.pool.workspace, self.config.keeps_traces
        for one in (self.located[mutant.id] for mutant in mutants if mutant.ignored is None):
            faced = self._judge.faced.get(one.id, {})
            if (catch := self.catches.get(one.id)) and not catch.stands:
                continue  # The run was interrupted before this mutant was judged again.
            if catch:
                verdict = verdict_on_catch(catch, workspace, keeps_traces=keeps_traces)
                decisions.verdicts[one.id] = verdict
            elif one.id in self._judge.past_plain_world:
                decisions.verdicts[one.id] = verdict_on_miss(one, suites)
                if nearest := nearest_scenario(one, suites):
                    decisions.nearest[one.id] = nearest
                most = [
                    max((n for (s, _), n in faced.items() if s is x), default=0) for x in suites
                ]
                worlds = {str(world) for _, world in faced}
                decisions.faced[one.id] = {"tests": sum(most), "worlds": len(worlds)}
            else:
                continue
            foreseen = self._recaught if catch else self._judge.likely_misses
            work = "cached" if one.id in foreseen else "run"
            decisions.work[work if catch or faced else "pruned"] += 1
        return decisions

    def _caught_again(self, one: LocatedMutant) -> str | None:
        """Return the mutant's id if the test that the cache names still catches it."""
        catch = self._cache.catch_of(one)
        return one.id if catch and self._judge.trials.keep(*catch) else None

    def _exact(self, decided: tuple[str, MutantVerdict]) -> tuple[str, MutantVerdict]:
        mutant, verdict = decided
        if isinstance(verdict, Flagged):
            catch, workspace = self.catches[mutant], self.pool.workspace
            verdict = with_exact_place(verdict, catch, self.baseline.observer, workspace)
        return mutant, verdict


@contextmanager
def open_judging(
    config: MutationConfig,
    mutants: Sequence[Mutant],
    runner_for: RunnerFor = same_runner,
    *,
    is_thorough: bool = False,
) -> Iterator[Judging]:
    """Make the first pass, with probes on these mutants. The workers last as long as the block.

    If it `is_thorough`, misses will face every test in every world.
    """
    settings, source_map = config.settings, config.code.source_map
    located = {one.id: locate(one, source_map(one.path)) for one in mutants if one.ignored is None}
    lines: dict[str, frozenset[int]] = defaultdict(frozenset)
    for one in located.values():
        lines[one.mutant.path] |= one.lines
    has_values = settings.oracle == "trace"
    plugins = config.plugins.for_runtime
    shared = PoolConfig(settings, config.packages, plugins, config.audited, {**lines}, has_values)
    is_thorough |= settings.full_baseline or settings.reference
    worlds = settings.runs or settings.default_runs
    estimate = Estimate(settings.jobs, worlds, len(located), is_thorough)
    with WorkerPool(config.workspace, shared) as pool, ExitStack() as stack:
        # The `assertions` oracle asks what plain pytest asks, and that runs each test once.
        runner = Runner(pool, probes="statements", later_calls=has_values)
        runner.listener = _FirstPass(config.progress, estimate).hear
        axes = config.plugins.axes
        with config.timed("baseline"):
            groups = survey(runner, config.sources, axes, config.progress, for_mutation=True)
            runner.listener = None
            runner = stack.enter_context(runner_for(runner, config, groups))
            baseline = Baseline(runner, groups, axes, config.progress)
            if settings.full_baseline or settings.strict or settings.reference:
                baseline.complete()
        yield Judging(config, baseline, located, estimate)


class _FirstPass:
    """Moves the progress bar with each test of the first pass."""

    def __init__(self, progress: Progress, estimate: Estimate) -> None:
        self._progress = progress
        self._estimate = estimate
        self._tests = self._done = 0
        self._started = monotonic()

    def hear(self, kind: str, body: Any) -> None:
        if kind == "loaded" and not self._tests and len(body["scenarios"]) > 1:
            self._tests, self._started = len(body["scenarios"]), monotonic()
            self._progress.stage("Running the tests", self._tests)
        elif kind == "result" and self._done < self._tests:
            self._done += 1
            self._progress.advance()
            seconds = (monotonic() - self._started) * self._tests / self._done
            self._progress.expect(seconds, self._estimate.first_pass(seconds, self._tests))
