"""The registry holds every axis, and gives each world its variables and clock settings."""

import os
from datetime import UTC, datetime

import pytest

from mregtest.worlds import native
from mregtest.worlds.axes.clock.readings import settings_of
from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.axis_definition import AxisDefinition, AxisHooks
from mregtest.worlds.environment import missing_axes, scratch_name, world_variables
from mregtest.worlds.registry import DEFINITIONS, install_axes
from mregtest.worlds.world import BUILT_IN_AXES, World

posix = pytest.mark.skipif(os.name != "posix", reason="needs TZ or locales")


def test_each_module_defines_the_axis_of_its_name():
    assert tuple(axis.name for axis in DEFINITIONS) == BUILT_IN_AXES


def test_axes_are_installed_in_order_with_their_own_draw_and_address_last():
    world = World(1, 3, pinned=("pinned",), live=("live",))
    draws = []

    def install(context, draw):
        draws.append(draw)
        return draw and AxisHooks()

    axes = [AxisDefinition(name, install=install) for name in ("address", "pinned", "live")]
    hooks = install_axes([*axes, AxisDefinition("only-variables")], AxisContext(world))
    assert draws == [world.draw("pinned"), None, world.draw("address")]
    assert list(hooks) == ["pinned", "address"]


@pytest.mark.parametrize("seed", range(1, 6))
def test_ten_runs_spread_over_the_calendar(seed):
    clocks = [settings_of(World(seed, run).draw("clock")) for run in range(10)]
    origins = [datetime.fromtimestamp(clock.wall / 1e6, UTC) for clock in clocks]
    assert min(origins).year < 2019 and max(origins).year > 2025
    assert len({origin.weekday() for origin in origins}) == 7
    for field, least in (("second", 10), ("hour", 8), ("month", 4), ("year", 5)):
        assert len({getattr(origin, field) for origin in origins}) >= least
    assert len({clock.tick for clock in clocks}) == 10


def test_variables_follow_their_own_axis(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/cache")
    runs = [world_variables(World(1, run), "scratch", command=True) for run in range(10)]
    assert len({run["PYTHONHASHSEED"] for run in runs}) == 10
    assert len({scratch_name(World(1, run)) for run in range(10)}) == 10
    assert runs[1]["XDG_CACHE_HOME"] is None
    assert runs[1]["HOME"] == os.path.join("scratch", "home")
    live = world_variables(World(1, 1, live=BUILT_IN_AXES), "scratch", command=True)
    assert live == {"PYTHONHASHSEED": None}


@posix
def test_a_zone_that_is_not_installed_becomes_a_rule(monkeypatch, tmp_path):
    monkeypatch.setenv("TZDIR", str(tmp_path))
    assert world_variables(World(1, 0), "scratch", command=True)["TZ"] == "UTC0"


@posix
def test_other_commands_miss_the_axes_that_need_python():
    assert missing_axes(python=True) == ()
    carried = set(BUILT_IN_AXES) - set(missing_axes(python=False))
    preloaded = {"clock", "entropy", "dir-order"} if native.IS_BUILT else set()
    assert carried == {"hash-order", "timezone", "locale", "path", *preloaded}
