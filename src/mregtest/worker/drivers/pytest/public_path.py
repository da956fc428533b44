"""Runs a test through pytest's documented interface alone.

This path is for a pytest that `private_names.py` does not know. It gives the same verdicts as
`private_path.py`, and is slower: pytest logs a report of each phase of a test, and reads the
world's clock to time it. `assert` statements are not rewritten.
"""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import pytest

from mregtest.interpreter.patching import assign
from mregtest.worker.protocol.source import file_of
from mregtest.worker.runtime import Runtime


class PublicPath:
    """The operations that the driver needs and for which pytest has no hook."""

    rewrites_asserts = False

    def __init__(self) -> None:
        self._output: dict[pytest.Item, tuple[str, str]] = {}
        self._earlier_output = ("", "")
        self._running: pytest.Item | None = None

    def before_start(self, runtime: Runtime) -> None:
        """Prepare pytest itself. This path has nothing to prepare."""

    def after_collection(self, items: list[pytest.Item]) -> None:
        """Stop pytest from formatting failures, which is slow and can run the user's code."""
        for item in items:
            assign(item, "repr_failure", unformatted_failure)
            # Each report asks for the test's location, which pytest would look up on disk.
            vars(item).setdefault("location", (file_of(item.nodeid), None, item.name))

    def run_phases(self, item: pytest.Item, following: pytest.Item | None) -> None:
        """Set up, call and tear down a test once, whatever a plugin for reruns would do."""
        _runner(item.config).pytest_runtest_protocol(item, following)

    def set_up_for_forks(self, session: pytest.Session, fixtures: Sequence[str]) -> bool:
        """Set up these session fixtures outside any test. Return False if that cannot be done."""
        return False

    def leave_fixtures_to_parent(self, session: pytest.Session) -> None:
        """In a fork, keep what `set_up_for_forks` has set up from being torn down."""

    def tear_down_all(self, session: pytest.Session) -> None:
        """Tear down each fixture that is still set up."""
        _runner(session.config).pytest_sessionfinish(session)

    def forget_output(self, item: pytest.Item) -> None:
        """Make `output_of` leave out what the test has printed in earlier runs."""
        self._running = item
        self._earlier_output = self._output.setdefault(item, ("", ""))

    def note_report(self, report: pytest.TestReport) -> None:
        """Take in a report of the running test. It holds all that the test has ever printed."""
        if self._running is not None:
            self._output[self._running] = report.capstdout, report.capstderr

    def output_of(self, item: pytest.Item) -> tuple[str, str]:
        """Return the standard output and standard error of the test's last run."""
        (out, err), (earlier_out, earlier_err) = self._output[item], self._earlier_output
        return out.removeprefix(earlier_out), err.removeprefix(earlier_err)

    def renew_instance(self, item: pytest.Item) -> None:
        """Remove what an earlier run of a test method stored on `self`.

        pytest makes a new instance of a `unittest.TestCase` for each run by itself.
        """
        instance = getattr(item, "instance", None)
        if instance is not None and not hasattr(instance, "doCleanups"):
            getattr(instance, "__dict__", {}).clear()

    def renew_base_folder(self, config: pytest.Config, name: str) -> None:
        """Make `tmp_path` start again in an empty folder of this name, beside the first one."""
        base = Path(config.option.basetemp).with_name(name)
        base.mkdir(mode=0o700, parents=True, exist_ok=True)

        def mktemp(factory: object, basename: str, numbered: bool = True) -> Path:
            folder = base / basename
            if numbered:
                candidates = (base / f"{basename}{number}" for number in count())
                folder = next(candidate for candidate in candidates if not candidate.exists())
            folder.mkdir(mode=0o700)
            return folder

        assign(pytest.TempPathFactory, "getbasetemp", lambda factory: base)
        assign(pytest.TempPathFactory, "mktemp", mktemp)


def unformatted_failure(*arguments: object, **options: object) -> str:
    """Return a stand-in for pytest's account of a failure, which mregtest never shows."""
    return "failed"


def take_output(config: pytest.Config) -> tuple[str, str]:
    """Return the standard output and standard error that pytest has not yet put in a report."""
    capture: Any = config.pluginmanager.get_plugin("capturemanager")
    out, err = capture.read_global_capture()
    return out, err


def keep_output(item: pytest.Item) -> None:
    """Count what has been printed so far as the test's own."""
    for stream, text in zip(("stdout", "stderr"), take_output(item.config), strict=True):
        item.add_report_section("setup", stream, text)


def _runner(config: pytest.Config) -> Any:
    """Return pytest's built-in plugin that runs tests, to call its hooks and no other plugin's."""
    return config.pluginmanager.get_plugin("runner")
