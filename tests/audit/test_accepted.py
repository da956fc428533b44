import pytest

from mregtest._errors import UsageError
from mregtest.mutate.accepted import AcceptedTest, read_accepted
from mregtest.project.settings import Settings
from support import REPOSITORY

SAMPLE = (REPOSITORY / "tests/samples/evidence/accepted-1.json").read_text()


def test_a_miss_is_accepted_until_it_is_stale(limits):
    limits.edit("scenarios.py", "cap(100)", "cap(10)")
    limits.edit("scenarios.py", "floor(0), ", "")
    cap, floor, width = (mutant["id"] for mutant in limits.run("mutate", expect=1).mutants)
    assert "--reason" in limits.run("accept", cap, expect=2).output
    assert "is flagged" in limits.run("accept", width, "--reason", "no", expect=2).output
    limits.run("accept", cap[:6], "--reason", "loads stay low", expect=0)
    limits.run("accept", "--all", "--reason", "adopted", expect=0)

    limits.edit("limits/__init__.py", "def cap", "UNRELATED = 1\n\n\ndef cap")
    result = limits.run("audit", expect=0)
    assert [(mutant["verdict"], mutant["reason"]) for mutant in result.mutants[:2]] == [
        ("ignored", "accepted: loads stay low"),
        ("ignored", "accepted: adopted"),
    ]
    assert result.report["stale_accepted"] == []

    limits.edit("scenarios.py", "cap(10)", "cap(100)")
    limits.edit("limits/__init__.py", "max(load, 2)", "load")
    result = limits.run("mutate", expect=0)
    assert result.report["stale_accepted"] == sorted([cap, floor])
    assert floor in result.output
    limits.run("accept", "--prune", expect=0)
    assert read_accepted(Settings(root=limits.root)).misses == []
    again = limits.run("mutate", expect=0).report
    assert (again["stale_accepted"], again["work"]["run"]) == ([], 0)


def test_an_acceptance_follows_its_expression_and_no_other(project):
    line = '    logging.debug("%s", sorted(items))\n'
    code = f"import logging\ndef report(items):\n{line}"
    scenario = "import lib\ndef run():\n    lib.report([2, 1])\n"
    project.write({"lib.py": code, "check.py": scenario})
    audit = ("audit", "lib.py", "--scenario", "check.py:run", "--runs", 1)
    project.run(*audit, expect=1)
    project.run("accept", "--all", "--reason", "only for the log", expect=0)

    project.write({"lib.py": code.replace("items", "names")})
    hashed, unsorted = project.run(*audit, expect=1).mutants
    assert unsorted["verdict"] == "ignored"
    assert f"mregtest accept {hashed['id']} --reason 'only for the log'" in hashed["reason"]

    project.write({"lib.py": code.replace(line, "    repr(sorted(items))\n" + line)})
    result = project.run(*audit, expect=1)
    assert [mutant["verdict"] for mutant in result.mutants] == ["survived", "ignored"]
    assert [miss["id"] for miss in result.report["audit"]["new"]] == [result.mutants[0]["id"]]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_the_samples_open(project, version):
    sample = (REPOSITORY / f"tests/samples/evidence/accepted-{version}.json").read_text()
    project.write({"replays/accepted.json": sample.replace("\n", "\r\n")})
    accepted = read_accepted(Settings(root=project.root))
    test = AcceptedTest("loads stay low", ("clock",) if version > 2 else None)
    assert accepted.tests == ({"test_limits.py::test_time": test} if version > 1 else {})
    (entry,) = accepted.misses
    assert (entry.function, entry.reason) == ("cap", "loads stay low")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SAMPLE.replace('"format": 1', '"format": 99'), "newer mregtest"),
        ("<<<<<<< HEAD\n" + SAMPLE, "not valid JSON"),
        (SAMPLE.replace("loads stay low", " "), "entry 1 .* has no 'reason'"),
        ('{"format": 1, "accepted": 3}', "no list"),
    ],
    ids=["newer", "conflict", "no reason", "no list"],
)
def test_a_bad_file_is_refused(project, text, message):
    project.write({"replays/accepted.json": text})
    with pytest.raises(UsageError, match=message):
        read_accepted(Settings(root=project.root))
