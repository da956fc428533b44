"""What one worker loads: a file of scenarios, a selection of tests, or a command."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Literal

Kind = Literal["function", "test", "command", "adapter"]


@dataclass(frozen=True, slots=True, kw_only=True)
class ScenarioSource:
    """A file or module of scenarios, a selection of tests, or a command."""

    kind: Kind
    label: str  # How reports name it, wherever the project lies.
    cwd: str
    target: str = ""  # The absolute path of a file, or a module's name.
    arguments: tuple[str, ...] = ()  # Function names, pytest arguments, or argv.
    outputs: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    pin: tuple[str, ...] = ()
    live: tuple[str, ...] = ()  # The axes that its scenarios pass only on the real machine.
    trace_format: int | None = None  # For tests whose stored traces have an earlier format.
    only_tests: tuple[str, ...] = ()  # If given, pytest collects little more than these.
    patched: tuple[tuple[str, str], ...] = ()  # The text to load for a file, by its real path.
    selector: tuple[str, ...] = ()  # For a command: the arguments that select it again.

    def full_name(self, name: str) -> str:
        """Return the name that reports and records give to one of this source's scenarios."""
        return name if self.kind in ("test", "command") else f"{self.label}:{name}"


def covering_id(test: str, ids: Container[str]) -> str | None:
    """Return the id that stands for a test: its own, or its function's for all parameters."""
    return next((one for one in (test, test.partition("[")[0]) if one in ids), None)


def file_of(test: str) -> str:
    """Return the file part of a pytest node id."""
    return test.partition("::")[0]
