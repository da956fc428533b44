from collections import Counter

from mregtest.judge.decisions import Decisions


def test_added_decisions_join_one_set_and_no_other():
    total, faced = Decisions(), {"tests": 3, "worlds": 10}
    for mutant in ("a", "b"):
        total.add(
            Decisions({mutant: "missed"}, Counter(run=1), {mutant: "test_it"}, {mutant: faced})
        )
    assert total == Decisions(
        verdicts={"a": "missed", "b": "missed"},
        work=Counter(run=2),
        nearest={"a": "test_it", "b": "test_it"},
        faced={"a": faced, "b": faced},
    )
    assert Decisions() == Decisions({}, Counter(), {}, {})
