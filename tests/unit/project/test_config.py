import os
import re

import pytest

from mregtest._errors import UsageError
from mregtest.project.config import load_settings
from mregtest.project.settings import Command
from support import REPOSITORY


@pytest.fixture
def load(project):
    def load(config="", **overrides):
        project.write({"pyproject.toml": f"[tool.mregtest]\n{config}"})
        return load_settings(project.root, overrides)

    return load


@pytest.mark.parametrize("marker", ["pyproject.toml", "setup.py", "tox.ini", ".git/HEAD"])
def test_the_root_is_the_nearest_marked_folder(project, marker):
    project.write({"setup.cfg": "", f"inner/{marker}": "", "inner/a/b.py": ""})
    assert load_settings(project.root / "inner/a", {}).root == project.root / "inner"


def test_every_example_in_the_manual_loads(project):
    manual = (REPOSITORY / "docs/config.md").read_text(encoding="utf-8")
    project.write({"pyproject.toml": "".join(re.findall(r"```toml\n(.*?)```", manual, re.S))})
    settings = load_settings(project.root, {})
    assert (settings.packages, settings.default_runs, settings.fail_under) == (
        ("src/link",),
        20,
        90,
    )
    assert settings.outputs == {"html": str(project.root / "build/mregtest.html")}
    assert settings.commands["site"] == Command(
        argv=("python", "build.py", "--title", "My site"),
        output=("public",),
        ignore=("stdout",),
        pin=("timezone",),
    )


def test_both_spellings_of_a_list_add_up(load):
    settings = load('scenario = "a.py:f"\nscenarios = ["t[1,2]"]\npackage = "p"\npaths = ["q"]')
    assert (settings.scenarios, settings.packages) == (("a.py:f", "t[1,2]"), ("p", "q"))


def test_a_pasted_command_is_split_at_its_no_break_spaces(load):
    settings = load("commands.a = 'make\N{NO-BREAK SPACE}site #1'")
    assert settings.commands["a"].argv == ("make", "site", "#1")


def test_raw_values_are_parsed(load):
    settings = load(world="1:7", shard="1/3", budget="1h30m", operators=("a, b", "c"))
    assert (settings.world, settings.shard, settings.budget) == ((1, 7), (1, 3), 5400)
    assert settings.operators == ("a", "b", "c")


def test_only_what_was_given_overrides_the_config(load):
    config = "seed = 5\nruns = 5\nstrict = true\noperators = ['a']\nfail-under = 90"
    settings = load(config, seed=0, runs=None, strict=False, operators=(), fail_under=0.0)
    assert (settings.seed, settings.default_runs, settings.strict) == (0, 5, True)
    assert (settings.operators, settings.fail_under) == (("a",), 0)


def test_the_command_line_decides_each_axis_that_it_names(load):
    settings = load("pin = ['clock', 'host']", live=["clock"])
    assert (settings.pin, settings.live) == (("host",), ("clock",))


def test_paths_on_the_command_line_start_from_the_current_folder(project):
    project.write({"pyproject.toml": "[tool.mregtest]\nplugin = 'a.py'", "sub/b.py": ""})
    sub = project.root / "sub"
    settings = load_settings(
        sub, {"plugins": ["b.py", "c"], "outputs": {"json": "r", "html": None}}
    )
    assert settings.plugins == ("a.py", str(sub / "b.py"), "c")
    assert settings.outputs == {"json": str(sub / "r")}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("world_seed = 1", "Did you mean 'world-seed'"),
        ("oracle = 'asertions'", "Did you mean 'assertions'"),
        ("runs = 0", "'runs' of .* at least 1, not 0"),
        ("runs = true", "whole number"),
        ("strict = 'no'", "true or false"),
        ("fail-under = nan", "0 to 100"),
        ("budget = 'soon'", "such as"),
        ("shard = '4/3'", "K from 1 to N"),
        ("scheduler = 'http://localhost:8787/status'", "tcp://HOST:8786"),
        ("packet = 'audit.zip'", "Give --packet on the command line"),
        ("scenarios = [1]", "list of strings"),
        ("ignore = 'a..b'", "malformed"),
        ("pin = 'clock'\nlive = 'clock'", "both pinned and live"),
        ("commands = ['make']", "must be a table"),
        ("commands.a = {run = 'make', outputs = 'x'}", "Did you mean 'output'"),
        ("commands.a = {output = 'x'}", "has no command"),
        ("commands.a = {run = 'make | sort'}", "no shell"),
        ("commands.a = {run = 'echo \"'}", "quotes closed"),
        ("runs = ten", "not valid TOML.*line 2"),
    ],
)
def test_a_mistake_is_named(load, config, message):
    with pytest.raises(UsageError, match=message):
        load(config)


def test_a_bad_flag_is_named_as_a_flag(load, monkeypatch):
    with pytest.raises(UsageError, match="--world must be SEED:INDEX"):
        load(world="7")
    monkeypatch.delattr(os, "fork", raising=False)
    with pytest.raises(UsageError, match=r"--isolation .* Use 'spawn'"):
        load(isolation="fork")


@pytest.mark.parametrize("header", ["tool.mregtests", "tools.mregtest", "mregtest"])
def test_a_misspelt_table_is_not_passed_over(project, header):
    project.write({"pyproject.toml": f"[tool.mypy]\n[{header}]\nruns = 3"})
    with pytest.raises(UsageError, match=r"Did you mean \[tool.mregtest\]"):
        load_settings(project.root, {})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(project, encoding):
    project.write({"pyproject.toml": "[tool.mregtest]\r\nruns = 3".encode(encoding)})
    assert load_settings(project.root, {}).default_runs == 3
