"""`mutate --search`: looks for a seed or an input with which a scenario would flag a miss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from mregtest._errors import UsageError
from mregtest.judge.config import MutationConfig
from mregtest.judge.decisions import Decisions
from mregtest.judge.fingerprints import digest
from mregtest.judge.judging import Judging
from mregtest.judge.located import LocatedMutant
from mregtest.judge.scenario_proof import Proof
from mregtest.judge.suite import Suite
from mregtest.judge.trials import Trial
from mregtest.replay.example_runner import ExampleRunner, distinct, key_of
from mregtest.replay.groups import ScenarioGroup
from mregtest.replay.verdicts import Inert, Survived, Unreached
from mregtest.worker.protocol.examples import Example
from mregtest.worker.protocol.results import CallResult
from mregtest.worlds.world import World

_INPUTS = 200
_SEEDS = 100
_TRIES_WITHOUT_FORK = 20  # Each then costs a whole interpreter.
_FINDS_TO_CONFIRM = 3


@dataclass(frozen=True)
class _Remark:
    """What the search in one scenario has to say about one miss."""

    text: str
    found: bool = False


def search_misses(judging: Judging, decisions: Decisions) -> None:
    """If `--search` was given, add what it finds to the reason of each miss. It stays a miss."""
    config = judging.config
    if not config.settings.search:
        return
    misses = {
        judging.located[mutant]: verdict
        for mutant, verdict in decisions.verdicts.items()
        if isinstance(verdict, Survived | Inert | Unreached)
    }
    remarks: dict[LocatedMutant, list[_Remark]] = {mutant: [] for mutant in misses}
    suites = [suite for suite in judging.baseline.suites if _is_searchable(suite, config)]
    if misses and not suites:
        config.progress.note(
            "--search needs a declared scenario that takes a Run, and there is none."
        )
    for suite in suites:
        pending = [mutant for mutant in misses if not any(said.found for said in remarks[mutant])]
        if not pending:
            break
        (name,) = suite.group.scenarios
        config.progress.stage(f"Searching {suite.source.full_name(name)}", len(pending))
        with ExampleRunner(judging.baseline.runner, suite.group, name) as examples:
            search = _ScenarioSearch(judging, suite, examples)
            for mutant in pending:
                remarks[mutant].append(search.remark_on(mutant))
                config.progress.advance()
    for mutant, verdict in misses.items():
        shown = [remark for remark in remarks[mutant] if remark.found] or remarks[mutant]
        reason = "\n".join([verdict.reason, *(remark.text for remark in shown)])
        decisions.verdicts[mutant.id] = replace(verdict, reason=reason)


def _is_searchable(suite: Suite, config: MutationConfig) -> bool:
    """Return True for a function that takes a `Run`, if its input or its seed is free to vary."""
    if suite.source.kind != "function":
        return False
    (description,) = suite.group.scenarios.values()
    return not description.get("bare") and (description["inputs"] or config.settings.seed is None)


class _ScenarioSearch:
    """The search in one scenario. What its unmutated code does is shared by all mutants."""

    def __init__(self, judging: Judging, suite: Suite, runner: ExampleRunner) -> None:
        self._judging = judging
        self._suite = suite
        self._runner = runner
        (self._description,) = suite.group.scenarios.values()
        self._name = suite.source.full_name(self._description["name"])
        self._varies_seed = judging.config.settings.seed is None
        self._drawn: list[Example] = []
        self._unmutated: dict[tuple[World, object], CallResult] = {}
        self._replayed: dict[object, Proof] = {}

    def remark_on(self, located: LocatedMutant) -> _Remark:
        try:
            self._drawn = self._drawn or self._draw()
        except UsageError as error:
            return _Remark(f"--search could not draw for {self._name}: {error}")
        examples, unstable = distinct(self._drawn), None
        for example in islice(self._candidates(located, examples), _FINDS_TO_CONFIRM):
            proof = self._proof_with(example)
            if not proof.stable:
                unstable = unstable or example
            elif proof.catches([located]):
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
        worlds = self._suite.worlds[: 1 if located.mutant.axes == () else 2]
        if not self._runner.forks:  # One process then runs them all, which is far cheaper.
            for world in worlds:
                self._unmutated_results(world, examples)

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

    def _unmutated_results(self, world: World, examples: Sequence[Example]) -> list[CallResult]:
        new = [example for example in examples if (world, key_of(example)) not in self._unmutated]
        results = self._runner.results(world, new, "statements")
        for example, result in zip(new, results, strict=True):
            self._unmutated[world, key_of(example)] = result
        return [self._unmutated[world, key_of(example)] for example in examples]

    def _is_promising(self, located: LocatedMutant, example: Example, worlds: list[World]) -> bool:
        """Return True if the unmutated code is stable, and gets to where the mutant matters."""
        results = [self._unmutated_results(world, [example])[0] for world in worlds]
        if not _pass_alike(results):
            return False
        loaded = self._suite.plain.loaded
        hits = set(loaded["hits"] if loaded else ()).union(*(one["hits"] for one in results))
        site = located.site
        if site and site.droppable and site.seen in hits:
            return not hits.isdisjoint(site.doubts)
        return located.location.probe in hits

    def _differs(self, located: LocatedMutant, example: Example, world: World) -> bool:
        """Return True if one run of the mutant differs. It is not confirmed by a control."""
        calls = self._unmutated_results(world, [example]) * world.calls
        usual = replace(self._suite.guess(world), sequence=calls)
        inputs = replace(self._runner.inputs, examples=(example,))
        suite = self._suite_of(replace(self._suite.group, runs=[usual], inputs=inputs))
        run = self._judging.baseline.observe(Trial(suite, world, (*suite.results,), (located,)))
        return bool(suite.differing(run, usual))

    def _suite_of(self, group: ScenarioGroup) -> Suite:
        lines = self._judging.pool.workspace.trace_lines
        suite = Suite(group, [run.world for run in group.runs], lines)
        suite.trust = self._suite.trust
        return suite

    def _proof_with(self, example: Example) -> Proof:
        """Return the scenario's replay with this example, as `mutate` would make it."""
        key = key_of(example)
        if key not in self._replayed:
            inputs = replace(self._runner.inputs, examples=(example,))
            group = self._runner.replay_with(inputs, self._suite.worlds)
            runner, axes = self._judging.baseline.runner, self._judging.config.plugins.axes
            self._replayed[key] = Proof(runner, [group], axes)
        return self._replayed[key]

    def _advice(self, example: Example) -> str:
        """Return a scenario, to be pasted, that runs this one with the example."""
        description, name = self._description, self._description["name"]
        options = [f"seed={example.get('seed', self._suite.plain.sequence[0]['seed'])}"]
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


def _pass_alike(results: Sequence[CallResult]) -> bool:
    first = results[0]["hash"]
    return all(result["outcome"] == "passed" and result["hash"] == first for result in results)


def _phrase(example: Example) -> str:
    parts = []
    if "shown" in example:
        parts.append(f"the input {example['shown']}")
    if "seed" in example:
        parts.append(f"seed {example['seed']}")
    return " and ".join(parts)
