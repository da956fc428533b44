"""How far a test can be trusted to judge mutants, going by its runs with no mutant in place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mregtest.replay.groups import WorldRun
from mregtest.replay.stability_rules import OVER_LIMIT
from mregtest.reports.schema import Trust
from mregtest.trace.comparison.varying_fields import Path, varying_fields
from mregtest.trace.lines import TraceLines
from mregtest.worker.protocol.results import CallResult


@dataclass(frozen=True)
class TrustLevel:
    """A level of trust, and the reason why it is not full."""

    level: Trust | None  # None for a test that pytest skips.
    reason: str | None = None
    # The fields that differ within one world. If some are known, the others are still compared.
    varying: frozenset[Path] = frozenset()

    @property
    def judges_mutants(self) -> bool:
        return self.level not in (None, "left-out")


def trust_across_worlds(test: str, runs: Sequence[WorldRun]) -> TrustLevel:
    """Return the trust that a test earns by its runs, one in each world."""
    calls_by_world = [run.calls[test] for run in runs if test in run.calls]
    passing = [
        call for calls in calls_by_world if calls[0]["outcome"] == "passed" for call in calls
    ]
    failure = _first_failure(test, runs)
    if not passing and failure:
        return TrustLevel("left-out", f"it fails in world {failure}")
    if not passing:
        return TrustLevel(None)
    if any(call.get("over_limit") for call in passing):
        return TrustLevel("outcome", OVER_LIMIT)
    if failure:
        return TrustLevel("world", f"it is used only where it passes, and fails in world {failure}")
    if any(call["outcome"] != "passed" for call in passing):
        return TrustLevel("world", "it fails when run again, so only its first run is used.")
    if len({call["hash"] for call in passing}) > 1:
        return TrustLevel("world", "its trace depends on the world.")
    return TrustLevel("trace")


def trust_after_repeats(
    test: str, runs: Sequence[WorldRun], repeats: Sequence[Sequence[WorldRun]], lines: TraceLines
) -> TrustLevel:
    """Return the trust in a test, lowered if it differs from itself within one world.

    Each item of `repeats` holds runs of one world that differ only in their heap and schedule.
    """
    trust = trust_across_worlds(test, runs)
    first_calls = [[run.calls[test][0] for run in world if test in run.calls] for world in repeats]
    unsteady = [calls for calls in first_calls if len({call["hash"] for call in calls}) > 1]
    if not unsteady:
        return trust
    failure = _first_failure(test, runs)
    if failure is None:
        return trust_in_unsteady(unsteady, lines)
    if any(len({call["outcome"] for call in calls}) > 1 for calls in unsteady):
        return TrustLevel("left-out", f"it fails by chance, as in world {failure}")
    return replace(trust_in_unsteady(unsteady, lines), reason=trust.reason)


def trust_in_unsteady(worlds: Iterable[Sequence[CallResult]], lines: TraceLines) -> TrustLevel:
    """Return the trust in a test whose calls, which are given by world, differ within one."""
    found = (varying_fields(map(lines, {call["hash"] for call in calls})) for calls in worlds)
    return TrustLevel("outcome", "its trace differs within one world.", frozenset().union(*found))


def _first_failure(test: str, runs: Sequence[WorldRun]) -> str | None:
    """Return the first world in which the test's first call fails, and how it fails."""
    for run in runs:
        if test in run.calls and run.calls[test][0]["outcome"] not in ("passed", "skipped"):
            return f"{run.world}: {run.calls[test][0]['detail']}"
    return None
