from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mregtest.reports.schema import CAUGHT, MISSED
from mregtest.reports.scoring import blocks_audit, scored, scored_audit


def result_of(verdicts, *, fail_under=None, exit_code=0, scenarios=(), rule=scored):
    report = {
        "mutants": [{"verdict": verdict} for verdict in verdicts],
        "scenarios": list(scenarios),
        "settings": {"fail_under": fail_under},
        "exit_code": exit_code,
    }
    given = deepcopy(report)
    result = rule(report)
    assert report == given
    return result["summary"]["score"], result["exit_code"]


@pytest.mark.parametrize(
    ("verdicts", "options", "expected"),
    [
        (["flagged", "timeout"], {}, (100, 0)),
        (["flagged", "survived", "inert", "unreached"], {}, (25, 1)),
        (["flagged", "survived"], {"fail_under": 50}, (50, 0)),
        (["flagged", "survived"], {"fail_under": 50.1}, (50, 1)),
        (["ignored", None], {"fail_under": 100}, (None, 0)),
        (["flagged", "error"], {"fail_under": 0}, (100, 70)),
        (["error"], {"exit_code": 3}, (None, 3)),
    ],
)
def test_the_score_and_the_exit_code(verdicts, options, expected):
    assert result_of(verdicts, **options) == expected


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.sampled_from([*CAUGHT, *MISSED])), st.none() | st.integers(0, 100))
def test_a_catch_raises_the_score_and_an_ignored_mutant_changes_nothing(verdicts, fail_under):
    missed = result_of([*verdicts, "survived"], fail_under=fail_under)
    caught = result_of([*verdicts, "flagged"], fail_under=fail_under)
    assert 0 <= missed[0] < caught[0] <= 100
    assert caught[1] <= missed[1]
    assert result_of(["ignored", *verdicts, "flagged"], fail_under=fail_under) == caught


@pytest.mark.parametrize(
    ("kind", "verdict", "trust", "blocks"),
    [
        ("function", "stable", "trace", False),
        ("function", "skipped", None, False),
        ("function", "unstable", "left-out", True),
        ("test", "unstable", None, True),
        ("test", "unstable", "world", False),
        ("test", "error", "left-out", False),
        ("test", "changed", "outcome", True),
    ],
)
def test_only_an_ordinary_test_is_excused_from_an_audit(kind, verdict, trust, blocks):
    assert blocks_audit({"kind": kind, "verdict": verdict, "trust": trust}) == blocks


@pytest.mark.parametrize(
    ("verdicts", "before", "after"), [(["flagged"], 0, 1), ([], 3, 1), (["error"], 0, 70)]
)
def test_an_unstable_scenario_fails_an_audit_whatever_its_mutants_did(verdicts, before, after):
    unstable = {"kind": "function", "verdict": "unstable", "trust": None}
    assert (
        result_of(verdicts, exit_code=before, scenarios=[unstable], rule=scored_audit)[1] == after
    )
