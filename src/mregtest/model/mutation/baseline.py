"""The baseline: what the unmutated code does in each world, and so what a mutant is held to."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from mregtest.model.mutation.trust import TrustLevel
from mregtest.model.probes import function_probe
from mregtest.model.requests import ANYTHING, OUTCOME_ONLY, Step
from mregtest.model.results import StepResult
from mregtest.model.runs import ReplayVerdict, ScenarioGroup, WorldRun
from mregtest.model.schedules import FIRST_SCHEDULES
from mregtest.model.settings import Settings
from mregtest.model.source import Source, file_of
from mregtest.model.verdicts import Stable

# A mutant may take this many times the steps and the seconds of the unmutated code.
_STEP_FACTOR = 20
_TIME_FACTOR = 10

# A test that draws on these may feed the code other values in another world, unseen by its trace.
_INPUT_AXES = frozenset({"entropy", "dir-order", "row-order"})


class WorldBaseline:
    """One group's run in one world. A position is an index into `results` and `steps`."""

    def __init__(
        self, group: "GroupBaseline", run: WorldRun, settings: Settings, *, is_assumed: bool = False
    ) -> None:
        """`is_assumed` says that most of the calls were made in the plain world."""
        self.is_assumed = is_assumed
        self.group = group
        self.run = run
        self.world = run.world
        self.results = [result for result in run.sequence if result["outcome"] != "died"]
        self.load_hits = frozenset(run.loaded["hits"] if run.loaded else ())
        self.load_problems = set(run.loaded["problems"] if run.loaded else ())
        steps_to_load = run.loaded["steps"] if run.loaded else 0
        self.load_steps = settings.step_limit + _STEP_FACTOR * steps_to_load
        self.load_seconds = settings.time_limit + _TIME_FACTOR * max(1.0, run.load_seconds)
        self._settings = settings

    @property
    def is_plain(self) -> bool:
        return self is self.group.plain

    @property
    def is_partial(self) -> bool:
        """Whether only some of the suite's tests have run here."""
        return self.group.is_partial and not self.is_plain and not self.is_assumed

    @cached_property
    def steps(self) -> list[Step]:
        """Each call, with what it must give under a mutant and the limits that it has."""
        # Whichever test comes first pays for the session's fixtures and fills its caches.
        every = self.group.plain.results if self.is_partial else self.results
        one_time_steps = self.group.one_time_steps
        if one_time_steps is None:
            one_time_steps = max((result["steps"] for result in every), default=0)
        spare_steps = self._settings.step_limit + one_time_steps
        slowest = max((result["seconds"] for result in every), default=0)
        spare_seconds = self._settings.time_limit + 2 * slowest
        return [
            Step(
                result["name"],
                self.group.expectation(result),
                spare_steps + _STEP_FACTOR * result["steps"],
                round(spare_seconds + _TIME_FACTOR * result["seconds"], 1),
            )
            for result in self.results
        ]

    @cached_property
    def positions_by_name(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, result in enumerate(self.results):
            positions[result["name"]].append(position)
        return positions

    def first_call(self, position: int) -> int:
        """Return the position of the first call of the scenario that is at this position."""
        return self.positions_by_name[self.results[position]["name"]][0]

    @cached_property
    def lowercase_names(self) -> list[str]:
        """The name of each call's test, without its file."""
        return [result["name"].partition("::")[2].lower() for result in self.results]

    @cached_property
    def positions_by_file(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, result in enumerate(self.results):
            positions[file_of(result["name"])].append(position)
        return positions

    def imports(self, path: str) -> bool:
        """Return True if this run imported the file, which is named as reports show it."""
        probe = function_probe(path, "")
        return probe in self.load_hits or any(probe in result["hits"] for result in self.results)

    @cached_property
    def novel_scenarios(self) -> set[str]:
        """The trusted scenarios that have here a trace or a reach that no earlier world had."""
        return self._trusted_scenarios(self._is_new)

    @cached_property
    def scenarios_that_draw_input(self) -> set[str]:
        """The trusted scenarios that may feed the code other values here, unseen by their trace."""
        return self._trusted_scenarios(self._draws_input)

    def _trusted_scenarios(self, holds: Callable[[StepResult], bool]) -> set[str]:
        calls = zip(self.results, self.steps, strict=True)
        return {call["name"] for call, step in calls if step.expected != ANYTHING and holds(call)}

    @cached_property
    def concurrent_scenarios(self) -> set[str]:
        """The scenarios that ran beside another thread or process."""
        return {
            result["name"]
            for result in self.results
            if self.group.has_lasting_threads or "schedule" in result["touched"] or result["python"]
        }

    @cached_property
    def scenarios_that_list_folders(self) -> set[str]:
        return {result["name"] for result in self.results if "dir-order" in result["touched"]}

    def _draws_input(self, result: StepResult) -> bool:
        return any(map(self.world.varies, _INPUT_AXES.intersection(result["touched"])))

    def _is_new(self, result: StepResult) -> bool:
        """Return True if no earlier world had a call with this trace and this reach."""
        earlier_worlds = self.group.worlds[: self.group.worlds.index(self)]
        return not any(
            earlier["hash"] == result["hash"] and earlier["hits"] == result["hits"]
            for world in earlier_worlds
            for earlier in world.run.calls.get(result["name"], ())
        )


class GroupBaseline:
    """One group of scenarios in all its worlds, with how far each scenario is trusted."""

    def __init__(
        self,
        scenarios: ScenarioGroup,
        trust: dict[str, TrustLevel],
        settings: Settings,
        partial_source: Source | None = None,
    ) -> None:
        """`partial_source` is given if the other worlds ran only some tests, and collects those.

        A test that has run in the plain world alone is trusted until the others say otherwise.
        """
        self.scenarios = scenarios
        self.partial_source = partial_source
        self.is_partial = partial_source is not None
        # Whether each test whose trace moves with the heap has been found, and is trusted less.
        self.is_screened = not self.is_partial
        self.source = scenarios.source
        self.trust = trust
        self.is_tests = scenarios.source.kind == "test"
        self.compares_values = settings.oracle == "trace"
        self.worlds = [WorldBaseline(self, run, settings) for run in scenarios.runs]
        self.plain = self.worlds[0]
        # Its later calls include those of every other world.
        self.most_repeated = max(self.worlds, key=lambda baseline: baseline.world.calls)

        finished = [run.finished for run in scenarios.runs if run.finished]
        self.has_lasting_threads = any(summary.get("threads") for summary in finished)
        self.bounds = [summary["bounds"] for summary in finished]

        # The plain world's run also looked for dependencies between tests. If a test ended that
        # process, nothing is known of them, and any test may depend on any other.
        self.may_all_depend_on_each_other = self.is_tests and self.plain.run.interrupted
        self.lingering: dict[str, set[str]] = {}
        self.changed_globals: tuple[tuple[str, str], ...] = ()
        self.fragile_tests: set[str] = set()
        self.standard_modules: tuple[str, ...] = ()
        self.one_time_steps: int | None = None
        if summary := self.plain.run.finished:
            self.lingering = {scope: set(hits) for scope, hits in summary["lingering"].items()}
            changed = summary.get("changed_globals", ())
            self.changed_globals = tuple((module, name) for module, name in changed)
            self.fragile_tests = set(summary["fragile"])
            self.standard_modules = tuple(summary.get("standard_modules", ()))
            if self.is_tests and not self.may_all_depend_on_each_other:
                self.one_time_steps = summary.get("one_time_steps")

    def lingering_scopes(self, probes: Collection[str]) -> set[str]:
        """Return the scopes in which what one of the probes marks may outlast its test."""
        return {scope for scope, hits in self.lingering.items() if not hits.isdisjoint(probes)}

    def as_in_plain_world(self, partial: WorldBaseline, settings: Settings) -> WorldBaseline:
        """Return what the whole suite would do in a world, if only its replayed tests vary."""
        replayed = partial.run.calls
        calls = [replayed.get(result["name"], [result])[0] for result in self.plain.results]
        run = replace(self.plain.run, world=partial.world, sequence=calls)
        return WorldBaseline(self, run, settings, is_assumed=True)

    def expectation(self, result: StepResult) -> str:
        """Return what this call must give under a mutant: a hash, `OUTCOME_ONLY` or `ANYTHING`."""
        if not self.is_tests:
            return result["hash"]
        # A test with worlds of its own runs here too, but judges mutants only in its own group.
        trust = self.trust.get(result["name"], TrustLevel(None))
        if not trust.judges_mutants or result["outcome"] != "passed":
            return ANYTHING
        if trust.level == "outcome" or not self.compares_values:
            return OUTCOME_ONLY
        return result["hash"]


@dataclass(frozen=True)
class Baseline:
    """All the groups, with the stability verdict of each scenario."""

    groups: list[GroupBaseline]
    verdicts: list[ReplayVerdict]
    refusal: str | None = None  # Why no mutant can be judged against it.

    @cached_property
    def trust(self) -> dict[str, TrustLevel]:
        """The trust in each scenario, by its full name."""
        return {
            group.source.full_name(name): trust
            for group in self.groups
            for name, trust in group.trust.items()
        }

    @cached_property
    def schedules(self) -> dict[str, int]:
        """How many further schedules each scenario with shared data has passed, by its name."""
        return {
            judged.scenario.name: judged.schedules
            for judged in self.verdicts
            if isinstance(judged.verdict, Stable) and judged.schedules > FIRST_SCHEDULES
        }

    @property
    def scenario_groups(self) -> list[ScenarioGroup]:
        return [group.scenarios for group in self.groups]

    @cached_property
    def worlds(self) -> list[WorldBaseline]:
        """Each group in each of its worlds."""
        return [world for group in self.groups for world in group.worlds]

    def rounds(self) -> Iterator[list[WorldBaseline]]:
        """Yield the worlds in the order in which they are tried. Those of a round run together.

        Most mutants are caught in the plain world, so each group has a round of its own there.
        """
        yield from ([world] for world in self.worlds if world.is_plain)
        others = [world for world in self.worlds if not world.is_plain]
        yield sorted(others, key=lambda world: world.group.worlds.index(world))
