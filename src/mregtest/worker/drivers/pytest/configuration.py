"""The options with which pytest starts: the user's own, less those that disturb a replay."""

import os
import sys
from collections.abc import Generator
from os.path import join
from typing import Any

import pytest

from mregtest._scenario import MARKER_HELP
from mregtest.interpreter.patching import assign
from mregtest.worker.protocol.boot import Boot

# These values switch off what would disturb a replay. They are set on the parsed options, since
# blocking a plugin would make its options in the user's `addopts` invalid.
_NEUTRAL_OPTIONS: dict[str, object] = {
    "cov_source": [],
    "no_cov": True,
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "looponfail": False,
    "randomly_reorganize": False,
    "randomly_reset_seed": False,
    "randomly_seed": 0,
    "random_order_enabled": False,
    "random_order_bucket": "default:module",
    "random_order_seed": "default:0",
    "reruns": 0,
    "benchmark_disable": True,  # The timed function then runs once, and not for a span of time.
    "benchmark_enable": False,
    "benchmark_only": False,
    "benchmark_compare": [],
    "benchmark_compare_fail": None,
    # The plugin makes this folder as it starts, and a worker that has done so cannot be forked.
    "benchmark_storage": os.curdir,
    "testmon": False,
    "timeout": 0,
    "usepdb": False,
    "trace": False,
    "stepwise": False,
    "collectonly": False,
    "maxfail": 0,
    "xmlpath": None,
    "htmlpath": None,
    "log_cli_level": None,
    "log_file": os.devnull,
}


def pytest_arguments(boot: Boot, *, rewrites_asserts: bool) -> list[str]:
    """Return pytest's command line.

    Without `rewrites_asserts`, pytest's import hook is switched off. It would bypass mregtest's
    loader, which puts the probes and the mutant into a module.
    """
    given = list(boot.arguments)
    if not rewrites_asserts:
        # The last `--assert` wins, and no option may follow a `--`.
        given.insert(given.index("--") if "--" in given else len(given), "--assert=plain")
    temporary = join(boot.scratch, "tmp")
    return [
        "--capture=fd",
        "--tb=line",
        "--color=no",
        "--continue-on-collection-errors",
        f"--basetemp={join(temporary, 'pytest')}",
        f"--override-ini=cache_dir={join(temporary, 'cache')}",
        "--override-ini=log_cli=false",
        "-pno:mregtest",
        *given,
    ]


class OptionOverrides:
    """A pytest plugin that switches off coverage, parallel runs, shuffling, reruns and the like."""

    @staticmethod
    def _neutralise(options: Any) -> None:
        for name, value in _NEUTRAL_OPTIONS.items():
            if hasattr(options, name):
                setattr(options, name, value)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        self._neutralise(early_config.known_args_namespace)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        self._neutralise(config.option)
        config.option.no_header = True
        if reruns := sys.modules.get("pytest_rerunfailures"):
            # With xdist installed, this plugin would start a thread, and no worker could fork.
            assign(reruns, "HAS_PYTEST_HANDLECRASHITEM", False)
        return (yield)

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_timeout_set_timer(self) -> bool:
        """Answer for pytest-timeout, whose marker outranks its option. No timer is then set."""
        return True

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", MARKER_HELP)
