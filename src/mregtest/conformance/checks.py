"""Runs an adapter's action sequences in each world, and decides its six checks."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from mregtest._errors import UsageError
from mregtest.conformance.faults import CHECKS, CheckFault, SequenceResult
from mregtest.conformance.shortest_sequence import Actions, shortest
from mregtest.replay.example_runner import ExampleRunner
from mregtest.replay.runs import Runner
from mregtest.replay.stability import judge_stability
from mregtest.replay.verdicts import StateLeak, Unstable
from mregtest.reports.progress import Progress
from mregtest.reports.schema import CheckEntry
from mregtest.trace.comparison.divergence import event_divergence
from mregtest.worker.protocol.examples import ActionSequences
from mregtest.worker.protocol.requests import ReplayRequest, ScenarioInputs
from mregtest.worlds.world import World

_SEQUENCES_IN_OTHER_WORLDS = 48
# The size of the first batch of candidates, by whether a batch costs a fork or a new interpreter.
_FIRST_BATCH = {True: 16, False: 1024}
_TRIES_ALONE = 3

_NOT_RUN = {
    "determinism": "there was only one world. Use --runs 10.",
    "atomicity": "no action was ever rejected. Let `actions` draw some that apply refuses.",
    "result-contract": "no action was ever accepted. Let `actions` draw some that apply takes.",
    "model-alignment": "the adapter has no `model`.",
}
_NOT_REACHED = "every sequence broke off before this could be checked."
_NOT_ALONE = " It showed only after other sequences in one process, so it was not shortened."

# Runs a batch of sequences in one process, and says of each whether it failed.
FailureTest = Callable[[Sequence[Actions]], list[bool]]


class ConformanceRun:
    """The checks of one adapter. A failed check gets the shortest sequence that shows it."""

    def __init__(
        self,
        runner: Runner,
        examples: ExampleRunner,
        drawn: ActionSequences,
        worlds: Sequence[World],
        axes: Sequence[str],
    ) -> None:
        self._runner = runner
        self._examples = examples
        self._actions = drawn["actions"]
        self._sequences = [tuple(sequence) for sequence in drawn["sequences"]]
        self._worlds = worlds
        self._plain = worlds[0]
        self._axes = axes

    def checks(self, progress: Progress) -> list[CheckEntry]:
        """Run the sequences in every world, and return the entry of each check."""

        def play(world: World) -> list[SequenceResult]:
            if world == self._plain:
                played = self._play(world, self._sequences)
            else:
                played = self._play(world, self._sequences[:_SEQUENCES_IN_OTHER_WORLDS])
                self._examples.leave(world)
            progress.advance()
            return played

        progress.stage("Playing action sequences", len(self._worlds))
        plain, *others = self._runner.pool.map(play, self._worlds)
        progress.stage("Shortening failures", 0)
        return [
            self._determinism(plain, others) if name == "determinism" else self._check(name, plain)
            for name in CHECKS
        ]

    def _inputs_for(self, sequences: Sequence[Actions]) -> ScenarioInputs:
        played: ActionSequences = {"actions": self._actions, "sequences": [*map(list, sequences)]}
        return ScenarioInputs(action_sequences=played, checks_conformance=True)

    def _play(self, world: World, sequences: Sequence[Actions]) -> list[SequenceResult]:
        """Run sequences in one process. Raise UsageError if it does not get through them all."""
        execution = self._examples.run(world, ReplayRequest(inputs=self._inputs_for(sequences)))
        played: list[SequenceResult] = execution.notes_of("played")
        if len(played) == len(sequences) * world.calls:
            return played[-len(sequences) :]
        details = [result["detail"] for result in execution.results if result["detail"]]
        details += execution.loaded["problems"].values() if execution.loaded else ()
        during = ", ".join(self._labels(sequences[len(played) % len(sequences)]))
        raise UsageError(
            f"in world {world}: {details[0]}"
            if details
            else f"the adapter {execution.ending} in world {world}, during: {during}"
        )

    def _labels(self, actions: Actions) -> list[str]:
        return [self._actions[at]["shown"] for at in actions]

    def _first_failing(self, candidates: Iterable[Actions], failing: FailureTest) -> Actions | None:
        """Return the first candidate that fails in a process of its own.

        Candidates are tried in growing batches. One that fails in a batch is run again alone, since
        an earlier sequence may have left state behind.
        """
        pending, size, tries = iter(candidates), _FIRST_BATCH[self._examples.forks], _TRIES_ALONE
        while tries and (batch := list(islice(pending, size))):
            suspects = [
                actions for actions, fails in zip(batch, failing(batch), strict=True) if fails
            ]
            for suspect in suspects[:tries]:
                if failing([suspect])[0]:
                    return suspect
                tries -= 1
            size *= 2
        return None

    def _shortest(self, suspects: list[Actions], failing: FailureTest) -> Actions | None:
        """Return a shortened failing sequence, or None if the first few suspects pass alone."""
        alone = (actions for actions in suspects[:_TRIES_ALONE] if failing([actions])[0])
        if (start := next(alone, None)) is None:
            return None
        return shortest(
            start, len(self._actions), lambda candidates: self._first_failing(candidates, failing)
        )

    def _check(self, name: str, played: list[SequenceResult]) -> CheckEntry:
        """Return the entry of a check that is decided in the plain world."""
        reasons = {
            actions: result["faults"][name]
            for actions, result in zip(self._sequences, played, strict=True)
            if name in result["faults"]
        }
        if not reasons:
            if any(name in result["ran"] for result in played):
                return _entry(name, True)
            if _all_ended_early(played):
                return _entry(name, None, _NOT_REACHED)
            example = self._first_rejection() if name == "result-contract" else ""
            return _entry(name, None, _NOT_RUN[name] + example)
        suspects = list(reasons)

        def failing(batch: Sequence[Actions]) -> list[bool]:
            faults = [result["faults"].get(name) for result in self._play(self._plain, batch)]
            if len(batch) == 1 and faults[0]:
                reasons[batch[0]] = faults[0]
            return [fault is not None for fault in faults]

        if (actions := self._shortest(suspects, failing)) is None:
            return _entry(
                name,
                False,
                _fault_text(reasons[suspects[0]]) + _NOT_ALONE,
                self._labels(suspects[0]),
            )
        return _entry(name, False, _fault_text(reasons[actions]), self._labels(actions))

    def _first_rejection(self) -> str:
        """Return a sentence that says what `apply` raises for the simplest action.

        A bug in `apply` looks like a rejection of every action, and the exception reveals it.
        """
        (result, *_) = self._examples.run(
            self._plain, ReplayRequest(inputs=self._inputs_for([(0,)]))
        ).results
        trace = self._runner.pool.workspace.trace_path(result["hash"]).read_bytes()
        for event, details in map(json.loads, trace.splitlines()):
            if event == "rejected":
                what = ": ".join(filter(None, (details.get("error"), details.get("message"))))
                return f" For {self._labels((0,))[0]}, apply raises {what}"
        return ""

    def _determinism(
        self, plain: list[SequenceResult], others: list[list[SequenceResult]]
    ) -> CheckEntry:
        """Return the entry of the check that each world gives the plain world's hashes."""
        for world, played in zip(self._worlds[1:], others, strict=True):
            both = zip(self._sequences, plain, played, strict=False)
            if suspects := [
                actions for actions, one, other in both if one["hash"] != other["hash"]
            ]:
                return self._difference(world, suspects)
        if not others:
            return _entry("determinism", None, _NOT_RUN["determinism"])
        if _all_ended_early(plain):
            return _entry("determinism", None, _NOT_REACHED)
        return _entry("determinism", True)

    def _difference(self, world: World, suspects: list[Actions]) -> CheckEntry:
        """Return the failed determinism entry for a world, with the cause of its difference."""

        def failing(batch: Sequence[Actions]) -> list[bool]:
            both = zip(self._play(self._plain, batch), self._play(world, batch), strict=True)
            return [one["hash"] != other["hash"] for one, other in both]

        actions = self._shortest(suspects, failing)
        shown = self._sequences[:_SEQUENCES_IN_OTHER_WORLDS] if actions is None else [actions]
        group = self._examples.replay_with(self._inputs_for(shown), [self._plain, world])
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


def _all_ended_early(played: list[SequenceResult]) -> bool:
    """Return True if no sequence got as far as the last check."""
    return not any("reset-idempotent" in result["ran"] for result in played)


def _fault_text(fault: CheckFault) -> str:
    """Return the text of a fault, filled in with the first field in which its states differ."""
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
