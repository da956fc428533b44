import pytest

from mregtest.cli.printing import print_mutant, print_report
from mregtest.reports.diagnosis import scenario_diagnosis
from reports.builders import (
    SOURCE,
    digest,
    every_verdict,
    hostile,
    mutant,
    report,
    scenario,
    unstable,
)


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("COLUMNS", "20")

    def show(value, draw=print_report):
        draw(value)
        return capsys.readouterr().out

    return show


def test_a_miss_has_its_id_place_diff_and_advice(printed):
    miss = mutant("inert", replacement="load + " * 80 + "0")
    text = printed(report([mutant("flagged"), miss]))
    assert f"inert  {miss['id']}  drop-clamp  pkg/link.py:3" in text
    assert f"\n{miss['diff']}=> no scenario takes `load` above 40\n" in text
    assert ["drop-clamp", "2", "1", "0", "1", "0", "50%"] in map(str.split, text.splitlines())
    assert text.endswith("Score 50%: 1 of 2 mutants caught, 1 missed.\n")


def test_one_miss_never_rounds_to_a_full_score(printed):
    text = printed(report([mutant("flagged")] * 9999 + [mutant("inert")], fail_under=100))
    assert text.endswith(
        "Score 99.9%: 9,999 of 10,000 mutants caught, 1 missed. That is below 100%.\n"
    )


def test_an_audit_leads_with_what_changed(printed):
    text = printed(every_verdict())
    first, new, fixed, *_, last = text.splitlines()
    assert first.startswith("Audit 3 failed: scenarios.py:order depends on the world; 1 new miss")
    assert "1 fixed. The budget left 1 of 9 mutants" in first
    assert new.split()[:2] == ["new", mutant("inert")["id"]]
    assert fixed.split()[:2] == ["fixed", mutant("flagged")["id"]]
    assert last.endswith("1 ignored, 1 in error, 1 not run. 1 scenario failed the stability check.")
    assert "quarantined" in text
    assert "postponed" in text


def test_a_failing_scenario_carries_all_its_evidence(printed):
    site = {"path": "pkg/link.py", "line": 4}
    entry = unstable(
        reason="a set is iterated",
        missing_axes=["host"],
        sites=[{**site, "stack": [site, {"path": "scenarios.py", "line": 9}]}],
        patch=mutant(None)["diff"],
    )
    sources = {"pkg/link.py": SOURCE}
    text = printed(report([], [entry], command="explain", sources=sources))
    assert text.startswith(scenario_diagnosis(entry, sources))
    for fact in (
        "unstable  scenarios.py:order  3 distinct hashes in 4 runs\n  a set is iterated",
        "cause      hash-order",
        "run 2, event 17, field ack.window\n  expected   40\n  actual     41",
        "not varied host",
        "mregtest replay scenarios.py:order --world 1:2\n",
        "pkg/link.py:4\n               return sorted({window, len(label)})",
        "from     scenarios.py:9",
        f"\n{entry['patch']}",
    ):
        assert fact in text
    assert text.endswith("0 of 1 scenario stable, 1 unstable.\n")


def test_many_stable_tests_take_one_line(printed):
    tests = [scenario(f"tests/test_a.py::test_{index}") for index in range(3000)]
    text = printed(report([], [scenario(), *tests], command="replay", exit_code=0))
    assert text.splitlines() == [
        f"stable  scenarios.py:acks  4 of 4 runs gave {digest('A')[:16]}",
        "stable  3,000 tests  4 runs each",
        "",
        "3,001 of 3,001 scenarios stable.",
    ]


def test_a_remark_on_many_tests_is_made_once(printed):
    tests = [scenario(f"tests/test_a.py::test_{index}", reason="replaced") for index in range(50)]
    text = printed(report([], tests, command="record", warnings=["not collected"]))
    assert text.count("replaced") == 1
    assert "    and 38 more\n" in text
    assert text.endswith("50 scenarios recorded. The run failed all the same: see the warnings.\n")


def test_less_trusted_tests_are_listed_and_diagnosed_only_when_they_stop_the_run(printed):
    tests = [unstable("tests/test_a.py::test_order", trust="world", reason="it varies")]
    lenient = printed(report([mutant("flagged")], tests, exit_code=0))
    assert (
        "1 test compared world by world\n  it varies\n    tests/test_a.py::test_order  hash"
        in lenient
    )
    assert "reproduce" not in lenient
    strict = printed(report([], tests, exit_code=3))
    assert "reproduce" in strict
    assert strict.endswith("No usable baseline, so no mutant was judged.\n")


def test_checks_show_their_actions(printed):
    checks = [
        {"name": "determinism", "passed": True, "reason": None, "actions": []},
        {"name": "atomicity", "passed": False, "reason": "it moved", "actions": ["Put(1)", "Bad"]},
        {"name": "model-alignment", "passed": None, "reason": "no model", "actions": []},
    ]
    lines = printed(report([], [], command="conform", checks=checks)).splitlines()
    assert [" ".join(line.split()) for line in lines if line] == [
        "passed determinism",
        "failed atomicity",
        "it moved",
        "1. Put(1)",
        "2. Bad",
        "not run model-alignment",
        "no model",
        "1 of 3 checks passed, 1 failed, 1 not run.",
    ]


def test_a_list_has_one_line_for_each_mutant(printed):
    entry = mutant(None)
    assert printed(report([entry], [], exit_code=0, work=None)).splitlines() == [
        f"{entry['id']}  pkg/link.py:3  drop-clamp  min(load, 40)  ->  load",
        "",
        "1 mutant in 1 file, not run.",
    ]


def test_a_list_keeps_the_change_in_view_in_long_code(printed):
    start = "merge(" + "left, " * 20
    entry = {**mutant(None), "original": f"{start}1)", "replacement": f"{start}2)"}
    assert "...ft, left, 1)  ->  ...ft, left, 2)" in printed(report([entry], [], work=None))


def test_warnings_include_stale_acceptances(printed):
    text = printed(report(warnings=["no fork"], stale_accepted=["abc123"]))
    no_fork, stale = [line for line in text.splitlines() if line.startswith("warning: ")]
    assert "no fork" in no_fork
    assert "abc123" in stale


def test_one_mutant_shows_what_flagged_it(printed):
    text = printed(mutant("flagged"), print_mutant)
    for fact in (
        "scenarios.py:acks in world 1:2",
        "event 17",
        digest("baseline"),
        digest("mutant"),
    ):
        assert fact in text


def test_project_text_cannot_drive_the_terminal(printed, monkeypatch):
    plain = printed(hostile())
    assert "[red]x[/] \\x1b[2J\\u202e" in plain
    assert "\x1b" not in plain
    monkeypatch.setenv("FORCE_COLOR", "1")
    coloured = printed(hostile())
    assert "\x1b[31m" in coloured
    assert "\x1b[2J" not in coloured
