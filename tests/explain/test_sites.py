"""`mregtest explain` names the line at fault for causes that have no mechanical fix."""

import sys
from pathlib import Path

import pytest

from mregtest.runtime.axes.environment import missing_axes
from support import Project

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


@pytest.mark.parametrize("axis", [it for it in PLANTED if it not in missing_axes(python=True)])
def test_the_first_site_is_the_line_at_fault(explained, axis):
    entry = explained.scenarios[axis]
    first = entry["sites"][0]
    assert (entry["causes"], entry["patch"]) == ([axis], None)
    assert (first["path"], first["line"]) == ("hidden.py", line_of(f"# {axis}"))


@pytest.mark.parametrize("axis", ["entropy", "address", "state"])
def test_innocent_uses_of_the_same_source_are_not_named(explained, axis):
    assert len(explained.scenarios[axis]["sites"]) == 1


def test_state_that_the_standard_library_keeps_is_found(explained):
    assert [it["line"] for it in explained.scenarios["precision"]["sites"]] == [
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


@pytest.mark.skipif(sys.platform == "win32", reason="needs sh")
def test_a_command_without_python_gets_its_cause_and_no_site(project):
    result = project.run("explain", "--runs", 2, "--apply", "--", "sh", "-c", "echo $TZ", expect=1)
    assert (result.scenario["causes"], result.scenario["sites"]) == (["timezone"], [])
    assert "nothing was written" in result.output


def test_a_stable_scenario_has_nothing_to_explain(project):
    project.write({"calm.py": "def scenario():\n    return sorted({'b', 'a'})\n"})
    entry = project.run("explain", "calm.py:scenario", "--runs", 2, expect=0).scenario
    assert (entry["verdict"], entry["sites"], entry["patch"]) == ("stable", [], None)


def test_a_search_that_fails_keeps_the_verdict(project):
    """The scenario adds a malformed note to those that the experiment reports."""
    source = """
        import gc, time

        def scenario():
            for context in gc.get_objects():
                if type(context).__name__ == "ExperimentContext":
                    context.note("site")
            return time.time()
        """
    project.write({"spoiler.py": source})
    entry = project.run("explain", "spoiler.py:scenario", "--runs", 2, expect=1).scenario
    assert (entry["verdict"], entry["causes"], entry["sites"]) == ("unstable", ["clock"], [])
    assert "The search for sites failed (KeyError" in entry["reason"]
