"""Turns the targets that the user typed or configured into the sources that workers load."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mregtest._errors import UsageError, nearest
from mregtest.interpreter.test_files import is_test_file
from mregtest.project.files import shown_path
from mregtest.project.settings import PYTEST_SUITE, Command, Settings
from mregtest.trace.secrets.variables import ENVIRONMENT
from mregtest.worker.protocol.source import ScenarioSource

_NAMED = re.compile(r"(?P<where>.+?)(?<!:):(?P<name>[^\W\d][\w.]*)")
# This matches the `scenario` decorator, or a line that gives it another name.
_DECLARES_SCENARIOS = re.compile(
    rb"^\s*@\s*(?:\w+\.)?scenario\b|=\s*mregtest\.scenario\b|^from mregtest .*\bscenario as\b",
    re.MULTILINE,
)


def resolve(
    settings: Settings,
    cwd: Path,
    targets: Sequence[str] = (),
    command: Command | None = None,
) -> list[ScenarioSource]:
    """Return the sources of these targets and this command.

    With neither, return those of the configured scenarios and commands, or else the pytest suite.
    """
    if not targets and command is None:
        targets, cwd = [*settings.scenarios, *settings.commands], settings.root
        if not targets:
            return [_tests(settings.root, ())]
    sources = [_source(settings, cwd, target) for target in dict.fromkeys(targets)]
    if command is not None:
        sources.append(_typed_command(settings.root, cwd, command))
    return _merged(sources)


def _merged(sources: list[ScenarioSource]) -> list[ScenarioSource]:
    """Join the sources of each scenario file into one, and all the tests into one."""
    merged: dict[tuple[str, str], ScenarioSource] = {}
    for source in sources:
        key = (source.kind, source.label)
        earlier = merged.setdefault(key, source)
        if earlier is not source and source.kind != "command":
            both = earlier.arguments and source.arguments
            arguments = dict.fromkeys(earlier.arguments + source.arguments) if both else ()
            merged[key] = replace(earlier, arguments=tuple(arguments))
    return sorted(merged.values(), key=lambda source: source.kind == "test")


def _tests(root: Path, arguments: tuple[str, ...]) -> ScenarioSource:
    return ScenarioSource(kind="test", label=PYTEST_SUITE, cwd=str(root), arguments=arguments)


def _source(settings: Settings, cwd: Path, target: str) -> ScenarioSource:
    """Return the source of one target: a configured command, a scenario, or tests."""
    root = settings.root
    if target in settings.commands:
        return _command(root, root, settings.commands[target], target, (target,))
    if target == PYTEST_SUITE and not (cwd / target).exists():
        return _tests(root, ())
    named = None if "::" in target else _NAMED.fullmatch(target)
    if named and not named["where"].endswith(".py") and not (cwd / target).exists():
        where = named["where"]
        if not all(part.isidentifier() for part in where.split(".")):
            raise UsageError(f"{target!r} names no file or module. Write it as FILE.py:NAME.")
        return ScenarioSource(
            kind="function", label=where, cwd=str(cwd), target=where, arguments=(named["name"],)
        )
    written, separator, node = (named["where"] if named else target).partition("::")
    path = _existing(settings, cwd, written)
    label = shown_path(path, root)
    if named or _declares_scenarios(path):
        names = (named["name"],) if named else (node,) if node else ()
        return ScenarioSource(
            kind="function", label=label, cwd=str(cwd), target=str(path), arguments=names
        )
    return _tests(root, (f"{path}{separator}{node}",))


def _declares_scenarios(path: Path) -> bool:
    if path.suffix != ".py" or not path.is_file() or is_test_file(path.name):
        return False
    return bool(_DECLARES_SCENARIOS.search(path.read_bytes()))


def _existing(settings: Settings, cwd: Path, written: str) -> Path:
    """Return the path that the user wrote, or raise a usage error that suggests another."""
    # Reports name scenarios from the root, and those names should work from any folder.
    for base in (cwd, settings.root):
        if (path := Path(os.path.abspath(base / written))).exists():
            return path
    folder = (cwd / written).parent
    siblings = [sibling.name for sibling in folder.iterdir()] if folder.is_dir() else []
    known = [*(str(Path(written).with_name(name)) for name in siblings), *settings.commands]
    hint = nearest(written, known)
    raise UsageError(
        f"there is no scenario, test or command {written!r}."
        + (hint if "Did you" in hint else " Give FILE.py:NAME, a pytest path, or -- COMMAND.")
    )


def _typed_command(root: Path, cwd: Path, command: Command) -> ScenarioSource:
    """Return the source of the command that follows `--` on the command line."""
    outputs = [word for output in command.output for word in ("--output", output)]
    # The label names the scenario's record, so it must not hold a secret that was typed.
    label = shlex.join(map(ENVIRONMENT.scrub, command.argv))
    return _command(root, cwd, command, label, (*outputs, "--", *command.argv))


def _command(
    root: Path, cwd: Path, command: Command, label: str, selector: tuple[str, ...]
) -> ScenarioSource:
    outputs = [(cwd / output).resolve() for output in command.output]
    for output in outputs:
        if root.is_relative_to(output) or cwd.is_relative_to(output):
            raise UsageError(
                f"--output {output} holds the project itself. Name the files or the folder that "
                "the command writes."
            )
    return ScenarioSource(
        kind="command",
        label=label,
        cwd=str(cwd),
        arguments=command.argv,
        outputs=tuple(map(str, outputs)),
        ignore=command.ignore,
        pin=command.pin,
        selector=selector,
    )
