"""Runs the unmutated code, with probes, to get the baseline.

Declared scenarios run in every world at once. A suite first runs in the plain world alone, and its
tests are replayed in the others as they are needed.
"""

from collections.abc import Collection, Sequence

from mregtest.engine.pool import WorkerPool
from mregtest.model.mutation.baseline import Baseline, GroupBaseline
from mregtest.model.runs import ReplayVerdict, ScenarioGroup
from mregtest.model.settings import Settings
from mregtest.model.stability import unused_patterns
from mregtest.model.verdicts import Skipped, Stable, Unstable
from mregtest.mutation.config import MutationConfig
from mregtest.mutation.partial_suite import PartialSuite
from mregtest.mutation.trust import trust_in_group
from mregtest.replay.command_lines import explain_command
from mregtest.replay.loading import nothing_to_run
from mregtest.replay.polluters import with_polluters
from mregtest.replay.runs import Runner
from mregtest.replay.stability import judge_stability
from mregtest.replay.survey import in_all_worlds, observed, survey, worlds_for

# A group's part of the baseline, and the verdict on each of its scenarios.
_JudgedGroup = tuple[GroupBaseline, list[ReplayVerdict]]


def baseline_runner(pool: WorkerPool) -> Runner:
    """Return a runner that runs scenarios as the baseline does."""
    # The `assertions` oracle asks what plain pytest asks, and that runs each test once.
    return Runner(pool, probes="statements", later_calls=pool.config.values)


class BaselineRuns:
    """The runs of the unmutated code so far. Making one runs all that is always needed."""

    def __init__(self, pool: WorkerPool, config: MutationConfig, *, full: bool = False) -> None:
        self._runner = baseline_runner(pool)
        self._config = config
        self._judged: dict[int, _JudgedGroup] = {}  # These two are by the group's position.
        self._partial: dict[int, PartialSuite] = {}
        with config.timed("baseline"):
            self._run_first(full=full or _needs_full_baseline(config.settings))
        self.baseline = self._assembled()
        if self.baseline.refusal and not any(
            t.judges_mutants for t in self.baseline.trust.values()
        ):
            self.complete()  # A test that fails in the plain world may pass in the others.

    def replay(self, tests: Collection[str], *, with_schedules: Collection[str]) -> None:
        """Replay these tests in every world, and add them to the baseline.

        Those in `with_schedules` also get their further schedules, which cost far more.
        """
        if tests and self._partial:
            with self._config.timed("baseline"):
                for suite in self._partial.values():
                    suite.replay(tests)
                    suite.try_schedules(with_schedules)
            self.baseline = self._assembled()

    def screen(self) -> None:
        """Find and replay the tests that vary within the plain world."""
        with self._config.timed("baseline"):
            for suite in self._partial.values():
                suite.screen()
        self.baseline = self._assembled()

    def complete(self) -> Baseline:
        """Run the whole of each suite in every world, and return that baseline."""
        if self._partial:
            with self._config.timed("baseline"):
                for position, suite in self._partial.items():
                    group = in_all_worlds(self._runner, suite.plain_group, self._config.progress)
                    self._judged[position] = self._judge(group)
            self._partial.clear()
            self.baseline = self._assembled()
        return self.baseline

    def need_their_suite(self, tests: Collection[str], *, for_trace: bool = False) -> bool:
        """Return True if one of these replayed tests has another outcome apart from its suite.

        With `for_trace`, another trace is enough.
        """
        return any(
            not (suite.with_other_trace if for_trace else suite.with_other_outcome).isdisjoint(
                tests
            )
            for suite in self._partial.values()
        )

    def _run_first(self, *, full: bool) -> None:
        runner, config = self._runner, self._config
        axes, settings = config.plugins.axes, config.settings
        groups = survey(
            runner, config.sources, axes, config.progress, for_mutation=True, whole_suites=full
        )
        scenarios = [scenario for group in groups for scenario in observed(runner, group)]
        self._unused = unused_patterns(settings.ignore, scenarios)
        for position, group in enumerate(groups):
            judged = self._judged[position] = self._judge(group)
            if group.whole and len(group.runs) < len(worlds_for(settings, None, ())):
                self._partial[position] = PartialSuite(runner, config, *judged, self._unused)

    def _judge(self, group: ScenarioGroup) -> _JudgedGroup:
        runner, config, axes = self._runner, self._config, self._config.plugins.axes
        verdicts = judge_stability(runner, [group], axes, diagnose_tests=False, unused=self._unused)
        polluted = _polluted_tests(runner, verdicts)
        trust = trust_in_group(runner, group, polluted, config.progress)
        verdicts = [polluted.get(verdict.scenario.name, verdict) for verdict in verdicts]
        return GroupBaseline(group, trust, config.settings), verdicts

    def _assembled(self) -> Baseline:
        parts = self._judged | {
            position: (suite.baseline(), list(suite.verdicts.values()))
            for position, suite in self._partial.items()
        }
        groups = [group for group, _ in parts.values()]
        verdicts = [verdict for _, own in parts.values() for verdict in own]
        return Baseline(groups, verdicts, _refusal(self._config.settings, verdicts, groups))


def _needs_full_baseline(settings: Settings) -> bool:
    """Return True if every test is to run in every world before the first mutant.

    A cluster's workers compare their baselines with this machine's. With no fork, each unit of
    tests would cost a new interpreter.
    """
    was_asked_for = settings.full_baseline or settings.strict or settings.reference
    return was_asked_for or settings.scheduler is not None or settings.isolation != "fork"


def _polluted_tests(runner: Runner, verdicts: Sequence[ReplayVerdict]) -> dict[str, ReplayVerdict]:
    """Return the verdict of each test that fails because of another, by its name."""
    failing = [
        verdict
        for verdict in verdicts
        if any(result["outcome"] == "failed" for result in verdict.scenario.results)
    ]
    examined = with_polluters(runner, failing)
    return {verdict.scenario.name: verdict for verdict in examined if verdict.pollution}


def _refusal(
    settings: Settings, verdicts: Sequence[ReplayVerdict], groups: Sequence[GroupBaseline]
) -> str | None:
    """Return why no mutant can be judged against these runs, or None if they will do."""
    if not verdicts:
        return nothing_to_run([group.scenarios for group in groups])
    for judged in verdicts:
        scenario, verdict = judged.scenario, judged.verdict
        if scenario.group.source.kind != "test" and not isinstance(verdict, Stable | Skipped):
            has_causes = isinstance(verdict, Unstable) and verdict.causes
            causes = f" ({', '.join(getattr(verdict, 'causes', ()))})" if has_causes else ""
            return (
                f"{scenario.name} is {verdict.name}{causes} before any mutant is in place. "
                f"Mend that first: `{explain_command(settings, scenario)}` can help."
            )
    levels = [trust for group in groups for trust in group.trust.values()]
    if not any(trust.judges_mutants for trust in levels):
        return "no test passes reliably before any mutant is in place. Mend the tests first."
    doubted = sum(trust.level not in (None, "trace") for trust in levels)
    doubted += sum(len(group.plain.load_problems) for group in groups)
    if settings.strict and doubted:
        return f"--strict refuses the {doubted} tests or test files that cannot be trusted fully."
    return None
