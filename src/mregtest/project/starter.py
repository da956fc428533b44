"""Writes the config and the first scenario for `mregtest init`."""

import json
import tomllib
from pathlib import Path

from mregtest._errors import UsageError
from mregtest.project.files import read_text, shown_path, write_file
from mregtest.project.layout import Package, find_packages
from mregtest.project.pyproject import find_root, lookup, read_pyproject
from mregtest.project.settings import PYTEST_SUITE

_SCENARIO = '''\
"""Scenarios for mregtest. Each must leave the same trace in every world."""

import mregtest

import {name}


@mregtest.scenario(seed=1)
def first(run: mregtest.Run) -> str:
    # Call your own code here, with run.rng and run.clock, and emit or return what it makes.
    run.emit("start", at=run.clock.time(), roll=run.rng.randint(1, 6))
    return {name}.__name__
'''


def write_starter(cwd: Path) -> list[str]:
    """Write both files, and return the lines to print. Nothing that exists is replaced."""
    root = find_root(cwd)
    config, scenarios = root / "pyproject.toml", root / "scenarios.py"
    if lookup(read_pyproject(root), "tool.mregtest") is not None:
        raise UsageError(
            f"{config} already has [tool.mregtest]. Edit it, or run `mregtest replay`."
        )
    packages = find_packages(root, ())
    if not packages:
        raise UsageError(f"found no package in {root}. Run `mregtest init` in your project's root.")
    if scenarios.exists():
        scenarios = root / "mregtest_scenarios.py"
    if scenarios.exists():
        raise UsageError(f"{scenarios} exists. Name it under `scenarios` in [tool.mregtest].")
    updated = _with_table(config, _table(root, packages, scenarios))
    write_file(scenarios, _SCENARIO.format(name=packages[0].name))
    write_file(config, updated)
    return [
        f"Wrote {scenarios.name}, with a first scenario for {packages[0].name}.",
        f"Added [tool.mregtest] to {config.name}.",
        "Next: make the scenario call your code, then run `mregtest replay` and `mregtest mutate`.",
    ]


def _table(root: Path, packages: list[Package], scenarios: Path) -> str:
    """Return the text of a `[tool.mregtest]` table for these packages."""
    paths = [shown_path(package.location, root) for package in packages]
    # Naming any scenario replaces the default, which is the pytest suite.
    targets = json.dumps([scenarios.name, PYTEST_SUITE])
    return (
        "[tool.mregtest]\n"
        f"packages = {json.dumps(paths, ensure_ascii=False)}\n"
        f'scenarios = {targets}  # "{PYTEST_SUITE}" is your whole test suite.\n'
    )


def _with_table(config: Path, table: str) -> str:
    """Return the text of `config` with `table` appended, in the file's own line ends."""
    old = read_text(config) if config.exists() else ""
    text = f"{old.rstrip()}\n\n{table}" if old.strip() else table
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"cannot extend {config}: {error}. Add this by hand:\n{table}") from error
    uses_crlf = config.exists() and b"\r\n" in config.read_bytes()
    return text.replace("\n", "\r\n") if uses_crlf else text
