import os

import podium


def test_depends_on_the_clock():
    assert podium.harmless([2, 1]) and podium.stamped([2, 1])


def test_depends_on_addresses():
    assert podium.harmless([2, 1]) and podium.address()


def test_differs_within_one_world():
    assert podium.harmless([2, 1]) and podium.noise()


def test_fails_in_some_worlds():
    assert podium.harmless([2, 1]) and os.environ["TZ"].startswith("UTC")


def test_ends_its_process():
    assert podium.harmless([2, 1])
    os._exit(3)


def test_after_the_end():
    assert podium.harmless([2, 1])
