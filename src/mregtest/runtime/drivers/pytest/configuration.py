"""Starts real pytest with the user's own configuration, less what would disturb a replay."""

import os
import sys
from collections.abc import Generator
from os.path import join
from typing import Any

import pytest

from mregtest._scenario import MARKER_HELP
from mregtest.runtime.protocol import Boot

# Set on the parsed options, since blocking a plugin would make the user's `addopts` invalid.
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


def pytest_arguments(boot: Boot) -> list[str]:
    temporary = join(boot.scratch, "tmp")
    return [
        "--capture=fd",
        "--tb=line",
        "--continue-on-collection-errors",
        f"--basetemp={join(temporary, 'pytest')}",
        f"--override-ini=cache_dir={join(temporary, 'cache')}",
        "--override-ini=log_cli=false",
        "-pno:mregtest",
        *boot.arguments,
    ]


class OptionOverrides:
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
            # Beside xdist it would open a socket and start a thread, and no worker could fork.
            vars(reruns)["HAS_PYTEST_HANDLECRASHITEM"] = False
        return (yield)

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", MARKER_HELP)
