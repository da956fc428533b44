"""The messages about scenarios and tests that could not be loaded."""

import sys
from collections.abc import Sequence
from pathlib import Path

from mregtest.interpreter.test_files import is_test_file
from mregtest.project.django_setup import steps_to_pytest
from mregtest.replay.groups import ScenarioGroup, WorldRun
from mregtest.worker.protocol.source import file_of

_LOG_LINES = 12
_OTHER_PYTHON = f"This ran in {sys.executable}. If the tests pass in another Python, add --python."


def uncollected_files(groups: Sequence[ScenarioGroup]) -> dict[str, str]:
    """Return each file whose tests could not be collected, with the reason in a sentence."""
    if not any(group.scenarios for group in groups):
        return {}  # The command stops with `nothing_to_run`, which quotes pytest.
    failed = {
        where: sentence
        for group in groups
        if group.whole
        for run in group.runs
        for where, sentence in _collection_problems(run).items()
    }
    if failed and (steps := _steps_for_django(groups)):
        failed[min(failed)] += f"\n{steps}"
    return failed | {file: _holds_nothing(file) for group in groups for file in _empty_files(group)}


def nothing_to_run(groups: Sequence[ScenarioGroup]) -> str:
    """Return the error for a command that found no scenario and no test."""
    problems = [
        sentence
        for group in groups
        for where, sentence in _collection_problems(group.runs[0]).items()
        if where != "pytest"
    ]
    if steps := _steps_for_django(groups):
        return "\n".join([*(problems[:1] or ["pytest found no tests."]), steps])
    if problems:
        return "\n".join([*problems[:_LOG_LINES], _OTHER_PYTHON])
    logs = [group.runs[0].log for group in groups if group.runs[0].log]
    if logs:
        tail = "\n".join([*logs[0].splitlines()[-_LOG_LINES:], _OTHER_PYTHON])
        return f"pytest could not collect any test. Run it yourself, and mend this:\n{tail}"
    if files := [file for group in groups for file in _named_files(group)]:
        return _holds_nothing(files[0])
    return (
        "there are no scenarios and pytest found no tests. Name one as FILE.py:NAME, "
        "or run `mregtest init`."
    )


def _steps_for_django(groups: Sequence[ScenarioGroup]) -> str | None:
    roots = (Path(group.source.cwd) for group in groups if group.source.kind == "test")
    return next(map(steps_to_pytest, roots), None)


def _collection_problems(run: WorldRun) -> dict[str, str]:
    problems = run.loaded["problems"] if run.loaded else {}
    return {where: f"pytest could not collect {where}: {why}" for where, why in problems.items()}


def _named_files(group: ScenarioGroup) -> list[str]:
    return [argument for argument in group.source.arguments if argument.endswith(".py")]


def _collected(group: ScenarioGroup) -> set[str]:
    """Return the tests that pytest found, with those that then got a group of their own."""
    return {name for run in group.runs for name in run.calls}


def _empty_files(group: ScenarioGroup) -> list[str]:
    """Return the files that were named beside real tests, and hold no test or scenario."""
    if not group.whole or not _collected(group):
        return []
    collected = {Path(file_of(name)).name for name in _collected(group)}
    named = map(Path, _named_files(group))
    return [
        str(path) for path in named if path.name not in collected and not is_test_file(path.name)
    ]


def _holds_nothing(file: str) -> str:
    return (
        f"{file} holds no tests and marks no function with @mregtest.scenario. "
        "Name one as FILE.py:NAME."
    )
