"""A test's trace holds each kind of output, and nothing that correct code leaves open."""

import re

import pytest

from mregtest.worlds import native
from support import REPOSITORY, Project

OUTLETS = re.findall(
    r"def (to_\w+)", (REPOSITORY / "tests/projects/outputs/outlets.py").read_text(encoding="utf-8")
)
TRACED = [name for name in OUTLETS if name != "to_log"]


def outputs_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("outputs") / "project").copy("tests/projects/outputs")


@pytest.fixture(scope="module")
def mutated(tmp_path_factory):
    options = ["--full-baseline", "--operators", "drop-sort", "--runs", 2]
    return outputs_project(tmp_path_factory).run("mutate", *options)


@pytest.fixture(scope="module")
def with_bugs(tmp_path_factory):
    project = outputs_project(tmp_path_factory)
    project.edit("outlets.py", "sorted(TAGS)", "list(TAGS)")
    return project.run("replay", "test_outlets.py", "--runs", 2, expect=1).scenarios


def mutant_in(result, function):
    (mutant,) = [one for one in result.mutants if one["function"].endswith(function)]
    return mutant


def test_a_dropped_sort_is_flagged_in_every_kind_of_output(mutated):
    caught_by = {name: mutant_in(mutated, name)["by"] for name in TRACED}
    assert caught_by == {name: f"test_outlets.py::test_{name}" for name in TRACED}


def test_the_correct_code_is_stable_and_trusted_fully(mutated):
    assert {
        name: entry["divergence"]
        for name, entry in mutated.scenarios.items()
        if (entry["verdict"], entry["trust"]) != ("stable", "trace")
    } == {}


def test_a_miss_in_a_log_line_says_so(mutated):
    mutant = mutant_in(mutated, "to_log")
    assert mutant["verdict"] == "survived"
    assert "only a log line" in mutant["reason"]


def test_each_real_bug_is_unstable_with_its_cause(with_bugs):
    unstable = {name: entry["causes"] for name, entry in with_bugs.items() if entry["causes"]}
    assert unstable == {f"test_{name}": ["hash-order"] for name in TRACED}


@pytest.mark.parametrize(
    ("function", "event", "field", "words"),
    [
        ("to_mock", 0, "call.mock.prompt", ""),
        ("to_list", 0, "changed.to_list.items[", ""),
        ("to_archive", 1, 'file["<tmp>/out.zip"]', "zip member order"),
        ("to_large_file", 1, 'file["<tmp>/out.txt"]', "line 9001"),
        ("to_large_value", 0, "return.to_large_value[9000].tags[", ""),
        ("to_late_call", 7000, "return.to_late_call[", ""),
    ],
)
def test_a_difference_is_placed_exactly(mutated, with_bugs, function, event, field, words):
    for entry in (mutant_in(mutated, function), with_bugs[f"test_{function}"]):
        divergence = entry["divergence"]
        assert (divergence["event"], divergence["field"][: len(field)]) == (event, field)
        assert words in divergence["actual"]


def test_what_the_verdict_does_not_cover_is_said_beside_it(mutated):
    remarks = {
        name: entry["reason"] for name, entry in mutated.scenarios.items() if entry["reason"]
    }
    assert list(remarks) == ["test_an_open_order"]
    assert "depend on their order" in remarks["test_an_open_order"]
    unvaried = {name for name, entry in mutated.scenarios.items() if entry["unvaried"]}
    assert unvaried == (set() if native.IS_BUILT else {"test_to_file_of_a_program"})


def test_a_copy_of_the_environment_holds_no_folder_that_differs_from_worker_to_worker(project):
    library = """
        import os
        def launch(start):
            start({name: os.environ[name] for name in ("MREGTEST_WORKER_DIR", "PYTHONPATH")})
        """
    tests = "import lib\ndef test_launch(): lib.launch(lambda variables: None)"
    project.write({"lib.py": library, "test_lib.py": tests})
    result = project.run("replay", "pytest", "--runs", 2, expect=0)
    assert result.scenarios["test_launch"]["verdict"] == "stable"
