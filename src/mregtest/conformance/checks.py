"""Plays a deck of action sequences in each world, and turns what was seen into six verdicts."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from mregtest.conformance.shortest_sequence import Actions, shortest
from mregtest.engine.pool import WorkerSlot
from mregtest.model.comparison.divergence import event_divergence
from mregtest.model.errors import UsageError
from mregtest.model.examples import CHECKS, ActionSequences, CheckFault, SequenceResult
from mregtest.model.progress import Progress
from mregtest.model.report import CheckEntry
from mregtest.model.requests import ReplayRequest, ScenarioInputs
from mregtest.model.verdicts import StateLeak, Unstable
from mregtest.model.world import World
from mregtest.replay.examples import ExampleRunner
from mregtest.replay.runs import Runner
from mregtest.replay.stability import judge_stability

_SEQUENCES_IN_OTHER_WORLDS = 48
_FIRST_BATCH = {True: 16, False: 1024}  # By whether a batch costs a fork, or an interpreter.
_TRIES_ALONE = 3

_NOT_RUN = {
    "determinism": "there was only one world. Use --runs 10.",
    "atomicity": "no action was ever rejected. Let `actions` draw some that apply refuses.",
    "result-contract": "no action was ever accepted. Let `actions` draw some that apply takes.",
    "model-alignment": "the adapter has no `model`.",
}
_NOT_REACHED = "every sequence broke off before this could be checked."
_NOT_ALONE = " It showed only after other sequences in one process, so it was not shortened."

Failing = Callable[[Sequence[Actions]], list[bool]]


class ConformanceRun:
    def __init__(
        self,
        runner: Runner,
        table: ExampleRunner,
        drawn: ActionSequences,
        worlds: Sequence[World],
        axes: Sequence[str],
    ) -> None:
        self._runner = runner
        self._table = table
        self._actions = drawn["actions"]
        self._sequences = [tuple(it) for it in drawn["sequences"]]
        self._worlds = worlds
        self._plain = worlds[0]
        self._axes = axes

    def checks(self, progress: Progress) -> list[CheckEntry]:
        def play(_: WorkerSlot, world: World) -> list[SequenceResult]:
            if world == self._plain:
                played = self._play(world, self._sequences)
            else:
                played = self._play(world, self._sequences[:_SEQUENCES_IN_OTHER_WORLDS])
                self._table.leave(world)
            progress.advance()
            return played

        progress.stage("Playing action sequences", len(self._worlds))
        plain, *others = self._runner.pool.map(play, self._worlds)
        progress.stage("Shortening failures", 0)
        return [
            self._determinism(plain, others) if name == "determinism" else self._check(name, plain)
            for name in CHECKS
        ]

    def _given(self, sequences: Sequence[Actions]) -> ScenarioInputs:
        played: ActionSequences = {"actions": self._actions, "sequences": [*map(list, sequences)]}
        return ScenarioInputs(action_sequences=played, checks_conformance=True)

    def _play(self, world: World, sequences: Sequence[Actions]) -> list[SequenceResult]:
        execution = self._table.run(world, ReplayRequest(inputs=self._given(sequences)))
        played: list[SequenceResult] = execution.notes_of("played")
        if len(played) == len(sequences) * world.calls:
            return played[-len(sequences) :]
        details = [it["detail"] for it in execution.results if it["detail"]]
        details += execution.loaded["problems"].values() if execution.loaded else ()
        during = ", ".join(self._labels(sequences[len(played) % len(sequences)]))
        raise UsageError(
            f"in world {world}: {details[0]}"
            if details
            else f"the adapter {execution.ending} in world {world}, during: {during}"
        )

    def _labels(self, actions: Actions) -> list[str]:
        return [self._actions[at]["shown"] for at in actions]

    def _first_failing(self, candidates: Iterable[Actions], failing: Failing) -> Actions | None:
        """One that fails in a process of its own, where no other can have left anything behind."""
        pending, size, tries = iter(candidates), _FIRST_BATCH[self._table.forks], _TRIES_ALONE
        while tries and (batch := list(islice(pending, size))):
            suspects = [it for it, fails in zip(batch, failing(batch), strict=True) if fails]
            for suspect in suspects[:tries]:
                if failing([suspect])[0]:
                    return suspect
                tries -= 1
            size *= 2
        return None

    def _shortest(self, suspects: list[Actions], failing: Failing) -> Actions | None:
        alone = (it for it in suspects[:_TRIES_ALONE] if failing([it])[0])
        if (start := next(alone, None)) is None:
            return None
        return shortest(start, len(self._actions), lambda it: self._first_failing(it, failing))

    def _check(self, name: str, played: list[SequenceResult]) -> CheckEntry:
        reasons = {
            actions: it["faults"][name]
            for actions, it in zip(self._sequences, played, strict=True)
            if name in it["faults"]
        }
        if not reasons:
            if any(name in it["ran"] for it in played):
                return _entry(name, True)
            if _all_broke_off(played):
                return _entry(name, None, _NOT_REACHED)
            example = self._first_rejection() if name == "result-contract" else ""
            return _entry(name, None, _NOT_RUN[name] + example)
        suspects = list(reasons)

        def failing(batch: Sequence[Actions]) -> list[bool]:
            faults = [it["faults"].get(name) for it in self._play(self._plain, batch)]
            if len(batch) == 1 and faults[0]:
                reasons[batch[0]] = faults[0]
            return [fault is not None for fault in faults]

        if (actions := self._shortest(suspects, failing)) is None:
            return _entry(
                name, False, _told(reasons[suspects[0]]) + _NOT_ALONE, self._labels(suspects[0])
            )
        return _entry(name, False, _told(reasons[actions]), self._labels(actions))

    def _first_rejection(self) -> str:
        """A slip in `apply` itself looks like a rejection of every action."""
        (result, *_) = self._table.run(
            self._plain, ReplayRequest(inputs=self._given([(0,)]))
        ).results
        trace = self._runner.pool.workspace.trace_path(result["hash"]).read_bytes()
        for event, told in map(json.loads, trace.splitlines()):
            if event == "rejected":
                what = ": ".join(filter(None, (told.get("error"), told.get("message"))))
                return f" For {self._labels((0,))[0]}, apply raises {what}"
        return ""

    def _determinism(
        self, plain: list[SequenceResult], others: list[list[SequenceResult]]
    ) -> CheckEntry:
        for world, played in zip(self._worlds[1:], others, strict=True):
            both = zip(self._sequences, plain, played, strict=False)
            if suspects := [it for it, one, other in both if one["hash"] != other["hash"]]:
                return self._difference(world, suspects)
        if not others:
            return _entry("determinism", None, _NOT_RUN["determinism"])
        if _all_broke_off(plain):
            return _entry("determinism", None, _NOT_REACHED)
        return _entry("determinism", True)

    def _difference(self, world: World, suspects: list[Actions]) -> CheckEntry:
        def failing(batch: Sequence[Actions]) -> list[bool]:
            both = zip(self._play(self._plain, batch), self._play(world, batch), strict=True)
            return [one["hash"] != other["hash"] for one, other in both]

        actions = self._shortest(suspects, failing)
        shown = self._sequences[:_SEQUENCES_IN_OTHER_WORLDS] if actions is None else [actions]
        group = self._table.replay_with(self._given(shown), [self._plain, world])
        verdict = judge_stability(self._runner, [group], self._axes)[0].verdict
        reason = f"world {world} differed from the plain one, though not every time."
        if isinstance(verdict, Unstable | StateLeak) and (at := verdict.divergence):
            causes = verdict.causes if isinstance(verdict, Unstable) else ("state",)
            reason = (
                f"{at.field or 'an event'} is {at.expected} in the plain world and {at.actual} "
                f"in world {world}. Cause: {', '.join(causes)}."
            )
        if actions is None:
            return _entry("determinism", False, reason + _NOT_ALONE, self._labels(suspects[0]))
        return _entry("determinism", False, reason, self._labels(actions))


def _all_broke_off(played: list[SequenceResult]) -> bool:
    return not any("reset-idempotent" in it["ran"] for it in played)


def _told(fault: CheckFault) -> str:
    if "states" not in fault:
        return fault["text"]
    old, new = (line.encode() for line in fault["states"])
    at = event_divergence(old, new, run=0, event=0)
    return fault["text"].format(field=at.field, old=at.expected, new=at.actual)


def _entry(
    name: str, passed: bool | None, reason: str | None = None, actions: Sequence[str] = ()
) -> CheckEntry:
    if passed is False and not actions:
        reason = f"{reason} It takes no action at all."
    return {"name": name, "passed": passed, "reason": reason, "actions": list(actions)}
