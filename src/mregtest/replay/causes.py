"""Names the axes that make a scenario unstable, by experiment."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mregtest.engine.pool import WorkerSlot
from mregtest.engine.worker_spec import WorkerSpec
from mregtest.model.bisection import smallest
from mregtest.model.requests import ForkPoint, Step
from mregtest.model.runs import ScenarioGroup, ScenarioRuns, WorldRun
from mregtest.model.world import World
from mregtest.replay.runs import Job, Runner

_OTHER_HEAPS = (101, 102, 103)
_MORE_HEAPS = (104, 105, 106, 107, 108, 109)
_REPEATS = 4
_WORLDS_CHECKED = 4
_TWINS = 7


@dataclass(frozen=True)
class Diagnosis:
    causes: tuple[str, ...]
    repeatable: bool  # Whether the same world always gives the same hash.


class CauseExperiments:
    """Runs experiments once for all the unstable scenarios of a group."""

    def __init__(
        self,
        runner: Runner,
        group: ScenarioGroup,
        names: tuple[str, ...] | None,
        *,
        in_turn: bool = False,
    ) -> None:
        self._runner = runner
        self._run = runner.run_in_turn if in_turn else runner.run
        self._group = group
        self._names = names
        self._done: dict[tuple[World, int], WorldRun] = {}
        if not in_turn and (names is None or set(names) == set(group.scenarios)):
            self._done = {(run.world, 0): run for run in reversed(group.runs)}

    def hashes(self, name: str, trials: Sequence[tuple[World, int]]) -> list[str]:
        """A trial is a world and a repeat number."""
        new = [trial for trial in dict.fromkeys(trials) if trial not in self._done]
        jobs = [Job(self._group.source, it, self._names, self._group.request) for it, _ in new]
        self._done.update(zip(new, self._run(jobs), strict=True))
        return [self._runner.last_call(self._done[trial], name)["hash"] for trial in trials]

    def twins(self, name: str, world: World, point: ForkPoint, shakes: Sequence[int]) -> list[str]:
        """Forks of one process share a heap, even where the system lays each out at random."""
        spec = WorkerSpec(self._group.source, world, point)
        request = replace(self._group.request, steps=(Step(name),))

        def work(slot: WorkerSlot, _: object) -> list[str]:
            executions = [slot.run(spec, replace(request, shake=shake)) for shake in shakes]
            slot.close()
            return [result["hash"] for it in executions for result in it.results]

        return self._runner.pool.map(work, [None])[0]


def diagnose(
    runner: Runner, unstable: Sequence[ScenarioRuns], axes: Sequence[str]
) -> list[Diagnosis]:
    """The scenarios are of one group."""
    group = unstable[0].group
    names = tuple(it.description["name"] for it in unstable)
    few, in_turn = (
        CauseExperiments(runner, group, names),
        CauseExperiments(runner, group, names, in_turn=True),
    )
    everything = CauseExperiments(runner, group, None) if group.whole else few
    found = []
    for scenario in unstable:
        # A test may differ only after the tests that ran before it.
        attempts = (_Inquiry(lab, scenario, axes, runner).causes() for lab in (few, everything))
        diagnosis = next(filter(None, attempts), None) or _by_elimination(scenario)
        if not diagnosis.repeatable and group.source.kind == "test" and runner.settings.jobs > 1:
            inquiry = _Inquiry(in_turn, scenario, axes, runner)
            diagnosis = (inquiry.is_steady_in_turn() and inquiry.causes()) or diagnosis
        found.append(diagnosis)
    return found


def _touched(scenario: ScenarioRuns) -> set[str]:
    return {axis for result in scenario.results for axis in result["touched"]}


def _by_elimination(scenario: ScenarioRuns) -> Diagnosis:
    racing = "schedule" in _touched(scenario)
    return Diagnosis(("schedule" if racing else "unknown",), repeatable=False)


class _Inquiry:
    def __init__(
        self, lab: CauseExperiments, scenario: ScenarioRuns, axes: Sequence[str], runner: Runner
    ) -> None:
        self._lab = lab
        self._scenario = scenario
        self._name = scenario.description["name"]
        self._plain, *others = scenario.worlds
        first, *rest = (result["hash"] for result in scenario.results)
        self._differing = [it for it, digest in zip(others, rest, strict=True) if digest != first]
        self._threads = "schedule" in _touched(scenario)
        likely = ["schedule"] * self._threads + ["hash-order", *sorted(_touched(scenario))]
        self._axes = [it for it in dict.fromkeys([*likely, *axes]) if self._plain.varies(it)]
        self._can_fork = (
            runner.settings.isolation == "fork" and scenario.group.source.kind != "command"
        )

    def _hashes(self, worlds: Sequence[World]) -> list[str]:
        return self._lab.hashes(self._name, [(world, 0) for world in worlds])

    def _is_steady(self, world: World, repeats: int = _REPEATS) -> bool:
        return len(set(self._lab.hashes(self._name, [(world, n) for n in range(repeats)]))) == 1

    def is_steady_in_turn(self) -> bool:
        return not self._threads and self._is_steady(self._plain)

    @staticmethod
    def _stirred(world: World, heaps: Sequence[int]) -> list[World]:
        # Pinned or not: every other axis moves the heap too, so it is the first to rule out.
        free = replace(world, pinned=tuple(it for it in world.pinned if it != "address"))
        return [free.borrowing({"address": heap}) for heap in heaps]

    def _moves_with_heap(self, world: World, heaps: Sequence[int]) -> bool:
        return len(set(self._hashes([world, *self._stirred(world, heaps)]))) > 1

    def causes(self) -> Diagnosis | None:
        """None if the experiments do not show the difference again."""
        worlds = self._differing[:_WORLDS_CHECKED]
        # Mostly the likeliest axis is the one cause, so the runs that show it are made together.
        likeliest, others = self._axes[:1], self._axes[1:]
        without = [self._with(world, others) for world in worlds]
        heaps = self._stirred(self._plain, _OTHER_HEAPS)
        plain, without_likeliest, *_ = self._hashes([self._plain, without[0], *heaps])
        if self._moves_with_heap(self._plain, _OTHER_HEAPS):
            return self._within_one_world(self._plain)
        if plain == without_likeliest:
            self._hashes([self._with(worlds[0], likeliest), *without])
        causes: list[str] = []
        witness = None
        for index, world in enumerate(worlds):
            if index == 1:  # The rest in parallel, since most will only confirm what is known.
                self._hashes([self._with(it, self._besides(causes)) for it in worlds[1:]])
            while found := self._next_causes(world, causes):
                causes += found
                witness = witness or self._with(world, found)
        if witness is None:
            return None
        doubtful = self._threads or len(causes) > 1 or causes[0] not in self._expected()
        # What seldom differs may have done so by chance, under whichever axis was being tried.
        if not doubtful and 2 * len(self._differing) < len(self._scenario.worlds):
            doubtful = not self._is_steady(witness, 2)
        if doubtful and self._moves_with_heap(witness, _MORE_HEAPS):
            return self._within_one_world(witness)
        if doubtful and self._moves_with_heap(self._plain, _MORE_HEAPS):
            return self._within_one_world(self._plain)
        if "path" in causes and "state" in causes:
            causes.remove("state")  # A later call only gets other temporary names.
        return Diagnosis(tuple(sorted(causes)), repeatable="schedule" not in causes)

    def _expected(self) -> set[str]:
        """Axes that leave a sign when they are consulted must have left it."""
        signed = {"clock", "entropy", "dir-order", "schedule", "address"}
        return (set(self._axes) - signed) | _touched(self._scenario)

    def _besides(self, causes: Sequence[str]) -> list[str]:
        return [axis for axis in self._axes if axis not in causes]

    def _with(self, world: World, axes: Sequence[str]) -> World:
        """The plain world, but for these axes."""
        return world.borrowing({axis: 0 for axis in self._axes if axis not in axes})

    def _next_causes(self, world: World, known: Sequence[str]) -> list[str]:
        def differs(axes: Sequence[str]) -> bool:
            return len(set(self._hashes([self._plain, self._with(world, axes)]))) > 1

        suspects = self._besides(known)
        if not suspects or not differs(suspects):
            return []
        self._hashes([self._with(world, suspects[:1]), self._with(world, suspects[1:])])
        return suspects[:1] if differs(suspects[:1]) else smallest(suspects, differs)

    def _heap_repeats(self, world: World) -> bool:
        """Whether another heap differs every time. A rare race can pass for it once."""
        (own,) = self._hashes([world])
        stirred = self._stirred(world, [*_OTHER_HEAPS, *_MORE_HEAPS])
        other = next((it for it in stirred if self._hashes([it]) != [own]), None)
        return other is not None and self._is_steady(other)

    def _within_one_world(self, world: World) -> Diagnosis:
        repeats = 2 * _REPEATS if self._threads else _REPEATS
        if self._is_steady(world, repeats) and (not self._threads or self._heap_repeats(world)):
            return Diagnosis(("address",), repeatable=True)
        if world.live and (live := self._live_causes(world)):
            return Diagnosis(tuple(live), repeatable=False)
        # Imports may lay the heap out anew each time, or may be where the address is read.
        points: list[ForkPoint] = ["warm", "cold"] if self._can_fork and not self._threads else []
        for point in points:
            shakes = [0] * (1 + _TWINS) + [*_MORE_HEAPS]
            hashes = self._lab.twins(self._name, world, point, shakes)[1:]
            # Even forks can differ a little, in an address that the system chose for them.
            alike = 2 * max(Counter(hashes[:_TWINS]).values(), default=0) > _TWINS
            if alike and set(hashes[_TWINS:]) - set(hashes[:_TWINS]):
                return Diagnosis(("address",), repeatable=False)
        return _by_elimination(self._scenario)

    def _live_causes(self, world: World) -> list[str]:
        def wavers(live: Sequence[str]) -> bool:
            return not self._is_steady(replace(world, live=tuple(live)))

        return [] if wavers(()) else smallest(world.live, wavers)
