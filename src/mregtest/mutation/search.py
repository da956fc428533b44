"""`mutate --search`: looks for a seed or an input with which a scenario would flag a miss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from mregtest.model.errors import UsageError
from mregtest.model.examples import Example
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.planning import LocatedMutant, locate
from mregtest.model.progress import Silent
from mregtest.model.requests import Change, ForkPoint, Step, TrialRequest
from mregtest.model.results import StepResult
from mregtest.model.verdicts import Flagged, Inert, Survived, TimedOut, Unreached
from mregtest.model.world import World
from mregtest.mutation.baseline import Baseline, GroupBaseline, WorldBaseline
from mregtest.mutation.campaign import Campaign
from mregtest.mutation.fingerprints import digest
from mregtest.mutation.judging import Judge, Judgement
from mregtest.mutation.trial import Court
from mregtest.replay.examples import ExampleRunner, key_of

_INPUTS = 200
_SEEDS = 100
# Without forks, each try of a mutant costs an interpreter.
_TRIES = {True: _INPUTS, False: 20}
_FINDS_TO_CONFIRM = 3

_Missed = Survived | Inert | Unreached


@dataclass(frozen=True)
class _Remark:
    text: str
    found: bool = False


def search(stages: Campaign, mutants: Sequence[Mutant], judgement: Judgement) -> None:
    """Each miss stays a miss, and its reason comes to say what was found."""
    verdicts, progress = judgement.verdicts, stages.config.progress
    missed = {it.id: was for it in mutants if isinstance(was := verdicts.get(it.id), _Missed)}
    source_map = stages.config.code.source_map
    subjects = [locate(it, source_map(it.path)) for it in mutants if it.id in missed]
    remarks: dict[str, list[_Remark]] = {key: [] for key in missed}
    suites = [it for it in stages.baseline.suites if _is_searchable(stages, it)]
    if missed and not suites:
        progress.note("--search needs a declared scenario that takes a Run, and there is none.")
    for suite in suites:
        pending = [it for it in subjects if not any(r.found for r in remarks[it.mutant.id])]
        if not pending:
            break
        (name,) = suite.group.scenarios
        progress.stage(f"Searching {suite.source.full_name(name)}", len(pending))
        with ExampleRunner(stages.runner, suite.group, name) as table:
            hunt = _Hunt(stages, suite, table)
            for subject in pending:
                remarks[subject.mutant.id].append(hunt.remark(subject))
                progress.advance()
    for key, verdict in missed.items():
        said = [it for it in remarks[key] if it.found] or remarks[key]
        verdicts[key] = replace(
            verdict, reason="\n".join([verdict.reason, *(r.text for r in said)])
        )


def _is_searchable(stages: Campaign, suite: GroupBaseline) -> bool:
    if suite.source.kind != "function":
        return False
    (description,) = suite.group.scenarios.values()
    return not description.get("bare") and (description["inputs"] or stages.settings.seed is None)


class _Hunt:
    """The search in one scenario. What its unmutated code does is shared by all mutants."""

    def __init__(self, stages: Campaign, suite: GroupBaseline, table: ExampleRunner) -> None:
        self._stages = stages
        self._suite = suite
        self._table = table
        self._court = Court(stages.runner.pool, keep_traces=False)
        (self._description,) = suite.group.scenarios.values()
        self._name = suite.source.full_name(self._description["name"])
        self._seeds = stages.settings.seed is None  # `--seed` holds it still.
        self._unmutated: dict[tuple[World, object], StepResult] = {}
        self._judges: dict[object, Judge | None] = {}

    @cached_property
    def _drawn(self) -> list[Example]:
        if self._description["inputs"]:
            return self._table.draw(_INPUTS, seeds=self._seeds)
        return [{"seed": seed} for seed in range(_SEEDS)]

    def remark(self, subject: LocatedMutant) -> _Remark:
        try:
            examples = list({key_of(example): example for example in self._drawn}.values())
        except UsageError as error:
            return _Remark(f"--search could not draw for {self._name}: {error}")
        doubted = None
        for attempt, example in enumerate(self._finds(subject, examples), 1):
            judge = self._judge_with(example)
            verdict = judge and judge.judge([subject]).verdicts[subject.mutant.id]
            if isinstance(verdict, Flagged | TimedOut):
                return _Remark(self._advice(example), found=True)
            doubted = doubted or (example if judge is None else None)
            if attempt == _FINDS_TO_CONFIRM:
                break
        if doubted:
            return _Remark(
                f"--search cannot use {self._name} with {_phrase(doubted)}: "
                "it is not stable there even without the mutant."
            )
        drawn = "inputs" if self._description["inputs"] else "seeds"
        return _Remark(f"--search found nothing among {len(examples)} {drawn} of {self._name}.")

    def _finds(self, subject: LocatedMutant, examples: list[Example]) -> Iterator[Example]:
        # The second world varies every axis, and calls the scenario twice.
        world_baselines = self._suite.world_baselines[: 1 if subject.mutant.axes == () else 2]
        if not self._table.forks:  # All in one process, then.
            for world_baseline in world_baselines:
                self._learn(world_baseline.world, examples)

        def flags(example: Example) -> bool:
            return self._is_promising(subject, example, world_baselines) and any(
                self._differs(subject, example, it) for it in world_baselines
            )

        promising = (it for it in examples if self._is_promising(subject, it, world_baselines))
        for example in filter(flags, islice(promising, _TRIES[self._table.forks])):
            if "value" in example:
                at = self._drawn.index(example)
                smallest = self._table.shrink(self._drawn, at, flags, _INPUTS, seeds=self._seeds)
                if smallest != example:
                    yield smallest
            yield example

    def _learn(self, world: World, examples: Sequence[Example]) -> list[StepResult]:
        new = [example for example in examples if (world, key_of(example)) not in self._unmutated]
        for example, result in zip(new, self._table.results(world, new, "statements"), strict=True):
            self._unmutated[world, key_of(example)] = result
        return [self._unmutated[world, key_of(example)] for example in examples]

    def _is_promising(
        self, subject: LocatedMutant, example: Example, world_baselines: list[WorldBaseline]
    ) -> bool:
        """Whether the unmutated code passes, and gets to where the mutant would matter."""
        results = [self._learn(it.world, [example])[0] for it in world_baselines]
        if any(it["outcome"] != "passed" or it["hash"] != results[0]["hash"] for it in results):
            return False
        hits = world_baselines[0].load_hits.union(*(it["hits"] for it in results))
        witness = subject.witness
        if witness and witness.droppable and witness.seen in hits:
            return not hits.isdisjoint(witness.doubts)
        return subject.place.anchor in hits

    def _changes(
        self, subject: LocatedMutant, at_import: bool
    ) -> Iterator[tuple[ForkPoint, Change]]:
        """Ways to load the mutant, the cheapest first."""
        changes, unit = self._court.changes(subject.source_map), subject.place.unit
        swaps = self._table.forks and not at_import
        if (
            swaps
            and unit
            and (change := changes.for_swap(subject.mutant, unit, traces_calls=False))
        ):
            yield "warm", change
        yield "cold" if self._table.forks else "never", changes.for_import(subject.mutant)

    def _differs(
        self, subject: LocatedMutant, example: Example, world_baseline: WorldBaseline
    ) -> bool:
        world, settings = world_baseline.world, self._stages.settings
        (expected,) = self._learn(world, [example])
        run = replace(world_baseline.run, sequence=[expected] * world.calls)
        steps: list[Step] = WorldBaseline(self._suite, run, settings).steps
        for point, change in self._changes(
            subject, subject.place.anchor in world_baseline.load_hits
        ):
            request = TrialRequest(
                inputs=replace(self._table.inputs, examples=(example,)),
                steps=tuple(steps),
                change=change,
                memory_limit=settings.memory_limit,
                load_steps=world_baseline.load_steps,
            )
            execution = self._table.run(
                world, request, "functions", point=point, load_seconds=world_baseline.load_seconds
            )
            if not execution.unswappable:
                break
        return [it["hash"] for it in execution.results] != [expected["hash"]] * world.calls

    def _judge_with(self, example: Example) -> Judge | None:
        """A judge as the next `mutate` would have it, or None if that would have no baseline."""
        key, stages = key_of(example), self._stages
        if key not in self._judges:
            worlds = [it.world for it in self._suite.world_baselines]
            group = self._table.regroup(replace(self._table.inputs, examples=(example,)), worlds)
            results = [it for run in group.runs for it in run.sequence]
            self._judges[key] = None
            if {(it["outcome"], it["hash"]) for it in results} == {("passed", results[0]["hash"])}:
                values = stages.runner.pool.setup.values
                suite = GroupBaseline(group, self._suite.reliance, stages.settings, values=values)
                baseline = Baseline([], [suite], None)
                self._judges[key] = Judge(stages.runner.pool, baseline, None, Silent())
        return self._judges[key]

    def _advice(self, example: Example) -> str:
        description, name = self._description, self._description["name"]
        options = [f"seed={example.get('seed', self._suite.world_baselines[0].results[0]['seed'])}"]
        imports = ["import mregtest"]
        if "value" in example:
            options.append(f"inputs=st.just({example['shown']})")
            imports.append("from hypothesis import strategies as st")
        kept = {key: dict(description)[key] for key in ("ignore", "pin", "watch", "cassette")}
        options += [f"{key}={value!r}" for key, value in kept.items() if value]
        return "\n".join(
            [
                f"--search: {_phrase(example)} flags it. Add this to {self._suite.source.label}:",
                "",
                *imports,
                "",
                f"@mregtest.scenario({', '.join(options)})",
                f"def {name.replace('.', '_')}_{digest(options)[:6]}(run):",
                f"    return {name}(run)",
            ]
        )


def _phrase(example: Example) -> str:
    parts = [f"the input {example['shown']}"] if "shown" in example else []
    return " and ".join([*parts, *([f"seed {example['seed']}"] if "seed" in example else [])])
