"""The records of tests: those of earlier releases still guard, and private names move none."""

from support import files_of

REPLAY = ("replay", "test_stock.py", "--runs", 1)
REPLAY_ALL = ("replay", "--runs", 1)


def verdicts(result):
    return {name: entry["verdict"] for name, entry in result.scenarios.items()}


def test_a_record_in_format_1_guards_what_it_held_until_it_is_renewed(project):
    project.copy("tests/samples/recorded_tests")
    project.edit("stock.py", '"a,b"', '"b,a"')
    held = project.run(*REPLAY, expect=0)
    assert all("format 1" in entry["reason"] for entry in held.scenarios.values())

    project.edit("stock.py", "return [7,", "return [8,")
    changed = project.run(*REPLAY, expect=1).scenarios["test_values"]
    assert (changed["verdict"], changed["divergence"]["field"]) == ("changed", "return.rows[0]")

    project.run("record", "test_stock.py", "--runs", 1, expect=0)
    assert all(b'"format": 3' in record for record in files_of(project.root / "replays").values())
    project.edit("stock.py", '"b,a"', '"a,b"')
    project.edit("stock.py", "_above", "_upper")
    for name in ("stock.py", "test_stock.py"):
        project.edit(name, "_rest", "_remaining")
    assert verdicts(project.run(*REPLAY, expect=1)) == {
        "test_values": "stable",
        "test_many_calls": "stable",
        "test_outputs": "changed",
    }


def test_records_and_a_lock_in_format_2_guard_what_they_held(project):
    project.copy("tests/samples/recorded_in_format_2")
    held = project.run(*REPLAY_ALL, expect=0)
    assert all("format 2" in entry["reason"] for entry in held.scenarios.values())
    project.run("gate", "check", expect=0)

    project.edit("depot.py", "min(weight, 40)", "weight")
    changed = project.run(*REPLAY_ALL, expect=1).scenarios["test_packed"]
    assert changed["divergence"]["field"] == "return.packed.weight"
    assert project.run("gate", "check", expect=1).scenario["divergence"]["actual"] == "50"


def test_a_record_in_format_3_outlasts_a_rename_and_a_new_order_of_assignments(project):
    project.copy("tests/samples/recorded_in_format_2")
    project.write({"pyproject.toml": '[tool.mregtest]\nreplays = "replays_in_format_3"'})
    project.edit("depot.py", 'self.label = "fragile"', "pass")
    project.edit("depot.py", "self.weight =", 'self.label = "fragile"\n        self.weight =')
    project.edit("depot.py", "_lid", "_top")
    assert not any(one["reason"] for one in project.run(*REPLAY_ALL, expect=0).scenarios.values())

    project.edit("depot.py", '_top = "a"', '_top = "c"')
    changed = project.run(*REPLAY_ALL, expect=1).scenarios["test_packed"]["divergence"]
    assert (changed["field"], changed["actual"]) == ("return.packed._top", "'c'")
