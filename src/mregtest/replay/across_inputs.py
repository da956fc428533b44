"""Checks that a scenario with `inputs` is stable for more than its simplest input."""

from collections.abc import Sequence
from dataclasses import replace

from mregtest._errors import UsageError
from mregtest.replay.example_runner import ExampleRunner, distinct, key_of
from mregtest.replay.groups import ReplayVerdict, ScenarioRuns
from mregtest.replay.runs import Runner
from mregtest.replay.stability import judge_stability
from mregtest.replay.verdicts import Errored, Stable, StateLeak, Unstable
from mregtest.reports.findings import counted
from mregtest.trace.comparison.divergence import first_divergence
from mregtest.trace.lines import Divergence
from mregtest.worker.protocol.examples import Example
from mregtest.worker.protocol.results import CallResult
from mregtest.worlds.world import World

_INPUTS = 50
_WORLDS = 10
_SHOWN_WIDTH = 500


def judge_across_inputs(
    runner: Runner, judged: Sequence[ReplayVerdict], axes: Sequence[str]
) -> list[ReplayVerdict]:
    """Return `judged`, with each stable scenario that has `inputs` checked on drawn inputs too."""
    return [_across_inputs(runner, one, axes) for one in judged]


def _across_inputs(runner: Runner, one: ReplayVerdict, axes: Sequence[str]) -> ReplayVerdict:
    scenario = one.scenario
    if not scenario.description["inputs"] or not isinstance(one.verdict, Stable):
        return one
    with ExampleRunner(runner, scenario.group, scenario.description["name"]) as examples:
        try:
            drawn = examples.draw(_INPUTS)
            if not drawn:
                return one
            return _InputCheck(runner, examples, scenario, axes).judge(drawn, one.verdict)
        except UsageError as error:
            return ReplayVerdict(scenario, Errored(str(error)))


def _fails(result: CallResult) -> bool:
    return result["outcome"] not in ("passed", "skipped") and not _is_unanswered(result)


def _is_unanswered(result: CallResult) -> bool:
    """Return True if the call made a request that its cassette does not hold.

    A cassette holds the requests of the simplest input, and may lack those of another.
    """
    return result.get("unanswered", False)


def _with_the_input(example: Example) -> str:
    """Return the opening of a reason that names an input."""
    shown = example["shown"]
    return f"With the input {shown[:_SHOWN_WIDTH]}{'...' if len(shown) > _SHOWN_WIDTH else ''}"


class _InputCheck:
    """The stability check of one scenario over many drawn inputs."""

    def __init__(
        self, runner: Runner, examples: ExampleRunner, scenario: ScenarioRuns, axes: Sequence[str]
    ) -> None:
        self._runner = runner
        self._examples = examples
        self._scenario = scenario
        self._axes = axes
        self._worlds = scenario.worlds[:_WORLDS]
        self._plain = self._worlds[0]

    def judge(self, drawn: list[Example], ordinary: Stable) -> ReplayVerdict:
        """Return the verdict on these inputs. `ordinary` is the verdict on the simplest one."""
        examples = distinct(drawn)

        def run_in(world: World) -> list[CallResult]:
            results = self._examples.results(world, examples)
            if world != self._plain:
                self._examples.leave(world)
            return results

        rows = list(zip(examples, *self._runner.pool.map(run_in, self._worlds), strict=True))
        # A difference comes first: an input that merely raises must not hide one.
        for example, first, *others in rows:
            for world, result in zip(self._worlds[1:], others, strict=True):
                if result["hash"] != first["hash"]:
                    return self._differing(drawn, example, world, first, result)
        for example, first, *_ in rows:
            if _fails(first):
                return self._failing(drawn, example, first)
        unanswered = sum(_is_unanswered(first) for _, first, *_ in rows)
        checked = len(examples) - unanswered
        reason = f"also checked with {counted(checked, 'drawn input')}."
        if unanswered:
            reason += f" {unanswered} more could not be, as the cassette lacks their requests."
        return ReplayVerdict(self._scenario, Stable(ordinary.reason or reason))

    def _judge_with(self, example: Example) -> ReplayVerdict:
        """Run the whole stability check with this input in place of the ordinary one."""
        group = self._examples.replay_with(
            replace(self._examples.inputs, examples=(example,)), self._worlds
        )
        return judge_stability(self._runner, [group], self._axes)[0]

    def _divergence(self, first: CallResult, other: CallResult, world: World) -> Divergence | None:
        lines = self._runner.pool.workspace.trace_lines
        return first_divergence(lines(first["hash"]), lines(other["hash"]), run=world.index)

    def _differing(
        self,
        drawn: list[Example],
        example: Example,
        world: World,
        first: CallResult,
        other: CallResult,
    ) -> ReplayVerdict:
        """Shrink an input whose hash differs in `world`, and name the cause."""

        def differs(candidate: Example) -> bool:
            one, two = (
                self._examples.results(compared, [candidate])[0]
                for compared in (self._plain, world)
            )
            return one["hash"] != two["hash"]

        smallest = self._examples.shrink(drawn, drawn.index(example), differs, _INPUTS)
        for candidate in [example] if smallest == example else [smallest, example]:
            judged = self._judge_with(candidate)
            verdict, results = judged.verdict, judged.scenario.results
            if not isinstance(verdict, Unstable | StateLeak):
                continue
            # The report names the world in which the input was shrunk. `--world` draws and
            # shrinks again, and only that world is sure to lead to the same input.
            there = results[self._worlds.index(world)]
            if divergence := self._divergence(results[0], there, world):
                verdict = replace(verdict, world=world, divergence=divergence)
            ending = f": {verdict.reason}" if verdict.reason else "."
            reason = _with_the_input(candidate) + ending
            return ReplayVerdict(judged.scenario, replace(verdict, reason=reason))
        reason = (
            f"{_with_the_input(example)}, world {world} differed once, "
            "and not when it was run again."
        )
        divergence = self._divergence(first, other, world)
        return ReplayVerdict(self._scenario, Unstable(("unknown",), world, divergence, reason))

    def _failing(self, drawn: list[Example], example: Example, result: CallResult) -> ReplayVerdict:
        """Shrink an input on which the scenario fails, and return the error."""
        details = {key_of(example): result["detail"]}

        def fails(candidate: Example) -> bool:
            (found,) = self._examples.results(self._plain, [candidate])
            details[key_of(candidate)] = found["detail"]
            return _fails(found)

        smallest = self._examples.shrink(drawn, drawn.index(example), fails, _INPUTS)
        reason = f"{_with_the_input(smallest)} it fails in every world: {details[key_of(smallest)]}"
        return ReplayVerdict(self._scenario, Errored(reason))
