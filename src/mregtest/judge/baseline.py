"""Runs the unmutated code, to learn what it does and how far each test can be trusted.

Declared scenarios run in every world at once. Tests run in the plain world, and are replayed in
the others as they are needed.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from mregtest.judge.observer import ALL_TESTS, Observer
from mregtest.judge.suite import Suite
from mregtest.replay.command_lines import explain_command
from mregtest.replay.further_schedules import ordered_hash, with_further_schedules
from mregtest.replay.groups import ReplayVerdict, ScenarioGroup, WorldRun
from mregtest.replay.loading import nothing_to_run
from mregtest.replay.open_order_search import without_events, without_open_orders
from mregtest.replay.polluters import with_polluters
from mregtest.replay.runs import Job, Order, Runner
from mregtest.replay.schedule_counts import FIRST_SCHEDULES
from mregtest.replay.stability import judge_stability
from mregtest.replay.stability_rules import unused_patterns
from mregtest.replay.survey import all_worlds, by_live_axes, observed, only, with_runs
from mregtest.replay.trust import trust_in_group
from mregtest.replay.trust_rules import TrustLevel
from mregtest.replay.verdicts import Skipped, Stable
from mregtest.reports.progress import Progress
from mregtest.worker.protocol.source import file_of

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Baseline:
    """The runs of the unmutated code so far. It is also what the rules run their trials through."""

    def __init__(
        self, runner: Runner, groups: list[ScenarioGroup], axes: Sequence[str], progress: Progress
    ) -> None:
        """`groups` are those of the first pass."""
        self.runner = runner
        self.observer = Observer(runner)
        self.observe = self.observer.observe
        self.has_forks = runner.settings.isolation == "fork"
        self._axes = axes
        self._progress = progress
        self._with_schedules: set[tuple[Suite, str]] = set()
        scenarios = [scenario for group in groups for scenario in observed(runner, group)]
        self._unused = unused_patterns(runner.settings.ignore, scenarios)
        self.suites = []
        for group in groups:
            worlds, lines = all_worlds(runner.settings, group), runner.pool.workspace.trace_lines
            suite = Suite(group, worlds, lines, has_values=runner.pool.config.values)
            self.suites.append(suite)
            self._judge(suite, group, runner)
        if not any(trust.judges_mutants for trust in self.trust.values()):
            self.complete()  # A test that fails in the plain world may pass in the others.

    @property
    def groups(self) -> list[ScenarioGroup]:
        return [suite.group for suite in self.suites]

    @property
    def verdicts(self) -> list[ReplayVerdict]:
        return [verdict for suite in self.suites for verdict in suite.verdicts.values()]

    @property
    def trust(self) -> dict[str, TrustLevel]:
        """The trust in each scenario, by its full name."""
        return {
            suite.source.full_name(name): suite.trust_in(name)
            for suite in self.suites
            for name in suite.trust
        }

    def agreeing_tests(self) -> set[str]:
        """Return the tests that pass with one trace in every world of their whole suite."""
        return {
            test
            for suite in self.suites
            if suite.group.whole and len(suite.group.runs) == len(suite.worlds)
            for test, call in suite.results.items()
            if call["outcome"] == "passed" and _agree(test, suite.group.runs)
        }

    def map(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        return self.runner.map(work, items)

    def complete(self) -> None:
        """Run the whole of each suite in every world."""
        for suite in self.suites:
            if len(suite.group.runs) < len(suite.worlds):
                jobs = [Job(suite.source, one, None, suite.group.request) for one in suite.worlds]
                self._progress.stage("Replaying", len(jobs) - 1)
                runs = self.runner.run(jobs[1:], self._progress.advance)
                group = without_open_orders(
                    self.runner, with_runs(suite.group, [suite.plain, *runs])
                )
                suite.take_group(group)
                suite.verdicts = {}
                self.observer.collected.pop(suite, None)
                self._judge_replayed(suite, group, self.runner)

    def collect(self, suite: Suite, tests: Collection[str], *, imports: bool = False) -> None:
        """Have the other worlds collect these tests too. With `imports`, they fork before that.

        A test that they have not collected yet costs a new worker in each.
        """
        known, _, point = self.observer.collected.get(suite, ALL_TESTS)
        if len(suite.group.runs) < len(suite.worlds) and not known.issuperset(tests):
            point = "cold" if imports and not suite.costly_fixtures else point
            every = known.union(tests)
            self.observer.collected[suite] = every, suite.in_order(every), point

    def replay(self, suite: Suite, needed: Collection[str], wanted: Collection[str]) -> None:
        """Replay tests apart from their suite. If a `needed` one fails so, more tests join it."""
        waiting = {name for name, verdict in suite.verdicts.items() if not verdict.is_replayed}
        needed = waiting.intersection(needed)
        tests = suite.in_order(waiting.intersection([*needed, *wanted]))
        if not tests:
            return
        if files := set(map(file_of, needed & self._replay_apart(suite, tests))):
            more = [test for test in suite.tests if file_of(test) in files]
            if needed & self._replay_apart(suite, suite.in_order([*tests, *more])):
                self.complete()

    def _replay_apart(self, suite: Suite, tests: tuple[str, ...]) -> set[str]:
        """Replay these tests, and return those that have another outcome without the rest."""
        self.collect(suite, tests)
        source, runner = replace(suite.source, only_tests=tests), self._forking(suite)
        jobs = [Job(source, world, tests, suite.group.request) for world in suite.worlds]
        self._progress.stage("Replaying the tests that verdicts rest on", len(jobs) - 1)
        runs = runner.run(jobs[1:], self._progress.advance)
        plain = replace(suite.plain, sequence=[suite.results[test] for test in tests])
        if not all(_agree(test, [plain, *runs]) for test in tests):
            # The difference may come from the missing tests, and not from the world.
            spec = self.observer.spec(suite, suite.worlds[1], tests)
            plain = runner.run_on(Order(replace(spec, world=plain.world), jobs[0]))
        outcomes = {test: runner.last_call(plain, test)["outcome"] for test in tests}
        failing = {test for test in tests if outcomes[test] != suite.results[test]["outcome"]}
        group = replace(suite.group, source=source, runs=[plain, *runs], whole=False)
        group = without_open_orders(runner, only(group, set(tests) - failing))
        orders = {**suite.group.inputs.open_orders, **group.inputs.open_orders}
        if found := group.inputs.open_orders:
            runs = [without_events(runner.pool.workspace, run, found) for run in suite.group.runs]
            inputs = replace(suite.group.inputs, open_orders=orders)
            suite.take_group(replace(suite.group, runs=runs, inputs=inputs))
        self._judge_replayed(suite, group, runner)
        return failing

    def _judge_replayed(self, suite: Suite, group: ScenarioGroup, runner: Runner) -> None:
        """Judge a group by its runs in all worlds. A test that needs a live clock gets one."""
        self._judge(suite, group, runner)
        for part in by_live_axes(self.runner, group, self._progress, for_mutation=True):
            if part.source.live != group.source.live:
                self._judge(suite, part, self.runner)

    def _forking(self, suite: Suite) -> Runner:
        return self.runner.forking(
            lambda job: self.observer.spec(suite, job.world, job.names or ())
        )

    def _judge(self, suite: Suite, group: ScenarioGroup, runner: Runner) -> None:
        """Work out the verdict on each scenario of the group, and how far it can be trusted."""
        is_replayed = len(group.runs) == len(suite.worlds)
        is_whole = group is suite.group
        verdicts = judge_stability(
            runner,
            [group],
            self._axes,
            diagnose_tests=False,
            further_schedules=is_whole,
            unused=self._unused,
        )
        failing = [
            verdict
            for verdict in (verdicts if is_whole and is_replayed else ())
            if any(result["outcome"] == "failed" for result in verdict.scenario.results)
        ]
        polluted = {
            one.scenario.name: one for one in with_polluters(runner, failing) if one.pollution
        }
        suite.trust |= trust_in_group(runner, group, polluted, self._progress)
        suite.add_runs(group.runs[1:])
        for verdict in verdicts:
            name, first = verdict.scenario.description["name"], verdict.scenario.results[0]
            verdict = polluted.get(verdict.scenario.name, verdict)
            is_apart = not is_whole and first["hash"] != suite.results[name]["hash"]
            suite.verdicts[name] = replace(verdict, is_replayed=is_replayed, is_apart=is_apart)
            if is_whole and is_replayed:
                self._with_schedules.add((suite, name))

    def schedules(self, suite: Suite, tests: Collection[str]) -> dict[str, int]:
        """Return how many further schedules each of these tests passes, if it shares data."""
        threaded = [
            one for one in tests if one in suite.verdicts and "thread_use" in suite.results[one]
        ]
        self.replay(suite, (), threaded)
        new: dict[int, list[ReplayVerdict]] = {}
        for test in suite.in_order(threaded):
            verdict = suite.verdicts[test]
            if verdict.is_replayed and (suite, test) not in self._with_schedules:
                self._with_schedules.add((suite, test))
                new.setdefault(id(verdict.scenario.group), []).append(verdict)
        for own in new.values():
            for verdict in with_further_schedules(self._forking(suite), own[0].scenario.group, own):
                suite.verdicts[verdict.scenario.description["name"]] = verdict
        stable = (test for test in threaded if isinstance(suite.verdicts[test].verdict, Stable))
        passed = {test: suite.verdicts[test].schedules for test in stable}
        passed = {test: count for test, count in passed.items() if count > FIRST_SCHEDULES}
        calls = [suite.results[test].copy() for test in passed]
        for call in calls:
            call["hash"] = ordered_hash(self.runner.pool.workspace, call)
        worlds = map(suite.plain.world.with_schedule, range(max(passed.values(), default=0)))
        suite.runs |= {world: replace(suite.plain, world=world, sequence=calls) for world in worlds}
        return passed

    def refusal(self) -> str | None:
        """Return why no mutant can be judged against these runs, or None if they will do."""
        settings, levels = self.runner.settings, self.trust.values()
        if not self.verdicts:
            return nothing_to_run(self.groups)
        for judged in self.verdicts:
            scenario, verdict = judged.scenario, judged.verdict
            if scenario.group.source.kind != "test" and not isinstance(verdict, Stable | Skipped):
                causes = ", ".join(getattr(verdict, "causes", ()))
                return (
                    f"{scenario.name} is {verdict.name}{causes and f' ({causes})'} before any "
                    f"mutant is in place. Mend that first: `{explain_command(settings, scenario)}` "
                    "can help."
                )
        if not any(trust.judges_mutants for trust in levels):
            return "no test passes reliably before any mutant is in place. Mend the tests first."
        doubted = sum(trust.level not in (None, "trace") for trust in levels)
        doubted += sum(len(one.plain.loaded["problems"]) for one in self.suites if one.plain.loaded)
        if settings.strict and doubted:
            return (
                f"--strict refuses the {doubted} tests or test files that cannot be trusted fully."
            )
        return None


def _agree(test: str, runs: Sequence[WorldRun]) -> bool:
    hashes = {call["hash"] for run in runs for call in run.calls.get(test, ())}
    return len(hashes) == 1 and all(test in run.calls for run in runs)
