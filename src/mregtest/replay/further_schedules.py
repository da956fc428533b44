"""Tries further schedules on the stable scenarios whose threads touch the same data."""

from collections.abc import Sequence
from dataclasses import replace

from mregtest.engine.workspace import Workspace
from mregtest.replay.groups import ReplayVerdict, ScenarioGroup, WorldRun
from mregtest.replay.runs import Job, Runner
from mregtest.replay.schedule_counts import FIRST_SCHEDULES, MOST_SCHEDULES, schedules_for
from mregtest.replay.verdicts import Stable, Unstable
from mregtest.trace.comparison.divergence import first_divergence
from mregtest.trace.lines import group_of
from mregtest.worker.protocol.results import CallResult

_BATCH = 12  # After each batch, a scenario that differed gets no more.


def with_further_schedules(
    runner: Runner, group: ScenarioGroup, verdicts: Sequence[ReplayVerdict]
) -> list[ReplayVerdict]:
    """Return the verdicts with the number of schedules tried, and unstable where one differed."""
    settings, plain = runner.settings, group.runs[0].world
    threaded = {
        judged.scenario.description["name"]: judged
        for judged in verdicts
        if isinstance(judged.verdict, Stable) and "thread_use" in judged.scenario.results[0]
    }
    is_wanted = settings.world is None and len(group.runs) > 1 and plain.varies("schedule")
    if not threaded or not is_wanted:
        return list(verdicts)
    search = _RaceSearch(runner, group, list(threaded))
    search.run()
    for name, judged in threaded.items():
        judged = replace(judged, schedules=search.tried.get(name, 0))
        threaded[name] = search.as_unstable(judged) if name in search.races else judged
    return [threaded.get(judged.scenario.description["name"], judged) for judged in verdicts]


def ordered_hash(workspace: Workspace, result: CallResult) -> str:
    """Return the hash of a call's trace without the events of its other threads.

    What a thread's calls return depends on the schedule even in correct code, so the further
    schedules leave those events out.
    """
    if not result.get("threads"):
        return result["hash"]
    lines = workspace.trace_lines(result["hash"])
    return workspace.store_trace(b"".join(line for line in lines if not group_of(line)))


class _RaceSearch:
    """Runs some scenarios of a group under one schedule after another."""

    def __init__(self, runner: Runner, group: ScenarioGroup, names: list[str]) -> None:
        self.tried: dict[str, int] = {}
        self.races: dict[str, tuple[WorldRun, WorldRun]] = {}  # The plain run, and the other.
        self._runner = runner
        self._group = group
        self._plain = group.runs[0].world
        self._budgets = dict.fromkeys(names, FIRST_SCHEDULES)

    def run(self) -> None:
        first = self._try(range(FIRST_SCHEDULES))
        for name in self._budgets:
            self._budgets[name] = schedules_for(
                [self._runner.last_call(run, name) for run in first]
            )
        for start in range(FIRST_SCHEDULES, MOST_SCHEDULES, _BATCH):
            self._try(range(start, start + _BATCH))

    def _try(self, numbers: range) -> list[WorldRun]:
        """Run each scenario under those of these schedules that its budget allows."""
        runner, jobs = self._runner, []
        for number in numbers:
            names = [name for name, most in self._budgets.items() if number < most]
            if names := [name for name in names if name not in self.races]:
                jobs.append(self._job(number, names))
        # A trace may depend on the tests before it, so each selection has its own plain run.
        selections = list(dict.fromkeys(job.names for job in jobs))
        plain_jobs = [self._job(None, names or ()) for names in selections]
        runs = runner.run([*plain_jobs, *jobs], forked=True)
        plain_runs = dict(zip(selections, runs, strict=False))
        for number, job, run in zip(numbers, jobs, runs[len(selections) :], strict=False):
            for name in (name for name in job.names or () if name not in self.races):
                self.tried[name] = number + 1
                if self._differ(name, plain_runs[job.names], run):
                    self._confirm(name, number)
        return runs[len(selections) :]

    def _job(self, number: int | None, names: Sequence[str]) -> Job:
        world = self._plain if number is None else self._plain.with_schedule(number)
        return Job(self._group.source, world, tuple(names), self._group.request)

    def _hash(self, name: str, run: WorldRun) -> str:
        return ordered_hash(self._runner.pool.workspace, self._runner.last_call(run, name))

    def _differ(self, name: str, one: WorldRun, other: WorldRun) -> bool:
        return self._hash(name, one) != self._hash(name, other)

    def _confirm(self, name: str, number: int) -> None:
        """Run the scenario alone and in fresh processes, as the printed command will."""
        plain, other = self._runner.run([self._job(None, [name]), self._job(number, [name])])
        if self._differ(name, plain, other):
            self.races[name] = plain, other

    def as_unstable(self, judged: ReplayVerdict) -> ReplayVerdict:
        scenario, workspace = judged.scenario, self._runner.pool.workspace
        name = scenario.description["name"]
        plain, other = self.races[name]
        result = self._runner.last_call(other, name)
        traces = (workspace.trace_lines(self._hash(name, run)) for run in (plain, other))
        divergence = first_divergence(next(traces), next(traces), run=other.world.index)
        reason = f"Its threads race: schedule {judged.schedules} differs."
        if result["outcome"] != "passed":
            reason += f" There it fails: {result['detail'].removesuffix('.')}."
        group = replace(self._group, runs=[*self._group.runs, other])
        return replace(
            judged,
            scenario=replace(scenario, group=group, results=[*scenario.results, result]),
            verdict=Unstable(("schedule",), other.world, divergence, reason),
        )
