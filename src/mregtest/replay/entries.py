"""Scenarios and their verdicts as the JSON report holds them."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict
from typing import cast

from mregtest._version import __version__
from mregtest.model.report import (
    REPORT_FORMAT,
    DivergenceEntry,
    Report,
    ScenarioEntry,
    summarise,
)
from mregtest.model.settings import ENOUGH_RUNS, Settings
from mregtest.model.trace import Divergence
from mregtest.model.verdicts import Changed, Errored, StateLeak, Unstable
from mregtest.project.files import shown_path
from mregtest.replay.gate import Judged
from mregtest.replay.survey import Observed
from mregtest.runtime.axes.environment import missing_axes

FEW_RUNS_WARNING = (
    f"Fewer than {ENOUGH_RUNS} runs: a scenario can look stable by luck. Use --runs {ENOUGH_RUNS}."
)


def divergence_entry(divergence: Divergence | None) -> DivergenceEntry | None:
    return cast(DivergenceEntry, asdict(divergence)) if divergence else None


def scenario_entry(settings: Settings, judged: Judged) -> ScenarioEntry:
    scenario, verdict = judged.scenario, judged.verdict
    causes = {Unstable: getattr(verdict, "causes", ()), StateLeak: ("state",)}
    source = scenario.group.source
    missing = missing_axes(python=source.kind != "command" or scenario.results[0]["python"])
    return {
        "name": scenario.name,
        "kind": scenario.description.get("kind", source.kind),
        "verdict": verdict.name,
        "hashes": [result["hash"] for result in scenario.results],
        "worlds": [str(world) for world in scenario.worlds],
        "causes": list(causes.get(type(verdict), ())),
        "divergence": divergence_entry(getattr(verdict, "divergence", None)),
        "sites": [],
        "patch": None,
        "reason": verdict.reason,
        "reproduce": _reproduce(settings, judged),
        "trust": None,
        "seed": scenario.results[0]["seed"],
        "ignore": [*settings.ignore, *source.ignore, *scenario.description["ignore"]],
        "pin": list(scenario.worlds[0].pinned),
        "missing_axes": list(dict.fromkeys([*missing, *["state"] * (source.kind == "command")])),
        "cassette": scenario.description["cassette"],
    }


def _reproduce(settings: Settings, judged: Judged) -> str | None:
    verdict = judged.verdict
    if isinstance(verdict, Unstable) and _is_chancy(verdict, settings):
        return command_line(settings, judged.scenario, "replay", *_all_worlds(judged.scenario))
    if isinstance(verdict, Unstable | StateLeak):
        return command_line(settings, judged.scenario, "replay", "--world", str(verdict.world))
    if isinstance(verdict, Changed | Errored):
        return command_line(settings, judged.scenario, "replay")
    return None


def _is_chancy(verdict: Unstable, settings: Settings) -> bool:
    """Whether two runs might well agree next time."""
    return bool({"schedule", "unknown", "address", *settings.live}.intersection(verdict.causes))


def _all_worlds(scenario: Observed) -> list[str]:
    last = scenario.worlds[-1]
    runs = max(ENOUGH_RUNS, last.index + 1)
    return ["--runs", str(runs), "--world-seed", str(last.seed)]


def command_line(settings: Settings, scenario: Observed, command: str, *extra: str) -> str:
    words = ["mregtest", command, *extra]
    if settings.seed is not None:
        words += ["--seed", str(settings.seed)]
    plugins = [
        shown_path(it, settings.root) if it.endswith(".py") else it for it in settings.plugins
    ]
    repeated = {
        "--pin": settings.pin,
        "--live": settings.live,
        "--ignore": settings.ignore,
        "--plugin": plugins,
    }
    words += [word for flag, values in repeated.items() for it in values for word in (flag, it)]
    selector = scenario.group.source.selector or (scenario.name,)
    # A target reads best first, but whatever follows `--` belongs to the command.
    return shlex.join(
        [*words, *selector] if "--" in selector else [*words[:2], *selector, *words[2:]]
    )


def new_report(settings: Settings, command: str, packages: Sequence[str]) -> Report:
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
    }
