"""`mregtest explain` names the line at fault for causes that have no mechanical fix."""

from pathlib import Path

import pytest

from mregtest.worlds.environment import missing_axes
from support import Project, not_on_windows

pytestmark = pytest.mark.thorough

SOURCE = (Path(__file__).parent / "projects" / "hidden.py").read_text(encoding="utf-8")
LINES = SOURCE.split("\n")
PLANTED = ("entropy", "timezone", "host", "path", "address", "schedule", "state")


def line_of(text):
    (number,) = [number for number, line in enumerate(LINES, 1) if line.endswith(text)]
    return number


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hidden") / "project").write({"hidden.py": SOURCE})
    return project.run("explain", "hidden.py", "--runs", 2, expect=1)


@pytest.mark.parametrize(
    "axis", [axis for axis in PLANTED if axis not in missing_axes(python=True)]
)
def test_the_first_site_is_the_line_at_fault(explained, axis):
    entry = explained.scenarios[axis]
    first = entry["sites"][0]
    assert (entry["causes"], entry["patch"]) == ([axis], None)
    assert (first["path"], first["line"]) == ("hidden.py", line_of(f"# {axis}"))


@pytest.mark.parametrize("axis", ["entropy", "address", "state"])
def test_innocent_uses_of_the_same_source_are_not_named(explained, axis):
    assert len(explained.scenarios[axis]["sites"]) == 1


def test_state_that_the_standard_library_keeps_is_found(explained):
    assert [site["line"] for site in explained.scenarios["precision"]["sites"]] == [
        line_of("# precision")
    ]


def test_a_shared_helper_comes_with_the_callers_that_matter(explained):
    expected = [line_of("return time.time()"), line_of("or now())"), line_of("# clock")]
    sites = explained.scenarios["clock"]["sites"]
    assert [site["line"] for site in sites] == expected
    assert [frame["line"] for frame in sites[0]["stack"]] == expected


def test_without_a_patch_the_reason_says_what_to_do(explained):
    assert "run.rng" in explained.scenarios["entropy"]["reason"]
    assert "hidden.Style.__init__.__defaults__[0]." in explained.scenarios["state"]["reason"]
    assert "options.update(changes)" in explained.output


@not_on_windows("it needs time zones")
def test_a_command_without_python_gets_its_cause_and_no_site(project):
    result = project.run("explain", "--runs", 2, "--apply", "--", "sh", "-c", "echo $TZ", expect=1)
    assert (result.scenario["causes"], result.scenario["sites"]) == (["timezone"], [])
    assert "nothing was written" in result.output


def test_a_stable_scenario_has_nothing_to_explain(explained):
    entry = explained.scenarios["stable"]
    assert (entry["verdict"], entry["sites"], entry["patch"]) == ("stable", [], None)


@pytest.mark.thorough
def test_the_exit_code_is_0_when_all_is_stable(project):
    project.write({"hidden.py": SOURCE})
    result = project.run("explain", "hidden.py:stable", "--runs", 2, expect=0)
    assert result.scenario["verdict"] == "stable"


def test_a_search_that_fails_keeps_the_verdict(explained):
    entry = explained.scenarios["malformed_note"]
    assert (entry["verdict"], entry["causes"], entry["sites"]) == ("unstable", ["clock"], [])
    assert "The search for sites failed (KeyError" in entry["reason"]
