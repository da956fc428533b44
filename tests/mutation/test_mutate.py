import sys

import pytest

QUICK = ("--runs", 2)


@pytest.fixture
def link(project):
    return project.copy("examples/link")


@pytest.fixture
def meter(project):
    return project.copy("tests/projects/flat_layout")


def test_every_mutant_of_the_link_example_is_flagged_with_its_evidence(link):
    result = link.run("mutate", expect=0)
    (clamp,) = [mutant for mutant in result.mutants if mutant["operator"] == "drop-clamp"]
    assert (clamp["verdict"], clamp["how"], clamp["world"]) == ("flagged", "trace", "1:0")
    assert clamp["by"] == "scenarios.py:acks"
    assert clamp["baseline_hash"] == result.scenario["hashes"][0] != clamp["hash"]
    assert (clamp["divergence"]["field"], clamp["divergence"]["expected"]) == ("ack.window", "8")
    assert {"wall-clock", "global-rng"} <= {mutant["operator"] for mutant in result.mutants}

    shown = link.run("show", clamp["id"][:8], expect=0)
    assert "min(self.window + packets, MAX_WINDOW)" in shown.output
    assert "no mutant" in link.run("show", "zzz", expect=2).output


@pytest.mark.parametrize("seed", [0, 2, 77, 123456])
def test_dropping_the_clamp_is_flagged_on_other_seeds(link, seed):
    result = link.run("mutate", "--operators", "drop-clamp", "--seed", seed, "--runs", 1)
    assert result.verdicts == {"Link.on_ack": "flagged"}


def test_a_miss_says_what_to_do_and_fails_unless_the_score_is_enough(meter):
    result = meter.run("mutate", expect=1)
    assert "no scenario takes `load` above 40" in result.output
    assert result.report["work"] == {"run": 3, "cached": 0, "pruned": 5}
    assert meter.run("mutate", "--fail-under", 20).code == 0
    assert meter.run("mutate", "--fail-under", 30).code == 1


def test_listing_runs_nothing(meter):
    meter.write({"tests/conftest.py": "open('ran', 'w')"})
    result = meter.run("mutate", "--list", expect=0)
    assert {mutant["verdict"] for mutant in result.mutants} == {None}
    assert not (meter.root / "ran").exists()


def test_a_mutant_that_the_plain_world_hides_is_flagged_in_another(project):
    project.write(
        {
            "shelf.py": """
                import os

                def titles(folder):
                    return sorted(os.listdir(folder))
                """,
            "books/a": "",
            "books/b": "",
            "scenario.py": "import shelf\ndef titles(): return shelf.titles('books')",
        }
    )
    arguments = ["shelf.py", "--scenario", "scenario.py:titles", "--operators", "drop-sort"]
    (mutant,) = project.run("mutate", *arguments, "--runs", 4, expect=0).mutants
    assert mutant["world"] != "1:0"
    pinned = project.run("mutate", *arguments, *QUICK, "--pin", "dir-order", expect=1)
    assert pinned.verdicts == {"titles": "inert"}


def test_mutants_reach_a_command(project):
    project.write(
        {
            "tool/__init__.py": "",
            "tool/__main__.py": """
                import pathlib

                def page(words):
                    return " ".join(sorted(words))

                def unused(words):
                    return " ".join(sorted(words))

                pathlib.Path("site").mkdir()
                pathlib.Path("site/index").write_text(page(["b", "a"]))
                """,
        }
    )
    command = ["--output", "site", "--", sys.executable, "-m", "tool"]
    result = project.run("mutate", "tool", "--operators", "drop-sort", *QUICK, *command)
    assert result.verdicts == {"page": "flagged", "unused": "unreached"}
    assert not (project.root / "site").exists()


def test_a_command_that_no_mutant_can_reach_is_named(meter):
    shell = ["cmd", "/c"] if sys.platform == "win32" else ["sh", "-c"]
    result = meter.run("mutate", "--runs", 1, "--", *shell, "echo same", expect=1)
    assert "so no mutant reaches it" in " ".join(result.report["warnings"])


