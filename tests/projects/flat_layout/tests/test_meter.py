import contextlib

import meter


def test_weakly():
    assert meter.seen_by_trace(["b", "a"])
    assert meter.never_binds(3)
    assert meter.guard_never_binds(3)
    assert meter.already_in_order(["a", "b"])
    assert meter.thrown_away(["b", "a"])
    assert meter.excused(["b", "a"])


def test_a_clamp_that_only_raises():
    assert meter.refuses_text(1)
    with contextlib.suppress(TypeError):
        meter.refuses_text("heavy")
