"""The commands that a report prints, each complete enough to be run from the project's root."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from mregtest.model.runs import ReplayVerdict, ScenarioRuns
from mregtest.model.settings import ENOUGH_RUNS, Settings
from mregtest.model.source import PYTEST_SUITE, Source, file_of
from mregtest.model.verdicts import Changed, Errored, StateLeak, Unstable
from mregtest.project.files import shown_path

# A test's name has its addresses masked and its duplicates numbered. pytest knows no such name.
_ALTERED_PARAMETERS = re.compile(r"\[.*0x.*\](#\d+)?$|#\d+$")


def reproduce_command(settings: Settings, judged: ReplayVerdict) -> str | None:
    """The command that shows a failing scenario fail again."""
    scenario, verdict = judged.scenario, judged.verdict
    if isinstance(verdict, Unstable) and is_chancy(verdict, settings):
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
    """A test is recorded with all that it ran with, since its trace may depend on them."""
    source = scenario.group.source
    is_test = source.kind == "test"
    targets = selection(settings, source) if is_test else _targets(settings, scenario)
    return _command_line(settings, "record", targets, [])


def is_chancy(verdict: Unstable, settings: Settings) -> bool:
    """Whether two runs might well agree next time."""
    return bool({"schedule", "unknown", "address", *settings.live}.intersection(verdict.causes))


def selection(settings: Settings, source: Source) -> tuple[str, ...]:
    """The targets that select all the tests of a source again."""
    if not source.arguments and (settings.scenarios or settings.commands):
        return (PYTEST_SUITE,)
    parts = (it.partition("::") for it in source.arguments if not it.startswith("-"))
    return tuple(shown_path(path, settings.root) + colons + node for path, colons, node in parts)


def target_of_test(settings: Settings, source: Source, name: str) -> str:
    """A test's name starts from pytest's `rootdir`, which need not be the project's root."""
    file = file_of(name)
    given = [Path(file_of(it)) for it in source.arguments if not it.startswith("-")]
    folders = [*(folder for path in given for folder in (path, *path.parents)), settings.root]
    selected = (folder / file for folder in folders if (folder / file).is_file())
    path = next((it for it in selected if any(map(it.is_relative_to, given))), settings.root / file)
    return shown_path(path, settings.root) + _ALTERED_PARAMETERS.sub("", name.removeprefix(file))


def _targets(settings: Settings, scenario: ScenarioRuns) -> tuple[str, ...]:
    source = scenario.group.source
    if source.kind == "test":
        return (target_of_test(settings, source, scenario.name),)
    return source.selector or (scenario.name,)


def _command_line(
    settings: Settings, command: str, targets: Sequence[str], options: Sequence[str]
) -> str:
    words = list(options)
    if settings.seed is not None:
        words += ["--seed", str(settings.seed)]
    plugins = [
        shown_path(it, settings.root) if it.endswith(".py") else it for it in settings.plugins
    ]
    repeated = {
        "--pin": settings.pin,
        "--live": settings.live,
        "--ignore": settings.ignore,
        "--plugin": plugins,
    }
    words += [word for flag, values in repeated.items() for it in values for word in (flag, it)]
    # A target reads best first, but whatever follows `--` belongs to the command.
    rest = [*words, *targets] if "--" in targets else [*targets, *words]
    return shlex.join(["mregtest", command, *rest])
