"""`mutate --search`: looks for a seed or an input with which a scenario would flag a miss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from mregtest.engine.pool import WorkerPool
from mregtest.model.errors import UsageError
from mregtest.model.examples import Example
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.baseline import Baseline, GroupBaseline, WorldBaseline
from mregtest.model.mutation.decision import Decisions, decide
from mregtest.model.mutation.planning import LocatedMutant, locate, plan_trials
from mregtest.model.progress import Silent
from mregtest.model.requests import Change, ForkPoint, TrialRequest
from mregtest.model.results import StepResult
from mregtest.model.verdicts import Flagged, Inert, Survived, TimedOut, Unreached
from mregtest.model.world import World
from mregtest.mutation.baseline import baseline_runner
from mregtest.mutation.changes import ChangeCompiler
from mregtest.mutation.config import MutationConfig
from mregtest.mutation.fingerprints import digest
from mregtest.mutation.trials import run_trials
from mregtest.replay.examples import ExampleRunner, distinct, key_of

_INPUTS = 200
_SEEDS = 100
_TRIES_WITHOUT_FORK = 20  # Each then costs a whole interpreter.
_FINDS_TO_CONFIRM = 3


@dataclass(frozen=True)
class _Remark:
    """What the search in one scenario has to say about one miss."""

    text: str
    found: bool = False


def search_misses(
    pool: WorkerPool,
    config: MutationConfig,
    baseline: Baseline,
    mutants: Sequence[Mutant],
    decisions: Decisions,
) -> None:
    """If `--search` was given, add what it finds to the reason of each miss. It stays a miss."""
    if not config.settings.search:
        return
    misses = {
        mutant: verdict
        for mutant in mutants
        if isinstance(verdict := decisions.verdicts.get(mutant.id), Survived | Inert | Unreached)
    }
    remarks: dict[Mutant, list[_Remark]] = {mutant: [] for mutant in misses}
    groups = [group for group in baseline.groups if _is_searchable(group, config)]
    if misses and not groups:
        config.progress.note(
            "--search needs a declared scenario that takes a Run, and there is none."
        )
    for group in groups:
        pending = [mutant for mutant in misses if not any(said.found for said in remarks[mutant])]
        if not pending:
            break
        (name,) = group.scenarios.scenarios
        config.progress.stage(f"Searching {group.source.full_name(name)}", len(pending))
        with ExampleRunner(baseline_runner(pool), group.scenarios, name) as examples:
            search = _ScenarioSearch(pool, config, group, examples)
            for mutant in pending:
                remarks[mutant].append(search.remark_on(mutant))
                config.progress.advance()
    for mutant, verdict in misses.items():
        shown = [remark for remark in remarks[mutant] if remark.found] or remarks[mutant]
        reason = "\n".join([verdict.reason, *(remark.text for remark in shown)])
        decisions.verdicts[mutant.id] = replace(verdict, reason=reason)


def _is_searchable(group: GroupBaseline, config: MutationConfig) -> bool:
    """Return True for a function that takes a `Run`, if its input or its seed is free to vary."""
    if group.source.kind != "function":
        return False
    (description,) = group.scenarios.scenarios.values()
    return not description.get("bare") and (description["inputs"] or config.settings.seed is None)


class _ScenarioSearch:
    """The search in one scenario. What its unmutated code does is shared by all mutants."""

    def __init__(
        self, pool: WorkerPool, config: MutationConfig, group: GroupBaseline, runner: ExampleRunner
    ) -> None:
        self._pool = pool
        self._config = replace(config, cache=None, progress=Silent(), keeps_traces=False)
        self._group = group
        self._runner = runner
        self._compiler = ChangeCompiler(config.audited)
        (self._description,) = group.scenarios.scenarios.values()
        self._name = group.source.full_name(self._description["name"])
        self._varies_seed = config.settings.seed is None
        self._drawn: list[Example] = []
        self._unmutated: dict[tuple[World, object], StepResult] = {}
        self._baselines: dict[object, Baseline | None] = {}

    def remark_on(self, mutant: Mutant) -> _Remark:
        try:
            self._drawn = self._drawn or self._draw()
        except UsageError as error:
            return _Remark(f"--search could not draw for {self._name}: {error}")
        examples, unstable = distinct(self._drawn), None
        located = locate(mutant, self._config.code.source_map(mutant.path))
        for example in islice(self._candidates(located, examples), _FINDS_TO_CONFIRM):
            baseline = self._baseline_with(example)
            if baseline is None:
                unstable = unstable or example
            elif self._is_caught(mutant, baseline):
                return _Remark(self._advice(example), found=True)
        if unstable:
            return _Remark(
                f"--search cannot use {self._name} with {_phrase(unstable)}: "
                "it is not stable there even without the mutant."
            )
        drawn = "inputs" if self._description["inputs"] else "seeds"
        return _Remark(f"--search found nothing among {len(examples)} {drawn} of {self._name}.")

    def _draw(self) -> list[Example]:
        if self._description["inputs"]:
            return self._runner.draw(_INPUTS, seeds=self._varies_seed)
        return [{"seed": seed} for seed in range(_SEEDS)]

    def _candidates(self, located: LocatedMutant, examples: list[Example]) -> Iterator[Example]:
        """Yield the examples with which the mutant seems to differ, each after its shrunk form."""
        # The second world varies every axis, and calls the scenario twice.
        worlds = self._group.worlds[: 1 if located.mutant.axes == () else 2]
        if not self._runner.forks:  # One process then runs them all, which is far cheaper.
            for world in worlds:
                self._unmutated_results(world.world, examples)

        def is_promising(example: Example) -> bool:
            return self._is_promising(located, example, worlds)

        def differs(example: Example) -> bool:
            return is_promising(example) and any(
                self._differs(located, example, world) for world in worlds
            )

        tries = _INPUTS if self._runner.forks else _TRIES_WITHOUT_FORK
        for example in filter(differs, islice(filter(is_promising, examples), tries)):
            if "value" in example:
                position, seeds = self._drawn.index(example), self._varies_seed
                smallest = self._runner.shrink(self._drawn, position, differs, _INPUTS, seeds=seeds)
                if smallest != example:
                    yield smallest
            yield example

    def _unmutated_results(self, world: World, examples: Sequence[Example]) -> list[StepResult]:
        new = [example for example in examples if (world, key_of(example)) not in self._unmutated]
        results = self._runner.results(world, new, "statements")
        for example, result in zip(new, results, strict=True):
            self._unmutated[world, key_of(example)] = result
        return [self._unmutated[world, key_of(example)] for example in examples]

    def _is_promising(
        self, located: LocatedMutant, example: Example, worlds: list[WorldBaseline]
    ) -> bool:
        """Return True if the unmutated code is stable, and gets to where the mutant matters."""
        results = [self._unmutated_results(world.world, [example])[0] for world in worlds]
        if not _pass_alike(results):
            return False
        hits = worlds[0].load_hits.union(*(result["hits"] for result in results))
        site = located.infection_site
        if site and site.droppable and site.seen in hits:
            return not hits.isdisjoint(site.doubts)
        return located.location.probe in hits

    def _differs(self, located: LocatedMutant, example: Example, baseline: WorldBaseline) -> bool:
        """Return True if one run of the mutant differs. It is not confirmed by a control."""
        world, settings = baseline.world, self._config.settings
        (expected,) = self._unmutated_results(world, [example])
        unmutated = replace(baseline.run, sequence=[expected] * world.calls)
        steps = tuple(WorldBaseline(self._group, unmutated, settings).steps)
        for fork_point, change in self._ways_to_load(located, baseline):
            request = TrialRequest(
                inputs=replace(self._runner.inputs, examples=(example,)),
                steps=steps,
                change=change,
                memory_limit=settings.memory_limit,
                load_steps=baseline.load_steps,
            )
            run = self._runner.run(
                world, request, "functions", point=fork_point, load_seconds=baseline.load_seconds
            )
            if not run.unswappable:
                break
        return [result["hash"] for result in run.results] != [expected["hash"]] * world.calls

    def _ways_to_load(
        self, located: LocatedMutant, baseline: WorldBaseline
    ) -> Iterator[tuple[ForkPoint, Change]]:
        """Yield the ways to load the mutant, the cheapest first."""
        can_swap = self._runner.forks and located.location.probe not in baseline.load_hits
        if can_swap and (change := self._compiler.for_swap(located, traces_calls=False)):
            yield "warm", change
        yield "cold" if self._runner.forks else "never", self._compiler.for_import(located.mutant)

    def _baseline_with(self, example: Example) -> Baseline | None:
        """Return the baseline that `mutate` would have with this example, if it would have one."""
        key = key_of(example)
        if key not in self._baselines:
            worlds = [baseline.world for baseline in self._group.worlds]
            inputs = replace(self._runner.inputs, examples=(example,))
            scenarios = self._runner.replay_with(inputs, worlds)
            self._baselines[key] = None
            if _pass_alike([result for run in scenarios.runs for result in run.sequence]):
                group = GroupBaseline(scenarios, self._group.trust, self._config.settings)
                self._baselines[key] = Baseline([group], [])
        return self._baselines[key]

    def _is_caught(self, mutant: Mutant, baseline: Baseline) -> bool:
        config, exhaustive = self._config, self._config.settings.reference
        plans = plan_trials([mutant], baseline, config.code.source_map, exhaustive=exhaustive)
        decisions = decide(plans, run_trials(self._pool, config, baseline, plans))
        return isinstance(decisions.verdicts[mutant.id], Flagged | TimedOut)

    def _advice(self, example: Example) -> str:
        """Return a scenario, to be pasted, that runs this one with the example."""
        description, name = self._description, self._description["name"]
        options = [f"seed={example.get('seed', self._group.plain.results[0]['seed'])}"]
        imports = ["import mregtest"]
        if "value" in example:
            options.append(f"inputs=st.just({example['shown']})")
            imports.append("from hypothesis import strategies as st")
        kept = {key: dict(description)[key] for key in ("ignore", "pin", "watch", "cassette")}
        options += [f"{key}={value!r}" for key, value in kept.items() if value]
        return "\n".join(
            [
                f"--search: {_phrase(example)} flags it. Add this to {self._group.source.label}:",
                "",
                *imports,
                "",
                f"@mregtest.scenario({', '.join(options)})",
                f"def {name.replace('.', '_')}_{digest(options)[:6]}(run):",
                f"    return {name}(run)",
            ]
        )


def _pass_alike(results: Sequence[StepResult]) -> bool:
    first = results[0]["hash"]
    return all(result["outcome"] == "passed" and result["hash"] == first for result in results)


def _phrase(example: Example) -> str:
    parts = []
    if "shown" in example:
        parts.append(f"the input {example['shown']}")
    if "seed" in example:
        parts.append(f"seed {example['seed']}")
    return " and ".join(parts)
