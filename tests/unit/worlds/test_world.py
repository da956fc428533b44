from pathlib import Path

from mregtest._errors import nearest
from mregtest.project.settings import Settings
from mregtest.worlds.world import BUILT_IN_AXES, World


def test_a_wrong_name_gets_the_nearest_or_else_all_in_order():
    assert nearest("clok", BUILT_IN_AXES) == " Did you mean 'clock'?"
    assert nearest("zzz", ["f", "b", "e", "a", "d", "c"]) == " Choose from: a, b, c, d, e, f."


def test_a_draw_depends_on_its_world_and_axis_alone():
    draw = World(1, 7).draw("entropy")
    assert draw.bytes().hex() == "9c8dc5c86a21d6c1"
    assert World(1, 7, pinned=("clock",)).draw("entropy") == draw
    assert World(2, 7).draw("entropy").bytes() != draw.bytes() != World(1, 7).draw("path").bytes()


def test_worlds_are_equal_whatever_order_they_were_built_in():
    world = World(1, 2, live=("host",))
    assert world.pinning(BUILT_IN_AXES).pinned == tuple(sorted({*BUILT_IN_AXES} - {"host"}))
    assert world.leaving_live(BUILT_IN_AXES).live == tuple(sorted(BUILT_IN_AXES))
    assert world.borrowing({"path": 0, "clock": 0}) == world.borrowing({"clock": 0, "path": 0})


def test_settings_share_nothing():
    first, second = Settings(root=Path()), Settings(root=Path())
    assert first.commands is not second.commands
    assert first.outputs is not second.outputs
