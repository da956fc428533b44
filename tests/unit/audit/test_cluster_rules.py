"""Which workers are refused, how mutants are cut into shards, and which trials a verdict needs."""

from types import SimpleNamespace

from mregtest.audit.cluster.shard_queue import ShardQueue
from mregtest.audit.cluster.shard_results import needed_trials
from mregtest.audit.cluster.worker_checks import (
    Installation,
    baseline_difference,
    installation_difference,
)
from mregtest.model.mutation.decision import TrialOutcome
from mregtest.model.verdicts import TimedOut


def mutants(count):
    return [SimpleNamespace(id=str(number)) for number in range(count)]


def test_what_counts_as_another_installation():
    ours = Installation("CPython 3.12.1", {"pytest": "9.0", "shop": "1.0", "pip": "24"})

    def difference(python, packages):
        return installation_difference(ours, Installation(python, packages), frozenset({"shop"}))

    assert difference(ours.python, {"pytest": "9.0"}) is None
    assert difference(ours.python, {"pytest": "8.2"}) == "pytest is 8.2 there and 9.0 here"
    assert difference(ours.python, dict.fromkeys("abcdef", "1")).endswith("here; and 2 more")
    assert difference("CPython 3.13.0", ours.packages) == (
        "it runs CPython 3.13.0, not CPython 3.12.1"
    )


def test_what_counts_as_another_baseline():
    first, second = ("1:0", "first", "aa"), ("1:0", "second", "bb")
    assert baseline_difference([first, second], [first, second]) is None
    assert "first differs there in world 1:0" in baseline_difference([first], [(*first[:2], "cc")])
    assert "second runs only there" in baseline_difference([first], [first, second])
    assert "another order" in baseline_difference([first, second], [second, first])


def test_shards_hold_each_mutant_once_and_shrink_towards_the_end():
    everything = mutants(1000)
    queue, shards = ShardQueue(everything), []
    while sum(map(len, shards)) < len(everything):
        shards.append(queue.take(threads=1, cluster_threads=2))
    assert [mutant for shard in shards for mutant in shard] == everything
    sizes = list(map(len, shards))
    assert sizes == sorted(sizes, reverse=True)
    assert (sizes[0], sizes[-2]) == (100, 4)
    queue.close()
    assert queue.take(threads=1, cluster_threads=2) == []


def test_a_lost_shard_is_handed_out_again_until_it_has_lost_three_workers():
    shard = mutants(2)
    queue, given_up = ShardQueue(shard), []
    for _ in range(3):
        assert queue.take(threads=1, cluster_threads=1) == shard
        given_up.append(queue.put_back(shard))
    assert given_up == [[], [], shard]


def test_trials_are_needed_up_to_the_catch_and_learn_only_from_earlier_rounds():
    baseline = SimpleNamespace(rounds=lambda: [["plain"], ["idle", "missing", "catching", "late"]])
    plan = SimpleNamespace(
        trial_in=lambda world, touched: None if world == "idle" else (world, set(touched))
    )
    outcomes = {
        0: TrialOutcome(touched={"clock"}),
        2: TrialOutcome(touched={"entropy"}),
        3: TrialOutcome(TimedOut("it never ends")),
    }
    assert list(needed_trials(plan, baseline, outcomes)) == [
        (0, ("plain", set())),
        (2, ("missing", {"clock"})),
        (3, ("catching", {"clock"})),
    ]
