"""Each project under tests/projects marks the verdict of each line as `# => verdict`."""

import os
import re
import shutil
import subprocess
import sys

import psutil
import pytest

from support import REPOSITORY, Project, files_of, not_on_windows

MARK = re.compile(r"# => (\w+)$")
PROJECTS = REPOSITORY / "tests" / "projects"
UNMARKED = {"gated", "imported_by_pytest", "like_pytest", "outputs"}
MARKED = sorted({path.name for path in PROJECTS.iterdir()} - UNMARKED)


def expected(root):
    return sorted(
        (path.relative_to(root).as_posix(), number, mark[1])
        for path in root.rglob("*.py")
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        if (mark := MARK.search(line))
    )


def found(result):
    return sorted((mutant["path"], mutant["line"], mutant["verdict"]) for mutant in result.mutants)


def processes_naming(root):
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if str(root) in (process.info["cmdline"] or ())
    ]


@pytest.mark.parametrize("name", MARKED)
def test_verdicts_are_as_marked_and_the_tree_is_left_alone(project, name):
    before = files_of(project.copy(f"tests/projects/{name}").root)
    result = project.run("mutate", "--runs", 3)
    assert found(result) == expected(project.root), result.output
    assert files_of(project.root) == before
    assert not processes_naming(project.root)


@not_on_windows("it is about fork servers")
@pytest.mark.parametrize(
    "name", ["single_module", pytest.param("test_styles", marks=pytest.mark.thorough)]
)
def test_fork_spawn_and_any_number_of_jobs_agree(project, name):
    project.copy(f"tests/projects/{name}")
    forked = project.run("mutate", "--no-cache", "--runs", 3, "--jobs", 3)
    spawned = project.run("mutate", "--no-cache", "--runs", 3, "--jobs", 1, "--isolation", "spawn")
    assert forked.mutants == spawned.mutants
    assert forked.report["scenarios"] == spawned.report["scenarios"]


def test_the_reference_agrees_but_may_call_an_inert_mutant_a_survivor(project):
    project.copy("tests/projects/flat_layout")
    result = project.run("mutate", "--reference", "--runs", 1)
    blur = {"inert": "survived"}
    assert [(*place, blur.get(verdict, verdict)) for *place, verdict in found(result)] == [
        (*place, blur.get(verdict, verdict)) for *place, verdict in expected(project.root)
    ]
    assert result.report["work"]["pruned"] == 0


def test_the_assertions_oracle_agrees_with_the_diff_and_plain_pytest(project, tmp_path):
    project.copy("tests/projects/test_styles")
    (project.root / "tests" / "test_broken.py").unlink()
    project.edit("tests/test_podium.py", "strict=True", "strict=False")
    result = project.run("mutate", "--oracle", "assertions", "--runs", 1)
    assert {mutant["verdict"] for mutant in result.mutants} == {"flagged", "survived", "unreached"}
    for mutant in result.mutants:
        copy = shutil.copytree(project.root, tmp_path / mutant["id"])
        Project(copy).patch(mutant["diff"])
        environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        plain = subprocess.run([sys.executable, "-m", "pytest"], cwd=copy, env=environment)
        assert (plain.returncode != 0) == (mutant["verdict"] == "flagged"), mutant["diff"]


@not_on_windows("under Wine, `platform` starts a program")
def test_no_plugin_makes_the_runs_take_turns(project):
    project.copy("tests/projects/pytest_plugins")
    result = project.run(
        "replay", "tests/test_podium.py::test_benchmark", "--runs", 2, "--jobs", 2, "-vv"
    )
    assert (result.scenario["verdict"], result.workers) == ("stable", 2)


def test_a_long_line_does_not_hide_the_error_with_which_pytest_stops(project):
    plugin = "raise ValueError('the cause' + chr(10) + 'x' * 9000)"
    project.write({"plugin.py": plugin, "pytest.ini": "[pytest]\naddopts = -p plugin\n"})
    result = project.run("replay", "pytest", "--runs", 1, env={"PYTHONPATH": "."})
    assert "ValueError: the cause" in result.output


