import pytest

from mregtest.model.errors import UsageError
from mregtest.model.settings import Settings
from mregtest.mutation.accepted import read_accepted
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
    assert read_accepted(Settings(root=limits.root)) == {}
    again = limits.run("mutate", expect=0).report
    assert (again["stale_accepted"], again["work"]["run"]) == ([], 0)


def test_the_sample_opens(project):
    project.write({"replays/accepted.json": SAMPLE.replace("\n", "\r\n")})
    (entry,) = read_accepted(Settings(root=project.root)).values()
    assert (entry.function, entry.reason) == ("cap", "loads stay low")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SAMPLE.replace('"format": 1', '"format": 2'), "newer mregtest"),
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