def test_an_unstable_scenario_stops_the_run_with_its_cause(link):
    link.edit("scenarios.py", "at=step.at", "at=__import__('time').time()")
    result = link.run("mutate", *QUICK, expect=3)
    assert result.scenario["causes"] == ["clock"]
    assert {mutant["verdict"] for mutant in result.mutants} == {None}


def test_a_suite_with_no_passing_test_is_no_baseline(meter):
    meter.write({"tests/test_meter.py": "def test_it(): assert False"})
    assert "no test passes" in meter.run("mutate", expect=3).output


def test_a_conftest_that_does_not_import_is_shown(meter):
    meter.write({"tests/conftest.py": "import not_installed_here"})
    assert "not_installed_here" in meter.run("mutate", expect=3).output


def test_no_mutants_is_a_usage_error(meter):
    assert "no operator matches" in meter.run("mutate", "--operators", "drop-lock", expect=2).output


@pytest.mark.parametrize(
    ("arguments", "suggestion"),
    [
        (["--operators", "drop-srot"], "drop-sort"),
        (["--pin", "clok"], "clock"),
        (["--scenario", "scenario.py"], "scenarios.py"),
        (["--scenario", "scenarios.py:akcs"], "acks"),
        (["lnik"], "link"),
    ],
)
def test_a_misspelt_name_gets_the_nearest_right_one(link, arguments, suggestion):
    assert f"Did you mean '{suggestion}'" in link.run("mutate", *arguments, expect=2).output


def test_a_change_that_keeps_the_meaning_is_never_flagged(project):
    project.copy("tests/projects/code_shapes").write(
        {
            "same.py": '''
                import libcst as cst
                import libcst.matchers as m
                import mregtest

                @mregtest.operator("same", matches=m.Call(func=m.Name("sorted")), axes=[])
                def same(node, site):
                    """The call is wrapped, and gives what it gave."""
                    yield f"[{cst.Module([]).code_for_node(node)}][0]"
                '''
        }
    )
    result = project.run("mutate", "--plugin", "same.py", "--operators", "same", "--runs", 1)
    assert len(result.mutants) > 15
    assert {mutant["verdict"] for mutant in result.mutants} == {"survived"}


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe on Linux alone")
def test_mutants_inside_functions_need_no_fresh_import(project):
    """The test can fail only in a process that was forked after the import."""
    test = """
        import os
        import lib

        IMPORTED_BY = os.readlink("/proc/self")

        def test_order():
            assert lib.order() == [1, 2] or os.readlink("/proc/self") == IMPORTED_BY
        """
    project.write(
        {
            # Together, these two would start a thread and open a socket, which rule out a fork.
            "pytest.ini": "[pytest]\naddopts = -p xdist -p rerunfailures\n",
            "lib.py": "def order():\n    return sorted([2, 1])\n",
            "test_lib.py": test,
        }
    )
    options = ["--runs", 1, "--oracle", "assertions", "--operators", "drop-sort"]
    result = project.run("mutate", "lib.py", *options, "--isolation", "fork")
    assert result.verdicts == {"order": "flagged"}


def test_a_counter_in_the_traces_neither_flags_nor_hides_a_mutant(project):
    project.write(
        {
            "tickets.py": """
                import itertools

                numbers = itertools.count()

                def ticket():
                    return next(numbers)

                def harmless(items):
                    return next(numbers), len(str(sorted(items)))

                def harmful(items):
                    return next(numbers), sorted(items)
                """,
            "test_tickets.py": """
                import tickets

                def test_first():
                    assert tickets.ticket() >= 0

                def test_second():
                    assert tickets.harmless([2, 1]) and tickets.harmful([2, 1])
                """,
        }
    )
    result = project.run("mutate", "tickets.py", "--operators", "drop-sort", *QUICK)
    assert result.verdicts == {"harmless": "survived", "harmful": "flagged"}
    # One says that two runs are few. Windows adds three on what it cannot vary or confine.
    assert len(result.report["warnings"]) == (4 if sys.platform == "win32" else 1)
