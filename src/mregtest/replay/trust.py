"""Works out how far the scenarios of a group can be trusted, with more runs where needed."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from mregtest.replay.groups import ReplayVerdict, ScenarioGroup
from mregtest.replay.runs import Job, Runner
from mregtest.replay.scenario_entries import with_pollution
from mregtest.replay.trust_rules import TrustLevel, trust_across_worlds, trust_after_repeats
from mregtest.reports.progress import Progress

logger = logging.getLogger(__name__)

_REPEATS = 6  # Of a test that varies, in each of two worlds. The first is not shaken.


def trust_in_group(
    runner: Runner, group: ScenarioGroup, polluted: Mapping[str, ReplayVerdict], progress: Progress
) -> dict[str, TrustLevel]:
    """Return the trust in each scenario. Tests that vary are repeated, to see how they vary."""
    if group.source.kind != "test":
        return dict.fromkeys(group.scenarios, TrustLevel("trace"))
    trust = {test: trust_across_worlds(test, group.runs) for test in group.scenarios}
    if varying := tuple(test for test in trust if trust[test].level == "world"):
        worlds = [group.runs[0].world, group.runs[-1].world]
        progress.stage("Repeating tests that vary", len(worlds))
        jobs = [Job(group.source, world, varying, group.request) for world in worlds]
        repeats = runner.run_shaken(jobs, range(_REPEATS), progress.advance)
        lines = runner.pool.workspace.trace_lines
        trust |= {test: trust_after_repeats(test, group.runs, repeats, lines) for test in varying}
    for test in trust.keys() & polluted.keys():
        trust[test] = replace(
            trust[test], reason=with_pollution(trust[test].reason, polluted[test])
        )
    for test, level in trust.items():
        if level.reason:
            logger.info("trust in %s is %s: %s", test, level.level, level.reason)
    return trust
