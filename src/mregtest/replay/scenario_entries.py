"""Scenarios and their verdicts as the JSON report holds them."""

from collections.abc import Sequence

from mregtest._version import __version__
from mregtest.project.git import subfolder_of
from mregtest.project.settings import ENOUGH_RUNS, Settings
from mregtest.replay.command_lines import reproduce_command
from mregtest.replay.groups import ReplayVerdict
from mregtest.replay.mutant_entries import divergence_entry
from mregtest.replay.stability_rules import unvaried_axes
from mregtest.replay.verdicts import StateLeak, Unstable
from mregtest.reports.schema import REPORT_FORMAT, Report, ScenarioEntry, summarise
from mregtest.worlds.environment import axes_with_too_few_values, missing_axes

FEW_RUNS_WARNING = (
    f"Fewer than {ENOUGH_RUNS} runs: a scenario can look stable by luck. Use --runs {ENOUGH_RUNS}."
)


def scenario_entry(settings: Settings, judged: ReplayVerdict) -> ScenarioEntry:
    scenario, verdict = judged.scenario, judged.verdict
    causes = {Unstable: getattr(verdict, "causes", ()), StateLeak: ("state",)}
    source = scenario.group.source
    missing = [*missing_axes(python=source.kind != "command" or scenario.results[0]["python"])]
    if source.kind == "command":
        missing.append("state")  # A command cannot be called twice in one process.
    entry: ScenarioEntry = {
        "name": scenario.name,
        "kind": scenario.description.get("kind", source.kind),
        "verdict": verdict.name if judged.is_replayed else None,
        "hashes": [result["hash"] for result in scenario.results],
        "worlds": [str(world) for world in scenario.worlds],
        "causes": list(causes.get(type(verdict), ())),
        "divergence": divergence_entry(getattr(verdict, "divergence", None)),
        "sites": [],
        "patch": None,
        "reason": with_pollution(verdict.reason, judged),
        "reproduce": reproduce_command(settings, judged),
        "trust": None,
        "seed": scenario.results[0]["seed"],
        "ignore": [*settings.ignore, *source.ignore, *scenario.description["ignore"]],
        "pin": list(scenario.worlds[0].pinned),
        "missing_axes": list(dict.fromkeys(missing)),
        "unvaried": unvaried_axes(scenario, axes_with_too_few_values()),
        "schedules": judged.schedules,
        "cassette": scenario.description["cassette"],
    }
    outcomes = {result["outcome"] for result in scenario.results}
    if "passed" in outcomes and outcomes - {"passed", "skipped"}:
        entry["flaky"] = True
    return {**entry, "apart": True} if judged.is_apart else entry


def blank_entry(name: str, kind: str, verdict: str) -> ScenarioEntry:
    """Return the entry of a scenario that has no runs."""
    return {
        "name": name,
        "kind": kind,
        "verdict": verdict,
        "hashes": [],
        "worlds": [],
        "causes": [],
        "divergence": None,
        "sites": [],
        "patch": None,
        "reason": None,
        "reproduce": None,
        "trust": None,
        "seed": 0,
        "ignore": [],
        "pin": [],
        "missing_axes": [],
        "unvaried": [],
        "schedules": 0,
        "cassette": None,
    }


def with_pollution(reason: str | None, judged: ReplayVerdict) -> str | None:
    """Return the reason, followed by the sentence that names the test's polluters, if any."""
    if reason and judged.pollution:
        return f"{reason.removesuffix('.')}. {judged.pollution}"
    return reason or judged.pollution


def new_report(settings: Settings, command: str, packages: Sequence[str]) -> Report:
    """Return a report with its settings filled in, and no results yet."""
    return {
        "format": REPORT_FORMAT,
        "version": __version__,
        "command": command,
        "argv": [],
        "exit_code": 0,
        "settings": {
            "packages": list(packages),
            "runs": settings.runs or settings.default_runs,
            "seed": settings.seed,
            "world_seed": settings.world_seed,
            "oracle": settings.oracle,
            "isolation": settings.isolation,
            "pin": list(settings.pin),
            "live": list(settings.live),
            "plugins": list(settings.plugins),
            "since": settings.since,
            "fail_under": settings.fail_under,
            "test_trace_format": settings.test_trace_format,
        },
        "few_runs": False,
        "warnings": [],
        "summary": summarise([]),
        "scenarios": [],
        "mutants": [],
        "checks": [],
        "operators": {},
        "sources": {},
        "stale_accepted": [],
        "timings": {},
        "work": {},
        "subfolder": subfolder_of(settings.root),
    }
