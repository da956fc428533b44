"""Finds the scenarios that pass only where the real machine answers for an axis.

A world's date and host are made up, and not all code can be given them. A TLS library checks a
certificate by the real date, and another event loop sleeps by the real clock.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mregtest.engine.worker_spec import WorkerSpec
from mregtest.replay.groups import ScenarioGroup, WorldRun
from mregtest.replay.runs import Job, Order, Runner
from mregtest.worker.protocol.requests import TIME_FACTOR, PlannedCall
from mregtest.worker.protocol.results import CallResult
from mregtest.worker.protocol.source import ScenarioSource

Axes = tuple[str, ...]

# A live clock also leaves threads to the machine, so it comes last. `path` is not among them, since
# mutants must not get the user's home folder and temporary files unasked.
_MADE_UP_AXES = ("schedule", "host", "clock")
# Under a live clock, sleeps take their time.
_SPARE_SECONDS = 30


def needed_live_axes(runner: Runner, group: ScenarioGroup) -> dict[Axes, list[str]]:
    """Return the scenarios that need some axes to be live, by those axes."""
    plain, is_tests = group.runs[0], group.source.kind == "test"
    first = {name: plain.calls[name][0] for name in group.scenarios if name in plain.calls}
    mixing = [name for name, call in first.items() if call.get("mixed_clocks")]
    failing = [name for name in (first if is_tests else mixing) if _fails(first[name])]
    mixing = [name for name in mixing if name not in failing]

    needed: dict[Axes, list[str]] = defaultdict(list)
    for name, axes in _fewest_axes(runner, group, plain, failing, _MADE_UP_AXES).items():
        # The other values of these axes are those of real machines, so it does depend on them.
        if "clock" in axes or not any(_passes(run, name) for run in group.runs):
            needed[axes].append(name)
    for run in group.runs[1:]:
        failing = [name for name in mixing if any(map(_fails, run.calls.get(name, ())[:1]))]
        mixing = [name for name in mixing if name not in failing]
        for name, axes in _fewest_axes(runner, group, run, failing, ("clock",)).items():
            needed[axes].append(name)
    return needed


def _fewest_axes(
    runner: Runner, group: ScenarioGroup, failed: WorldRun, names: list[str], axes: Axes
) -> dict[str, Axes]:
    """Return those of these scenarios that pass in a run's world only with some axes live."""
    axes = tuple(filter(failed.world.varies, axes))

    def passing(names: list[str], live: Axes) -> list[str]:
        if not names:
            return []
        source, world = source_for(group, names), failed.world.leaving_live(live)
        limits = {
            name: PlannedCall(
                name, None, _SPARE_SECONDS + TIME_FACTOR * failed.calls[name][0]["seconds"]
            )
            for name in names
        }
        job = Job(source, world, (*names,), replace(group.request, calls=1))
        (run,) = runner.map(runner.run_on, [Order(WorkerSpec(source, world), job, limits)])
        return [name for name in names if _passes(run, name)]

    left, found = passing(names if axes else [], axes), dict[str, Axes]()
    # One that passes with no live axis has failed by chance, or because of other tests.
    for live in [(), *((axis,) for axis in axes if (axis,) != axes)]:
        found |= dict.fromkeys(passing(left, live), live)
        left = [name for name in left if name not in found]
    return {name: live for name, live in found.items() if live} | dict.fromkeys(left, axes)


def source_for(group: ScenarioGroup, names: Sequence[str]) -> ScenarioSource:
    """Return the source that loads little more than these scenarios of the group."""
    return replace(group.source, only_tests=(*names,) if group.source.kind == "test" else ())


def _fails(call: CallResult) -> bool:
    return call["outcome"] in ("failed", "died")


def _passes(run: WorldRun, name: str) -> bool:
    return name in run.calls and run.calls[name][0]["outcome"] == "passed"
