import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mregtest.replay.groups import ScenarioGroup, ScenarioRuns, WorldRun
from mregtest.replay.stability_rules import OVER_LIMIT, unused_patterns, verdict_if_runs_agree
from mregtest.replay.verdicts import Errored, Skipped, Stable, StateLeak
from mregtest.worker.protocol.requests import ScenarioInputs
from mregtest.worker.protocol.source import ScenarioSource
from mregtest.worlds.world import World


def call(outcome="passed", **fields):
    usual = {"name": "story", "hash": "a", "detail": "", "unmatched": [], "leak": None}
    return {**usual, "outcome": outcome, **fields}


def scenario(*calls, kind="function", ignore=()):
    """Return a scenario that made one of these calls in each world."""
    runs = [WorldRun(World(1, index), [result], None, None) for index, result in enumerate(calls)]
    description = {"name": "story", "ignore": list(ignore)}
    source = ScenarioSource(kind=kind, label="story.py", cwd=".")
    group = ScenarioGroup(source, {"story": description}, runs, ScenarioInputs())
    return ScenarioRuns(group, description, list(calls))


def verdict(*calls, **options):
    return verdict_if_runs_agree(scenario(*calls, **options), set())


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.sampled_from("ab"), min_size=1, max_size=10))
def test_passing_runs_are_stable_exactly_when_they_have_one_hash(hashes):
    expected = Stable() if len(set(hashes)) == 1 else None
    assert verdict(*(call(hash=digest) for digest in hashes)) == expected


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([call(), call("error", detail="refused")], Errored("refused")),
        ([call("failed", detail="no"), call("died")], Errored("it fails in every world: no")),
        ([call("absent", detail="no")], Errored("it fails in every world: no")),
        ([call("skipped"), call("absent")], Skipped("pytest skips it, or expects it to fail.")),
        ([call(), call("failed", hash="b")], None),
        ([call(), call("skipped", hash="b")], None),
        ([call(leak="it grows"), call()], StateLeak(World(1, 0), None, "it grows")),
        ([call(leak="it grows"), call(hash="b")], None),
        ([call(over_limit=True)], Stable(OVER_LIMIT)),
        ([call(detail="a remark")], Stable("a remark")),
    ],
)
def test_the_verdict_that_runs_alone_decide(calls, expected):
    assert verdict(*calls) == expected


def test_a_command_that_always_fails_alike_is_stable():
    failure = call("failed", detail="exit code 2")
    assert verdict(failure, failure, kind="command") == Stable("every run ends with exit code 2.")
    assert isinstance(verdict(call("died"), kind="command"), Errored)


def test_a_scenarios_own_pattern_must_match_in_some_completed_run():
    unmatched = call(unmatched=["id"])
    assert "'id' matches no field" in verdict(unmatched, call("died"), ignore=["id"]).reason
    assert verdict(unmatched, call(), ignore=["id"]) == Stable()


def test_a_pattern_for_all_scenarios_must_match_in_one_of_them():
    scenarios = [scenario(call(unmatched=["id", "typo"])), scenario(call(unmatched=["typo"]))]
    unused = unused_patterns(["id", "typo"], scenarios)
    assert unused == {"typo"}
    assert "'typo' matches no field" in verdict_if_runs_agree(scenarios[0], unused).reason
