"""Finds where a difference lies inside a digest, by running the test again."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from mregtest.engine.workspace import Workspace
from mregtest.replay.groups import ReplayVerdict, ScenarioGroup
from mregtest.replay.runs import Job, Runner
from mregtest.replay.verdicts import StateLeak, Unstable
from mregtest.trace.comparison.divergence import first_divergence
from mregtest.trace.lines import Divergence, FoldedDivergence
from mregtest.worlds.world import World

# Runs tests again, keeping in a folder what their digests stand for. Yields each test's name with
# the lines of its two traces.
Rerun = Callable[[str], Iterable[tuple[str, Iterable[bytes], Iterable[bytes]]]]


def unfolded(workspace: Workspace, world: World, rerun: Rerun) -> dict[str, Divergence]:
    """Return the exact place at which the traces of each test differ, where they still do."""
    with workspace.keeping_contents() as (folder, contents):
        return {
            name: found
            for name, old, new in rerun(folder)
            if (found := first_divergence(old, new, run=world.index, contents=contents))
        }


def with_unfolded_differences(
    runner: Runner, group: ScenarioGroup, judged: Sequence[ReplayVerdict]
) -> list[ReplayVerdict]:
    """Return the verdicts on one group's tests, each with the exact place of its difference."""
    folded: dict[World, dict[str, Unstable | StateLeak]] = defaultdict(dict)
    for one in judged:
        verdict = one.verdict
        if isinstance(verdict, Unstable | StateLeak) and isinstance(
            verdict.divergence, FoldedDivergence
        ):
            folded[verdict.world][one.scenario.description["name"]] = verdict
    workspace = runner.pool.workspace

    def rerun(world: World, folder: str) -> Iterator[tuple[str, Iterable[bytes], Iterable[bytes]]]:
        names, request = (*folded[world],), replace(group.request, contents_folder=folder)
        worlds = group.runs[0].world, world
        runs = runner.run([Job(group.source, one, names, request) for one in worlds])
        for name in names:
            old, new = (workspace.trace_lines(runner.last_call(run, name)["hash"]) for run in runs)
            yield name, old, new

    exact = {
        name: replace(verdicts[name], divergence=divergence)
        for world, verdicts in folded.items()
        for name, divergence in unfolded(workspace, world, partial(rerun, world)).items()
    }
    return [
        replace(one, verdict=exact.get(one.scenario.description["name"], one.verdict))
        for one in judged
    ]
