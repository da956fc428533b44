"""Checks that a scenario with `inputs` is stable for more than its simplest input."""

from collections.abc import Sequence
from dataclasses import replace

from mregtest.engine.pool import Seat
from mregtest.model.comparison.divergence import first_divergence
from mregtest.model.errors import UsageError
from mregtest.model.examples import Hand
from mregtest.model.protocol import Result
from mregtest.model.trace import Divergence
from mregtest.model.verdicts import Errored, Stable, StateLeak, Unstable
from mregtest.model.world import World
from mregtest.replay.examples import Table, key_of
from mregtest.replay.runs import Runner
from mregtest.replay.stability import Judged, judge_stability
from mregtest.replay.survey import Observed
from mregtest.runtime.cassettes.errors import NO_ANSWER

_INPUTS = 50
_WORLDS = 10
_SHOWN_WIDTH = 500


def judge_across_inputs(
    runner: Runner, judged: Sequence[Judged], axes: Sequence[str]
) -> list[Judged]:
    return [_across_inputs(runner, one, axes) for one in judged]


def _across_inputs(runner: Runner, one: Judged, axes: Sequence[str]) -> Judged:
    scenario = one.scenario
    if not scenario.description["inputs"] or not isinstance(one.verdict, Stable):
        return one
    with Table(runner, scenario.group, scenario.description["name"]) as table:
        try:
            drawn = table.draw(_INPUTS)
            return (
                _Inquiry(runner, table, scenario, axes).judge(drawn, one.verdict) if drawn else one
            )
        except UsageError as error:
            return Judged(scenario, Errored(str(error)))


def _fails(result: Result) -> bool:
    return result["outcome"] not in ("passed", "skipped") and not _is_unanswered(result)


def _is_unanswered(result: Result) -> bool:
    """A cassette holds the requests of the simplest input, and may lack those of another."""
    return result["detail"].startswith(NO_ANSWER)


def _named(hand: Hand) -> str:
    shown = hand["shown"]
    return f"With the input {shown[:_SHOWN_WIDTH]}{'...' * (len(shown) > _SHOWN_WIDTH)}"


class _Inquiry:
    def __init__(
        self, runner: Runner, table: Table, scenario: Observed, axes: Sequence[str]
    ) -> None:
        self._runner = runner
        self._table = table
        self._scenario = scenario
        self._axes = axes
        self._worlds = scenario.worlds[:_WORLDS]
        self._plain = self._worlds[0]

    def judge(self, drawn: list[Hand], ordinary: Stable) -> Judged:
        hands = list({key_of(hand): hand for hand in drawn}.values())

        def play(_: Seat, world: World) -> list[Result]:
            results = self._table.results(world, hands)
            if world != self._plain:
                self._table.leave(world)
            return results

        rows = list(zip(hands, *self._runner.crew.map(play, self._worlds), strict=True))
        # A difference comes first: an input that merely raises must not hide one.
        for hand, first, *others in rows:
            for world, result in zip(self._worlds[1:], others, strict=True):
                if result["hash"] != first["hash"]:
                    return self._differing(drawn, hand, world, first, result)
        for hand, first, *_ in rows:
            if _fails(first):
                return self._failing(drawn, hand, first)
        unanswered = sum(_is_unanswered(first) for _, first, *_ in rows)
        checked = len(hands) - unanswered
        reason = f"also checked with {checked} drawn input{'s' * (checked != 1)}."
        if unanswered:
            reason += f" {unanswered} more could not be, as the cassette lacks their requests."
        return Judged(self._scenario, Stable(ordinary.reason or reason))

    def _judge_with(self, hand: Hand) -> Judged:
        group = self._table.regroup({"hands": [hand]}, self._worlds)
        return judge_stability(self._runner, [group], self._axes)[0]

    def _divergence(self, first: Result, other: Result, world: World) -> Divergence | None:
        lines = self._runner.crew.workspace.trace_lines
        return first_divergence(lines(first["hash"]), lines(other["hash"]), run=world.index)

    def _differing(
        self, drawn: list[Hand], hand: Hand, world: World, first: Result, other: Result
    ) -> Judged:
        def differs(candidate: Hand) -> bool:
            one, two = (self._table.results(it, [candidate])[0] for it in (self._plain, world))
            return one["hash"] != two["hash"]

        smallest = self._table.shrink(drawn, drawn.index(hand), differs, _INPUTS)
        for candidate in [smallest, hand][: 1 + (smallest != hand)]:
            judged = self._judge_with(candidate)
            verdict, results = judged.verdict, judged.scenario.results
            if not isinstance(verdict, Unstable | StateLeak):
                continue
            # `--world` draws and shrinks anew, which is only sure to work in the world that did.
            there = results[self._worlds.index(world)]
            if divergence := self._divergence(results[0], there, world):
                verdict = replace(verdict, world=world, divergence=divergence)
            reason = f"{_named(candidate)}{f': {verdict.reason}' if verdict.reason else '.'}"
            return Judged(judged.scenario, replace(verdict, reason=reason))
        reason = f"{_named(hand)}, world {world} differed once, and not when it was run again."
        divergence = self._divergence(first, other, world)
        return Judged(self._scenario, Unstable(("unknown",), world, divergence, reason))

    def _failing(self, drawn: list[Hand], hand: Hand, result: Result) -> Judged:
        details = {key_of(hand): result["detail"]}

        def fails(candidate: Hand) -> bool:
            (found,) = self._table.results(self._plain, [candidate])
            details[key_of(candidate)] = found["detail"]
            return _fails(found)

        smallest = self._table.shrink(drawn, drawn.index(hand), fails, _INPUTS)
        reason = f"{_named(smallest)} it fails in every world: {details[key_of(smallest)]}"
        return Judged(self._scenario, Errored(reason))
