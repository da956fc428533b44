"""Where format 1 cuts a value short. Stored records and packets rest on each of these."""

import numpy as np
import pytest
from blake3 import blake3

from mregtest.trace.encoding.format_one import FormatOneWalk
from mregtest.trace.encoding.lenient import SharedState


def walk_with(room):
    walk = FormatOneWalk(None, SharedState(trace_format=1))
    walk.left = room
    return walk


@pytest.mark.parametrize(
    ("value", "room", "tree", "room_after"),
    [
        (list(range(10)), 10, [0, 1, 2, 3, 4, {"$cut": 5}], -3),
        ([0, 1], 9, [0, 1], -1),
        ([0, 1, 2], -4, [{"$cut": 3}], -12),
        (set(), -4, {"$set": []}, -12),
        (set("abcdef"), 5, {"$set": [{"$cut": 6}]}, 5),
        (set("abcdef"), 20, {"$set": [*"abcdef"]}, 6),
        ("a" * 32, -1, {"$digest": blake3(b"a" * 32).hexdigest()}, -1),
        (b"\0", -1, {"$digest": blake3(b"\0").hexdigest()}, -1),
    ],
)
def test_a_value_is_cut_to_the_room_that_is_left(value, room, tree, room_after):
    walk = walk_with(room)
    assert (walk.value(value, None), walk.left) == (tree, room_after)


@pytest.mark.parametrize(
    ("size", "room", "kept"), [(500, 10, 500), (1500, 10, 10), (1500, -4, 0), (1500, 2000, 1500)]
)
def test_only_a_large_array_is_cut(size, room, kept):
    array = np.arange(size).reshape(-1, 2)
    assert walk_with(room).listed_array(array) == (
        array.tolist() if kept == size else list(range(kept))
    )