@not_on_windows("it needs time zones")
def test_each_test_is_used_as_far_as_it_can_be_trusted(project):
    result = project.copy("tests/projects/untrusted_tests").run("mutate", "--strict", expect=3)
    assert {name: entry["trust"] for name, entry in result.scenarios.items()} == {
        "test_depends_on_the_clock": "world",
        "test_depends_on_addresses": "outcome",
        "test_differs_within_one_world": "outcome",
        "test_fails_in_some_worlds": "world",
        "test_ends_its_process": "left-out",
        "test_after_the_end": "trace",
    }
    assert "test_fails_in_some_worlds" in result.output


def test_one_run_is_too_few_to_spot_an_unsteady_test_yet_it_flags_nothing(project):
    project.copy("tests/projects/untrusted_tests")
    result = project.run("mutate", "--runs", 1)
    assert result.verdicts == {"harmless": "survived", "stamped": "flagged"}
    assert "test_differs_within_one_world" in " ".join(result.report["warnings"])


def test_a_package_that_pytest_imports_is_mutated_for_the_tests_alone(project):
    result = project.copy("tests/projects/imported_by_pytest").run("mutate", "--runs", 1)
    verdicts = {mutant["verdict"] for mutant in result.mutants}
    assert "flagged" in verdicts
    assert "error" not in verdicts
    assert all(os.path.isabs(mutant["path"]) for mutant in result.mutants)


def test_an_installed_copy_and_stale_bytecode_do_not_hide_the_mutant(project, tmp_path):
    project.copy("tests/projects/src_layout")
    installed = shutil.copytree(project.root / "src", tmp_path / "site-packages")
    source = project.root / "src" / "podium" / "__init__.py"
    text = source.read_text()
    source.write_text("def ranked(scores): raise RuntimeError('stale')")
    unchecked = ["--invalidation-mode", "unchecked-hash"]
    subprocess.run([sys.executable, "-m", "compileall", *unchecked, source], check=True)
    source.write_text(text)
    result = project.run("mutate", "src/podium", env={"PYTHONPATH": str(installed)})
    assert result.verdicts == {"ranked": "flagged"}


def test_source_text_as_people_save_it(project):
    body = "def größe(items):\n    return 'é', sorted(items)\n"
    files = {
        "crlf": body.replace("\n", "\r\n").encode(),
        "bom": body.encode("utf-8-sig"),
        "latin": f"# coding: latin-1\n{body}".encode("latin-1"),
        "tabs": f"class A:\n\tpass\n\f\n{body}".replace("    ", "\t").encode(),
        "größe": body.rstrip().encode(),
    }
    project.root = project.root.rename(project.root.with_name("my prøject"))
    project.write({f"texts/{name}.py": data for name, data in files.items()})
    project.write(
        {
            "pyproject.toml": "",
            "texts/__init__.py": "",
            "texts/broken.py": "def (:\n    sorted(x)\n",
            "test_texts.py": f"""
                import importlib
                import pytest

                @pytest.mark.parametrize("name", {list(files)})
                def test_it(name):
                    assert importlib.import_module("texts." + name).größe([2, 1])
                """,
        }
    )
    result = project.run("mutate", "--operators", "drop-sort", "--runs", 3, expect=0)
    assert [mutant["verdict"] for mutant in result.mutants] == ["flagged"] * len(files)
    assert {entry["trust"] for entry in result.report["scenarios"]} == {"trace"}
    assert "texts/broken.py" in " ".join(result.report["warnings"])


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is from Python 3.12")
def test_the_newest_syntax(project):
    project.write(
        {
            "modern.py": """
                type Pair[T] = tuple[T, T]

                class Box[T]:
                    def ranked[U](self, items: list[U]) -> str:
                        return f"{T.__name__} {U.__name__} {sorted(items)!r:>{"9"}}"
                """,
            "test_modern.py": """
                from modern import Box

                def test_it():
                    assert Box().ranked([2, 1])
                """,
        }
    )
    result = project.run("mutate", "modern.py", "--operators", "drop-sort", "--runs", 1)
    assert result.verdicts == {"Box.ranked": "flagged"}
