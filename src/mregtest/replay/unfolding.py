"""Finds where a difference lies inside a digest, by running the test again."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mregtest.model.comparison.divergence import first_divergence
from mregtest.model.runs import ReplayVerdict, ScenarioGroup
from mregtest.model.trace import FoldedDivergence
from mregtest.model.verdicts import StateLeak, Unstable
from mregtest.model.world import World
from mregtest.replay.runs import Job, Runner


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
    exact = {}
    workspace = runner.pool.workspace
    for world, verdicts in folded.items():
        with workspace.keeping_contents() as (folder, contents):
            request = replace(group.request, contents_folder=folder)
            worlds = group.runs[0].world, world
            runs = runner.run([Job(group.source, one, (*verdicts,), request) for one in worlds])
            for name, verdict in verdicts.items():
                old, new = (
                    workspace.trace_lines(runner.last_call(run, name)["hash"]) for run in runs
                )
                if divergence := first_divergence(old, new, run=world.index, contents=contents):
                    exact[name] = replace(verdict, divergence=divergence)
    return [
        replace(one, verdict=exact.get(one.scenario.description["name"], one.verdict))
        for one in judged
    ]
