"""The records of tests: those of the first release still guard, and private names move none."""

from support import files_of

REPLAY = ("replay", "test_stock.py", "--runs", 1)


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
    assert all(b'"format": 2' in record for record in files_of(project.root / "replays").values())
    project.edit("stock.py", '"b,a"', '"a,b"')
    project.edit("stock.py", "_above", "_upper")
    for name in ("stock.py", "test_stock.py"):
        project.edit(name, "_rest", "_remaining")
    assert verdicts(project.run(*REPLAY, expect=1)) == {
        "test_values": "stable",
        "test_many_calls": "stable",
        "test_outputs": "changed",
    }
