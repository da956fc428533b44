"""Shrinks a failing schedule to its fewest switches, and shows the lines that race."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mregtest._bisection import smallest
from mregtest.explain.experiment_runs import ExperimentResult, UnstableScenario
from mregtest.explain.sites import Note, SiteFinding, ranked, stack_in
from mregtest.project.files import shown_path
from mregtest.worker.protocol.experiments import Switching
from mregtest.worlds.world import World

_SCHEDULES_COMPARED = 14
_SWITCHES_SHOWN = 2
_SWITCHES_TRIED_ALONE = 8
_VERBS = {"read": "reads", "variable": "reads", "write": "writes", "lock": "takes"}


def by_shrinking(unstable: UnstableScenario, world: World) -> SiteFinding:
    """Find the switches without which a further schedule gives the usual hash."""

    world, whole = _with_fewest_switches(unstable, world)

    def hash_with(keys: Sequence[str]) -> str:
        return unstable.run_one(world, Switching(), free=frozenset(keys)).hash

    usual = hash_with(())
    if whole.hash == usual:  # It differs by the order in which threads go on after they wait.
        return SiteFinding()
    made = [note["key"] for note in whole.noted("switch")]
    # Most races need one switch. Bisection can miss it, since each switch moves the later ones.
    alone = ([key] for key in made[:_SWITCHES_TRIED_ALONE] if hash_with([key]) != usual)
    keys = next(alone, None) or smallest(made, lambda kept: hash_with(kept) != usual)
    notes = unstable.run_one(world, Switching(), free=frozenset(keys)).notes
    positions = [at for at, note in enumerate(notes) if note["kind"] == "switch"]
    # The first switches only bring the threads together, and the last one makes them race.
    rows = [row for at in positions[-_SWITCHES_SHOWN:] for row in racing_accesses(notes, at)]
    remark = _table(rows, len(positions), unstable.runner.settings.root)
    if not all(notes[at]["is_usual"] for at in positions):
        remark += "This Python would not switch there, but a free-threaded build can.\n"
    return SiteFinding(ranked([*map(stack_in, rows)]), complete=True, remark=remark)


def _with_fewest_switches(
    unstable: UnstableScenario, world: World
) -> tuple[World, ExperimentResult]:
    """Return the failing schedule with the fewest switches, of this one and some that follow."""
    worlds = [replace(world, index=world.index + offset) for offset in range(_SCHEDULES_COMPARED)]
    usual = unstable.run_one(world, Switching()).hash
    runs = list(zip(worlds, unstable.run(worlds, Switching(makes_all=True)), strict=True))
    failing = [pair for pair in runs if pair[1].hash != usual] or runs[:1]
    return min(failing, key=lambda pair: len(pair[1].noted("switch")))


def racing_accesses(notes: Sequence[Note], position: int) -> list[Note]:
    """Return the access before a switch, the one of another thread that meets it, and the next."""
    switch = notes[position]
    own = [note for note in notes[:position] if note["thread"] == switch["thread"]]
    between: list[Note] = []
    for note in notes[position + 1 :]:
        if note["thread"] == switch["thread"]:
            break
        between.append(note)
    # Accesses go by name, so two writes may well be to two objects. A read of a write says more.
    conflicts = [
        (earlier, other)
        for earlier in [*reversed(own), switch]
        for other in between
        if other["name"] == earlier["name"] and "write" in (other["use"], earlier["use"])
    ]
    for earlier, other in sorted(conflicts, key=lambda pair: pair[0]["use"] == pair[1]["use"])[:1]:
        return [other, switch] if earlier is switch else [earlier, other, switch]
    return [*own[-1:], *between[:1], switch]


def _table(rows: Sequence[Note], switches: int, root: Path) -> str:
    lines = [f"It takes {switches} {'switch' if switches == 1 else 'switches'}:"]
    for row in rows:
        path, line = stack_in(row)[0]
        thread = f"thread {row['thread']}" if row["thread"] else "main thread"
        place = f"{shown_path(path, root)}:{line}"
        lines.append(f"  {thread:11}  {place}  {_VERBS[row['use']]} {row['name']}")
    return "\n".join([*lines, ""])
