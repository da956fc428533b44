"""Runs the unmutated code in every world, with probes, to get the baseline."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mregtest.engine.pool import WorkerPool
from mregtest.model.mutation.baseline import Baseline, GroupBaseline
from mregtest.model.mutation.trust import TrustLevel, trust_across_worlds, trust_after_repeats
from mregtest.model.progress import Progress
from mregtest.model.runs import ReplayVerdict, ScenarioGroup
from mregtest.model.settings import Settings
from mregtest.model.verdicts import Skipped, Stable, Unstable
from mregtest.mutation.config import MutationConfig
from mregtest.replay.command_lines import explain_command
from mregtest.replay.entries import with_pollution
from mregtest.replay.loading import nothing_to_run
from mregtest.replay.polluters import with_polluters
from mregtest.replay.runs import Job, Runner
from mregtest.replay.stability import judge_stability
from mregtest.replay.survey import survey

logger = logging.getLogger(__name__)

_REPEATS = 6  # Of a test that varies, in each of two worlds.


def baseline_runner(pool: WorkerPool) -> Runner:
    """Return a runner that runs scenarios as the baseline does."""
    # The `assertions` oracle asks what plain pytest asks, and that runs each test once.
    return Runner(pool, probes="statements", later_calls=pool.config.values)


def run_baseline(pool: WorkerPool, config: MutationConfig) -> Baseline:
    """Run every scenario in every world, and work out how far each can be trusted."""
    runner, axes = baseline_runner(pool), config.plugins.axes
    with config.timed("baseline"):
        groups = survey(runner, config.sources, axes, config.progress, for_mutation=True)
        verdicts = judge_stability(runner, groups, axes, diagnose_tests=False)
        polluted = _polluted_tests(runner, verdicts)
        verdicts = [polluted.get(verdict.scenario.name, verdict) for verdict in verdicts]
        baselines = [
            GroupBaseline(group, _trust(runner, group, polluted, config.progress), config.settings)
            for group in groups
        ]
    return Baseline(baselines, verdicts, _refusal(config.settings, verdicts, baselines))


def _polluted_tests(runner: Runner, verdicts: Sequence[ReplayVerdict]) -> dict[str, ReplayVerdict]:
    """Return the verdict of each test that fails because of another, by its name."""
    failing = [
        verdict
        for verdict in verdicts
        if any(result["outcome"] == "failed" for result in verdict.scenario.results)
    ]
    examined = with_polluters(runner, failing)
    return {verdict.scenario.name: verdict for verdict in examined if verdict.pollution}


def _trust(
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
        repeats = runner.run_shaken(jobs, _REPEATS, progress.advance)
        trust |= {test: trust_after_repeats(test, group.runs, repeats) for test in varying}
    for test in trust.keys() & polluted.keys():
        trust[test] = replace(
            trust[test], reason=with_pollution(trust[test].reason, polluted[test])
        )
    for test, level in trust.items():
        if level.reason:
            logger.info("trust in %s is %s: %s", test, level.level, level.reason)
    return trust


def _refusal(
    settings: Settings, verdicts: Sequence[ReplayVerdict], groups: Sequence[GroupBaseline]
) -> str | None:
    """Return why no mutant can be judged against these runs, or None if they will do."""
    if not verdicts:
        return nothing_to_run([group.scenarios for group in groups])
    for judged in verdicts:
        scenario, verdict = judged.scenario, judged.verdict
        if scenario.group.source.kind != "test" and not isinstance(verdict, Stable | Skipped):
            has_causes = isinstance(verdict, Unstable) and verdict.causes
            causes = f" ({', '.join(getattr(verdict, 'causes', ()))})" if has_causes else ""
            return (
                f"{scenario.name} is {verdict.name}{causes} before any mutant is in place. "
                f"Mend that first: `{explain_command(settings, scenario)}` can help."
            )
    levels = [trust for group in groups for trust in group.trust.values()]
    if not any(trust.judges_mutants for trust in levels):
        return "no test passes reliably before any mutant is in place. Mend the tests first."
    doubted = sum(trust.level not in (None, "trace") for trust in levels)
    doubted += sum(len(group.plain.load_problems) for group in groups)
    if settings.strict and doubted:
        return f"--strict refuses the {doubted} tests or test files that cannot be trusted fully."
    return None
