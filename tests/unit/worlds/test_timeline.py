"""The timeline's rules for when time moves and which wait runs out."""

import random
import threading
from contextlib import contextmanager

import pytest

from mregtest.interpreter import real
from mregtest.worlds.axes.clock.timeline import (
    SECOND,
    Timeline,
    TimelineThread,
    Wakeup,
    microseconds,
)

DAY = 86_400


class ChosenEvents:
    """External events as a test sets them. The real class would see pytest's own children."""

    possible = False

    def begin(self):
        pass

    def may_come_within(self, seconds):
        return self.possible


@pytest.fixture
def events():
    return ChosenEvents()


@pytest.fixture
def timeline(events):
    return Timeline(events, really_waits=False)


@contextmanager
def threads(timeline, *functions):
    """Run each function in a thread that the timeline knows, and join them after the block."""

    def run(tracked, function):
        timeline.enter(tracked)
        try:
            function()
        finally:
            timeline.finish(tracked)

    tracked = [timeline.add(TimelineThread()) for _ in functions]
    started = [
        threading.Thread(target=run, args=pair, daemon=True)
        for pair in zip(tracked, functions, strict=True)
    ]
    for thread in started:
        thread.start()
    yield tracked
    for thread in started:
        thread.join(30)
        assert not thread.is_alive()


def join(timeline, tracked, seconds=None):
    wakeup = Wakeup()
    tracked.joiners.append(wakeup)
    return timeline.wait(seconds, lambda: tracked.finished, wakeup)


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(0, 0), (1, SECOND), (0.5e-6, 1), (1.5e-6, 2), (0.1 + 0.2, 300_000), (0.3 - 0.1, 200_000)],
)
def test_durations_round_up_except_for_float_error(seconds, expected):
    assert microseconds(seconds) == expected


def test_a_wakeup_keeps_one_early_signal():
    wakeup = Wakeup()
    wakeup.signal()
    wakeup.signal()
    assert [wakeup.wait(0), wakeup.wait(0)] == [True, False]


def test_a_sleep_jumps_to_its_deadline(timeline):
    timeline.sleep(DAY)
    assert timeline.now == timeline.elapsed == DAY * SECOND


def test_a_tiny_sleep_is_exact_on_run_clock_and_longer_on_the_others(timeline):
    timeline.sleep(1e-6)
    assert (timeline.elapsed, timeline.now) == (1, 100)


def test_a_wait_moves_time_only_if_it_runs_out(timeline):
    assert timeline.wait(DAY, lambda: True, Wakeup())
    assert timeline.now == 0
    assert not timeline.wait(DAY, lambda: False, Wakeup())
    assert timeline.elapsed == DAY * SECOND


def test_drift_leaves_run_clock_alone_and_begin_resets_both(timeline):
    timeline.advance(5)
    timeline.drift(7)
    assert (timeline.elapsed, timeline.now) == (5, 12)
    timeline.begin()
    assert (timeline.elapsed, timeline.now) == (0, 0)


def test_before_move_sees_the_old_time(timeline):
    seen = []
    timeline.before_move = lambda: seen.append(timeline.now)
    timeline.advance(5)
    timeline.sleep(1)
    assert seen == [0, 5]


def test_only_a_long_run_of_polls_moves_time(timeline):
    for _ in range(5000):
        timeline.note_poll()
    assert timeline.now == 0
    timeline.note_poll()
    assert (timeline.elapsed, timeline.now) == (0, 10)
    timeline.advance(0)
    timeline.note_poll()
    assert timeline.now == 10


def test_the_steady_clock_never_shows_less_than_was_slept(timeline):
    generator = random.Random(1)
    for _ in range(200):
        seconds = generator.randrange(1, 10_000) / 1000
        start = timeline.steady()
        timeline.sleep(seconds)
        assert timeline.steady() - start >= seconds


@pytest.mark.parametrize("seed", range(5))
def test_sleepers_wake_in_the_order_of_their_deadlines(timeline, seed):
    days = random.Random(seed).sample(range(1, 100), 5)
    woken = []

    def sleeper(count):
        return lambda: (timeline.sleep(count * DAY), woken.append((count, timeline.elapsed)))

    with threads(timeline, *map(sleeper, days)):
        timeline.sleep(100 * DAY)
    assert woken == [(count, count * DAY * SECOND) for count in sorted(days)]


def test_a_busy_thread_keeps_a_timeout_from_running_out(timeline):
    with threads(timeline, lambda: real.sleep(0.02)) as (worker,):
        assert join(timeline, worker, DAY)
    assert timeline.now == 0


def test_a_timeout_runs_out_before_a_longer_sleep_ends(timeline):
    with threads(timeline, lambda: timeline.sleep(2 * DAY)) as (sleeper,):
        assert not join(timeline, sleeper, DAY)
        assert timeline.next_waking() == DAY
        assert join(timeline, sleeper)
    assert timeline.elapsed == 2 * DAY * SECOND


def test_a_timer_beside_the_busy_main_thread_leaves_run_clock_alone(timeline):
    # The real join at the end of the block is a wait that the timeline cannot see.
    with threads(timeline, lambda: timeline.sleep(0.001)):
        pass
    assert (timeline.elapsed, timeline.now) == (0, 1000)


def test_a_sleep_under_way_keeps_its_time_left_in_the_next_call(timeline):
    with threads(timeline, lambda: timeline.sleep(3 * DAY)) as (sleeper,):
        timeline.sleep(DAY)
        timeline.begin()
        join(timeline, sleeper)
    assert timeline.elapsed == 2 * DAY * SECOND


def test_turns_go_by_rank_and_move_no_time(timeline):
    order = []

    def ranked(rank):
        return lambda: (timeline.take_turn(rank, after=DAY), order.append(rank))

    with threads(timeline, *map(ranked, [2, 0, 1])) as tracked:
        for thread in tracked:
            join(timeline, thread)
    assert (order, timeline.now) == ([0, 1, 2], 0)


def test_a_wait_is_real_while_an_external_event_may_come(timeline, events):
    assert timeline.is_quiet()
    events.possible = True
    assert not timeline.is_quiet()
    pauses = []
    assert timeline.wait(DAY, lambda: len(pauses) == 3, Wakeup(), pauses.append)
    assert timeline.now == 0


def test_a_users_fork_forgets_other_threads_and_really_waits(timeline):
    timeline.add(TimelineThread())
    assert not timeline.is_quiet()
    timeline.forked(really_waits=True)
    assert timeline.is_quiet()
    pauses = []
    assert timeline.wait(DAY, lambda: len(pauses) == 3, Wakeup(), pauses.append)
