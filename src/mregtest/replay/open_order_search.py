"""Finds the events of a test's threads that depend only on an order which the test leaves open.

Two threads that each deposit into one account get back other balances in another schedule, and the
code is still right. Such events are taken out of the test's trace. Those that differ under the
plain schedule too, as through a set's order, stay.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mregtest.engine.workspace import Workspace
from mregtest.replay.groups import ScenarioGroup, WorldRun
from mregtest.replay.runs import Job, Runner
from mregtest.trace.comparison.open_orders import ThreadEvents, differing_groups, open_groups
from mregtest.trace.lines import group_of, trace_hash
from mregtest.worker.protocol.results import CallResult

_WORLDS_CHECKED = 4


def without_open_orders(runner: Runner, group: ScenarioGroup) -> ScenarioGroup:
    """Return the group with those events gone from its traces, and from its later runs."""
    workspace, plain = runner.pool.workspace, group.runs[0].world
    threaded = {call["name"] for run in group.runs for call in run.sequence if call.get("threads")}
    seen = {test: _events_by_run(workspace, test, group.runs) for test in sorted(threaded)}
    doubtful = {test: events for test, events in seen.items() if differing_groups(events)}
    if not doubtful:
        return group
    others = [
        run.world.borrowing({"schedule": 0})
        for position, run in enumerate(group.runs)
        if any(events[position] != events[0] for events in doubtful.values())
    ]
    worlds = [plain, plain, *others[:_WORLDS_CHECKED]]
    runs = runner.run([Job(group.source, world, (*doubtful,), group.request) for world in worlds])
    orders = {}
    for test, events in doubtful.items():
        again = _events_by_run(workspace, test, runs)
        if found := open_groups(events, plain_twice=again[:2], plain_schedule=again[2:]):
            orders[test] = found
    runs = [without_events(workspace, run, orders) for run in group.runs]
    return replace(group, runs=runs, inputs=replace(group.inputs, open_orders=orders))


def _events_by_run(workspace: Workspace, test: str, runs: Sequence[WorldRun]) -> list[ThreadEvents]:
    """Return the unordered events of the test's last call in each run."""
    found: list[ThreadEvents] = []
    for run in runs:
        lines: dict[bytes, list[bytes]] = defaultdict(list)
        for call in run.calls.get(test, [])[-1:]:
            for line in workspace.trace_lines(call["hash"]):
                if name := group_of(line):
                    lines[name].append(line)
        found.append({name: trace_hash(b"".join(own)) for name, own in lines.items()})
    return found


def without_events(
    workspace: Workspace, run: WorldRun, groups: Mapping[str, frozenset[bytes]]
) -> WorldRun:
    """Return the run with some groups of events gone from the trace of each of these tests."""

    def without(call: CallResult) -> CallResult:
        lines = workspace.trace_lines(call["hash"])
        kept = b"".join(line for line in lines if group_of(line) not in groups[call["name"]])
        return call | {"hash": workspace.store_trace(kept)}

    calls = [without(call) if call["name"] in groups else call for call in run.sequence]
    return replace(run, sequence=calls)
