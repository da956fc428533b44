"""An accepted test is excused only for the causes that are stored with it."""

import pytest

from mregtest.mutate.accepted import AcceptedFile, AcceptedTest, with_accepted
from mregtest.replay.scenario_entries import blank_entry

NAME = "test_a.py::test_it"


@pytest.mark.parametrize(
    ("causes", "accepted", "reason"),
    [
        (["clock"], "it only logs", None),
        (["clock", "entropy"], None, "it is accepted only for clock, and not for entropy."),
        ([], None, "it is accepted only for clock, and this run has not found its cause."),
    ],
)
def test_another_cause_is_named_only_if_the_run_found_it(causes, accepted, reason, tmp_path):
    entry = blank_entry(NAME, "test", "unstable") | {"hashes": ["a", "b"], "causes": causes}
    report = {"mutants": [], "scenarios": [entry], "warnings": []}
    file = AcceptedFile(tests={NAME: AcceptedTest("it only logs", ("clock",))})
    (marked,) = with_accepted(report, file, tmp_path, [], {}, [])["scenarios"]
    assert (marked.get("accepted"), marked["reason"]) == (accepted, reason)
