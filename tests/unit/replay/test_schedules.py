import pytest

from mregtest.explain.race_lines import racing_accesses
from mregtest.replay.schedule_counts import schedules_for
from mregtest.worlds.axes.schedule.accesses import accesses_of
from mregtest.worlds.world import BUILT_IN_AXES, World


def call(accesses, conflicts, unvaried=()):
    use = {"accesses": accesses, "conflicts": conflicts}
    return {"thread_use": use, "unvaried": unvaried, "python": False}


@pytest.mark.parametrize(
    ("first", "schedules"),
    [
        ([call(50, 0), call(50, 0)], 0),
        ([call(50, 0), call(50, 1)], 150),
        ([call(10_000, 1)], 50),
        ([call(100_000, 1)], 10),
        ([call(50, 1, ["schedule"])], 10),
    ],
)
def test_the_budget_follows_conflicts_and_cost(first, schedules):
    assert schedules_for(first) == schedules


def test_a_further_schedule_varies_no_other_axis():
    world = World(7, 0).with_schedule(3)
    assert [axis for axis in BUILT_IN_AXES if not world.draw(axis).plain] == ["schedule"]
    assert world.draw("schedule").preempts and world.calls == 1


def test_accesses_are_named_after_their_attribute_or_container():
    def count(self, name):
        self.readings[name] = self.readings.get(name, 0) + 1
        self.names.append(name)
        self.total += 1

    found = list(accesses_of(count.__code__).values())
    assert [one.name for one in found if one.kind == "write"] == ["readings", "names", "total"]
    assert not found[-1].follows_gil_switch and len({one.site for one in found}) == len(found)


def test_the_racing_accesses_are_the_two_that_conflict_and_the_switch():
    def note(thread, use, name, kind="access"):
        return {"kind": kind, "thread": thread, "use": use, "name": name}

    read, write = note(1, "read", "n"), note(2, "write", "n")
    switch = note(1, "write", "n", "switch")
    notes = [read, note(1, "read", "other"), switch, note(2, "read", "other"), write]
    assert racing_accesses(notes, 2) == [read, write, switch]
