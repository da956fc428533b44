"""What `conform` says about a target that it cannot check."""

from types import SimpleNamespace

import pytest

from mregtest._errors import UsageError
from mregtest.conformance.adapters import draw_sequences
from mregtest.conformance.command import conform
from mregtest.project.config import load_settings
from mregtest.project.plugins import Plugins
from mregtest.reports.progress import Silent
from mregtest.worker.protocol.source import ScenarioSource


def test_a_list_of_actions_is_told_which_strategy_to_use():
    with pytest.raises(UsageError, match=r"st\.sampled_from"):
        draw_sequences(SimpleNamespace(actions=[1, 2]), 4)


def test_a_file_without_a_name_is_told_how_to_name_an_adapter(tmp_path):
    source = ScenarioSource(kind="function", label="tank.py", cwd=str(tmp_path), target="tank.py")
    with pytest.raises(UsageError, match=r"FILE\.py:NAME"):
        conform(load_settings(tmp_path, {}), [source], Plugins(tmp_path, []), Silent())
