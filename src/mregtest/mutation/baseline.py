"""What the unmutated code does in each world, and how far each scenario can be trusted."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from mregtest.model.probes import function_probe
from mregtest.model.progress import Progress
from mregtest.model.report import Trust
from mregtest.model.requests import ANYTHING, OUTCOME_ONLY, Step
from mregtest.model.results import StepResult
from mregtest.model.runs import ReplayVerdict, ScenarioGroup, WorldRun
from mregtest.model.settings import Settings
from mregtest.model.source import Source, file_of
from mregtest.model.verdicts import Skipped, Stable
from mregtest.replay.command import nothing_to_run
from mregtest.replay.command_lines import explain_command
from mregtest.replay.entries import with_pollution
from mregtest.replay.polluters import with_polluters
from mregtest.replay.runs import Job, Runner
from mregtest.replay.stability import CUT_SHORT, judge_stability
from mregtest.replay.survey import survey

_STEP_FACTOR = 20
_TIME_FACTOR = 10
_SHAKES = 6
# A test that draws on these may feed the code other values in another world, unseen by its trace.
_INPUT_AXES = frozenset({"entropy", "dir-order"})


@dataclass(frozen=True)
class TrustLevel:
    trust: Trust | None  # None for a test that pytest skips.
    reason: str | None = None


class WorldBaseline:
    """One group's run in one world. A position is an index into its sequence of calls."""

    def __init__(self, suite: "GroupBaseline", run: WorldRun, settings: Settings) -> None:
        self.suite = suite
        self.run = run
        self.world = run.world
        self.results = [it for it in run.sequence if it["outcome"] != "died"]
        self.load_hits = frozenset(run.loaded["hits"] if run.loaded else ())
        self.load_problems = set(run.loaded["problems"] if run.loaded else ())
        self.load_steps = settings.step_limit + _STEP_FACTOR * (run.loaded or {"steps": 0})["steps"]
        self.load_seconds = settings.time_limit + _TIME_FACTOR * max(1.0, run.load_seconds)
        self._settings = settings

    @cached_property
    def steps(self) -> list[Step]:
        # Whichever test comes first pays for the session's fixtures and fills its caches.
        costliest, once = max(it["steps"] for it in self.results), self.suite.one_time_steps
        spare_steps = self._settings.step_limit + (costliest if once is None else once)
        spare_time = self._settings.time_limit + 2 * max(it["seconds"] for it in self.results)
        return [
            Step(
                it["name"],
                self.suite.expectation(it),
                spare_steps + _STEP_FACTOR * it["steps"],
                round(spare_time + _TIME_FACTOR * it["seconds"], 1),
            )
            for it in self.results
        ]

    @cached_property
    def positions_of(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, result in enumerate(self.results):
            positions[result["name"]].append(position)
        return positions

    @cached_property
    def positions_in(self) -> dict[str, list[int]]:
        """By test file."""
        positions = defaultdict(list)
        for position, result in enumerate(self.results):
            positions[file_of(result["name"])].append(position)
        return positions

    def imports(self, shown: str) -> bool:
        probe = function_probe(shown, "")
        return probe in self.load_hits or any(probe in it["hits"] for it in self.results)

    def index(self, probes: set[str]) -> dict[str, list[int]]:
        """The positions that hit each of these probes."""
        positions = defaultdict(list)
        for position, result in enumerate(self.results):
            for probe in probes.intersection(result["hits"]):
                positions[probe].append(position)
        return dict(positions)

    @cached_property
    def novel(self) -> set[str]:
        """Scenarios that may show here what they did in no earlier world."""
        world_baselines = self.suite.world_baselines
        earlier = [it.run.calls for it in world_baselines[: world_baselines.index(self)]]
        return {
            it["name"]
            for it, step in zip(self.results, self.steps, strict=True)
            if step.expected != ANYTHING and (self._draws_input(it) or _is_new(it, earlier))
        }

    @cached_property
    def concurrent(self) -> set[str]:
        results = self.results
        if self.suite.has_lasting_threads:
            return {it["name"] for it in results}
        return {it["name"] for it in results if "schedule" in it["touched"] or it["python"]}

    @cached_property
    def listing(self) -> set[str]:
        return {it["name"] for it in self.results if "dir-order" in it["touched"]}

    def _draws_input(self, result: StepResult) -> bool:
        return any(map(self.world.varies, _INPUT_AXES.intersection(result["touched"])))


def _is_new(result: StepResult, earlier: Sequence[dict[str, list[StepResult]]]) -> bool:
    seen = (it for calls in earlier for it in calls.get(result["name"], ()))
    return not any(it["hash"] == result["hash"] and it["hits"] == result["hits"] for it in seen)


class GroupBaseline:
    def __init__(
        self,
        group: ScenarioGroup,
        reliance: dict[str, TrustLevel],
        settings: Settings,
        *,
        values: bool,
    ) -> None:
        self.group = group
        self.source = group.source
        self.reliance = reliance
        self.is_tests = group.source.kind == "test"
        self._values = values
        self.world_baselines = [WorldBaseline(self, run, settings) for run in group.runs]
        finished = [run.finished for run in group.runs if run.finished]
        scouted = group.runs[0].finished
        self.lingering = (
            {it: set(scouted["lingering"][it]) for it in scouted["lingering"]} if scouted else {}
        )
        self.has_lasting_threads = any(it.get("threads") for it in finished)
        # Its later calls include those of every other world.
        self.most_repeated = max(self.world_baselines, key=lambda it: it.world.calls)
        self.preload = tuple(scouted.get("standard_modules", ()) if scouted else ())
        self.fragile = set(scouted["fragile"] if scouted else ())
        # Without the scout's report, nothing is known about what lingers.
        self.all_lingers = self.is_tests and group.runs[0].interrupted
        is_scouted = self.is_tests and not self.all_lingers
        self.one_time_steps = scouted.get("one_time_steps") if scouted and is_scouted else None
        self.bounds = [it["bounds"] for it in finished]

    def expectation(self, result: StepResult) -> str:
        if not self.is_tests:
            return result["hash"]
        # A test with worlds of its own runs here too, but judges mutants only there.
        trust = self.reliance.get(result["name"], TrustLevel(None)).trust
        if trust in (None, "left-out") or result["outcome"] != "passed":
            return ANYTHING
        return OUTCOME_ONLY if trust == "outcome" or not self._values else result["hash"]


@dataclass(frozen=True)
class Baseline:
    judged: list[ReplayVerdict]
    suites: list[GroupBaseline]
    refusal: str | None  # Why no mutant can be judged against it.

    @cached_property
    def reliance(self) -> dict[str, TrustLevel]:
        return {
            suite.source.full_name(name): reliance
            for suite in self.suites
            for name, reliance in suite.reliance.items()
        }


def run_baseline(
    runner: Runner, sources: Sequence[Source], axes: Sequence[str], progress: Progress
) -> Baseline:
    settings, values = runner.settings, runner.pool.setup.values
    groups = survey(runner, sources, axes, progress, scout=True)
    judged = judge_stability(runner, groups, axes, diagnose_tests=False)
    failing = [
        one for one in judged if any(it["outcome"] == "failed" for it in one.scenario.results)
    ]
    spoiled = {one.scenario.name: one for one in with_polluters(runner, failing) if one.pollution}
    judged = [spoiled.get(one.scenario.name, one) for one in judged]
    suites = []
    for group in groups:
        if group.source.kind == "test":
            reliance = _rely_on_tests(runner, group, progress)
            for name in reliance.keys() & spoiled.keys():
                reason = with_pollution(reliance[name].reason, spoiled[name])
                reliance[name] = replace(reliance[name], reason=reason)
        else:
            reliance = dict.fromkeys(group.scenarios, TrustLevel("trace"))
        suites.append(GroupBaseline(group, reliance, settings, values=values))
    return Baseline(judged, suites, _refusal(settings, judged, suites))


def _refusal(
    settings: Settings, judged: list[ReplayVerdict], suites: list[GroupBaseline]
) -> str | None:
    if not judged:
        return nothing_to_run([suite.group for suite in suites])
    for one in judged:
        declared = one.scenario.group.source.kind != "test"
        if declared and not isinstance(one.verdict, Stable | Skipped):
            causes = ", ".join(getattr(one.verdict, "causes", ()))
            return (
                f"{one.scenario.name} is {one.verdict.name}{f' ({causes})' if causes else ''} "
                "before any mutant is in place. Mend that first: "
                f"`{explain_command(settings, one.scenario)}` can help."
            )
    trusts = [it.trust for suite in suites for it in suite.reliance.values()]
    if all(trust in (None, "left-out") for trust in trusts):
        return "no test passes reliably before any mutant is in place. Mend the tests first."
    doubted = sum(trust not in (None, "trace") for trust in trusts)
    doubted += sum(len(suite.world_baselines[0].load_problems) for suite in suites)
    if settings.strict and doubted:
        return f"--strict refuses the {doubted} tests or test files that cannot be trusted fully."
    return None


def _rely_on_tests(
    runner: Runner, group: ScenarioGroup, progress: Progress
) -> dict[str, TrustLevel]:
    reliance = {name: _first_look(name, group.runs) for name in group.scenarios}
    varying = [name for name, it in reliance.items() if it.trust == "world"]
    for name, outcomes in _wavering(runner, group, varying, progress).items():
        failure = _first_failure(name, group.runs)
        if failure and len(outcomes) > 1:
            reliance[name] = TrustLevel("left-out", f"it fails by chance, as in world {failure}")
        elif failure:
            reliance[name] = TrustLevel("outcome", reliance[name].reason)
        else:
            reliance[name] = TrustLevel("outcome", "its trace differs within one world.")
    return reliance


def _first_failure(name: str, runs: Sequence[WorldRun]) -> str | None:
    """The first world in which the test's first call fails, and how."""
    for run in runs:
        if name in run.calls and run.calls[name][0]["outcome"] not in ("passed", "skipped"):
            return f"{run.world}: {run.calls[name][0]['detail']}"
    return None


def _first_look(name: str, runs: Sequence[WorldRun]) -> TrustLevel:
    calls = [run.calls[name] for run in runs if name in run.calls]
    passes = [results for results in calls if results[0]["outcome"] == "passed"]
    failure = _first_failure(name, runs)
    if not passes:
        return (
            TrustLevel("left-out", f"it fails in world {failure}") if failure else TrustLevel(None)
        )
    if failure:
        return TrustLevel("world", f"it is used only where it passes, and fails in world {failure}")
    if any(result["outcome"] != "passed" for results in passes for result in results):
        return TrustLevel("world", "it fails when run again, so only its first run is used.")
    if len({result["hash"] for results in passes for result in results}) > 1:
        return TrustLevel("world", "its trace depends on the world.")
    return TrustLevel("trace", CUT_SHORT if passes[0][0].get("cut") else None)


def _wavering(
    runner: Runner, group: ScenarioGroup, names: list[str], progress: Progress
) -> dict[str, set[str]]:
    """The tests that differ when only the heap and the schedule do, and their outcomes there."""
    if not names:
        return {}
    worlds = [group.runs[0].world, group.runs[-1].world]
    progress.stage("Repeating tests that vary", len(worlds))
    jobs = [Job(group.source, world, tuple(names), group.request) for world in worlds]
    wavering: dict[str, set[str]] = {}
    for runs in runner.shaken(jobs, _SHAKES, progress.advance):
        for name in names:
            results = [run.calls[name][0] for run in runs if name in run.calls]
            if len({result["hash"] for result in results}) > 1:
                outcomes = {result["outcome"] for result in results}
                wavering[name] = max(wavering.get(name, outcomes), outcomes, key=len)
    return wavering
