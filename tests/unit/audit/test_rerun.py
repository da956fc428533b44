"""Which mutants of a checkout count against a packet that lacks them."""

import pytest

from mregtest.packets.rerun import left_out


def report(version, *mutants, since=None):
    entries = [{"id": name, "path": path} for name, path in mutants]
    return {"version": version, "settings": {"since": since}, "mutants": entries}


AGAIN = report("2", ("listed", "old.py"), ("further", "old.py"), ("added", "new.py"))


@pytest.mark.parametrize(
    ("version", "since", "expected"),
    [("2", None, ["further", "added"]), ("1", None, ["added"]), ("2", "main", [])],
)
def test_only_another_release_may_lack_a_mutant_of_an_audited_file(version, since, expected):
    audit = report(version, ("listed", "old.py"), since=since)
    assert left_out(audit, {"old.py"}, AGAIN) == expected
