"""The stability verdict of a scenario, as far as its runs alone decide it."""

from collections.abc import Collection, Iterator, Sequence

from mregtest.replay.groups import ScenarioRuns
from mregtest.replay.verdicts import Errored, ScenarioVerdict, Skipped, Stable, StateLeak
from mregtest.worker.protocol.results import CallResult

OVER_LIMIT = "it puts out more than the limit for one test, so only its outcome is compared."


def unused_patterns(patterns: Collection[str], scenarios: Sequence[ScenarioRuns]) -> set[str]:
    """Return the `ignore` patterns that match no field of any of the scenarios."""
    results = [result for scenario in scenarios for result in _completed(scenario)]
    return {
        pattern for pattern in patterns if all(pattern in result["unmatched"] for result in results)
    }


def verdict_if_runs_agree(scenario: ScenarioRuns, unused: set[str]) -> ScenarioVerdict | None:
    """Return the scenario's verdict, or None if its runs differ and the cause must be sought.

    `unused` holds the patterns that were given for all scenarios and match in none.
    """
    results, source = scenario.results, scenario.group.source
    outcomes = {result["outcome"] for result in results}
    for result in results:
        if result["outcome"] == "error":
            return Errored(result["detail"])
    if outcomes <= {"skipped", "absent"} and "skipped" in outcomes:
        return Skipped("pytest skips it, or expects it to fail.")
    # A command's exit code is part of its trace, so one that always fails alike is stable.
    is_failing_command = source.kind == "command" and "failed" in outcomes
    detail = results[0]["detail"]
    if "passed" not in outcomes and not is_failing_command:
        return Errored(f"it fails in every world: {detail}")
    for pattern in (*source.ignore, *scenario.description["ignore"], *sorted(unused)):
        if all(pattern in result["unmatched"] for result in _completed(scenario)):
            return Errored(f"the ignore pattern {pattern!r} matches no field. Mend or remove it.")
    if len({result["hash"] for result in results}) > 1:
        return None
    if leaks := state_leaks(scenario):
        return StateLeak(scenario.worlds[0], None, leaks[0])
    if is_failing_command:
        return Stable(f"every run ends with {detail}.")
    return Stable(" ".join(filter(None, [detail, *_uncompared(scenario)])) or None)


def _uncompared(scenario: ScenarioRuns) -> Iterator[str]:
    """Yield a sentence for each part of what a test put out that its trace does not hold."""
    first = scenario.results[0]
    if live := scenario.group.source.live:
        yield f"it passes only with the real machine's {' and '.join(live)}, and was run so."
    if first.get("over_limit"):
        yield OVER_LIMIT
    if unseen := first.get("unseen"):
        yield (
            f"values of type {', '.join(unseen)} cannot be seen, and are not compared. "
            "Encode them in a plugin's mregtest_encode hook."
        )
    if scenario.description["name"] in scenario.group.inputs.open_orders:
        yield "some calls of its threads depend on their order, and are not compared."


def unvaried_axes(scenario: ScenarioRuns, too_few_values: Collection[str] = ()) -> list[str]:
    """Return the axes that the scenario used, and that its worlds did not vary for that use."""
    plain = scenario.worlds[0]
    touched = {axis for result in scenario.results for axis in result["touched"]}
    out_of_reach = {axis for result in scenario.results for axis in result.get("unvaried", ())}
    held = {axis for axis in touched if not plain.varies(axis) or axis in too_few_values}
    return sorted(out_of_reach.union(held, scenario.group.source.live))


def state_leaks(scenario: ScenarioRuns) -> list[str]:
    """Return what `watch` found left behind by the scenario's calls in the plain world."""
    calls = scenario.group.runs[0].calls.get(scenario.description["name"], [])
    return [call["leak"] for call in calls if call["leak"]]


def _completed(scenario: ScenarioRuns) -> list[CallResult]:
    return [result for result in scenario.results if result["outcome"] in ("passed", "failed")]
