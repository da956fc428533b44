from types import SimpleNamespace

from mregtest.audit.budget import judge_until
from mregtest.judge.decisions import Decisions


def test_a_budget_is_used_up_and_overrun_by_one_mutant_at_most():
    now = 0

    def judge(batch):
        nonlocal now
        now += 3 * len(batch)
        decisions = Decisions({mutant.id: None for mutant in batch})
        decisions.work["run"] = len(batch)
        return decisions

    mutants = [SimpleNamespace(id=number, ignored=None) for number in range(1000)]
    assert list(judge_until(1000, mutants, judge, lambda: now).verdicts) == list(range(334))
    assert len(judge_until(10**6, mutants, judge, lambda: now).verdicts) == 1000
