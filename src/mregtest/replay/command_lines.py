"""The commands that a report prints, each complete enough to be run from the project's root."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from mregtest.project.files import shown_path
from mregtest.project.settings import ENOUGH_RUNS, PYTEST_SUITE, Settings
from mregtest.replay.groups import ReplayVerdict, ScenarioRuns
from mregtest.replay.verdicts import Changed, Errored, StateLeak, Unstable
from mregtest.worker.protocol.source import ScenarioSource, file_of

# A test's name has its addresses masked and its duplicates numbered. pytest knows no such name.
_ALTERED_PARAMETERS = re.compile(r"\[.*0x.*\](#\d+)?$|#\d+$")


def reproduce_command(settings: Settings, judged: ReplayVerdict) -> str | None:
    """Return the command that shows a scenario fail again, or None if it did not fail."""
    scenario, verdict = judged.scenario, judged.verdict
    if isinstance(verdict, Unstable) and may_agree_by_chance(verdict, settings):
        last = scenario.worlds[-1]
        options = ["--runs", str(max(ENOUGH_RUNS, last.index + 1)), "--world-seed", str(last.seed)]
    elif isinstance(verdict, Unstable | StateLeak):
        options = ["--world", str(verdict.world)]
    elif isinstance(verdict, Changed | Errored):
        options = []
    else:
        return None
    targets = _targets(settings, scenario) if judged.targets is None else judged.targets
    return _command_line(settings, "replay", targets, options)


def explain_command(settings: Settings, scenario: ScenarioRuns) -> str:
    return _command_line(settings, "explain", _targets(settings, scenario), [])


def record_command(settings: Settings, scenario: ScenarioRuns) -> str:
    """Return the command that records a scenario again.

    A test is recorded with all the tests that it ran with, since its trace may depend on them.
    """
    source = scenario.group.source
    is_test = source.kind == "test"
    targets = selection(settings, source) if is_test else _targets(settings, scenario)
    return _command_line(settings, "record", targets, [])


def may_agree_by_chance(verdict: Unstable, settings: Settings) -> bool:
    """Return True if the same two worlds might well agree when they are run again."""
    by_chance = {"unknown", "address", *settings.live}.intersection(verdict.causes)
    return bool(by_chance) or not verdict.repeatable


def selection(settings: Settings, source: ScenarioSource) -> tuple[str, ...]:
    """Return the targets that select all the tests of a source again."""
    if not source.arguments and (settings.scenarios or settings.commands):
        return (PYTEST_SUITE,)
    parts = (
        argument.partition("::") for argument in source.arguments if not argument.startswith("-")
    )
    return tuple(shown_path(path, settings.root) + colons + node for path, colons, node in parts)


def target_of_test(settings: Settings, source: ScenarioSource, name: str) -> str:
    """Return the target that selects one test from the project's root.

    A test's name starts from pytest's `rootdir`, which need not be that root.
    """
    file = file_of(name)
    given = [
        Path(file_of(argument)) for argument in source.arguments if not argument.startswith("-")
    ]
    folders = [*(folder for path in given for folder in (path, *path.parents)), settings.root]
    candidates = (folder / file for folder in folders if (folder / file).is_file())
    path = next(
        (found for found in candidates if any(map(found.is_relative_to, given))),
        settings.root / file,
    )
    return shown_path(path, settings.root) + _ALTERED_PARAMETERS.sub("", name.removeprefix(file))


def _targets(settings: Settings, scenario: ScenarioRuns) -> tuple[str, ...]:
    source = scenario.group.source
    if source.kind == "test":
        return (target_of_test(settings, source, scenario.name),)
    return source.selector or (scenario.name,)


def _command_line(
    settings: Settings, command: str, targets: Sequence[str], options: Sequence[str]
) -> str:
    """Return a quoted command, with the options of this run that bear on its traces."""
    words = list(options)
    if settings.seed is not None:
        words += ["--seed", str(settings.seed)]
    if settings.python is not None:
        words += ["--python", settings.python]
    plugins = [
        shown_path(plugin, settings.root) if plugin.endswith(".py") else plugin
        for plugin in settings.plugins
    ]
    repeated = {
        "--pin": settings.pin,
        "--live": settings.live,
        "--ignore": settings.ignore,
        "--plugin": plugins,
    }
    words += [
        word for flag, values in repeated.items() for value in values for word in (flag, value)
    ]
    # A target reads best first, but whatever follows `--` belongs to the command.
    rest = [*words, *targets] if "--" in targets else [*targets, *words]
    return shlex.join(["mregtest", command, *rest])
