"""Builds the JSON report of a mutation run."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from mregtest._errors import INTERRUPTED
from mregtest.interpreter.test_files import is_test_file
from mregtest.judge.baseline import Baseline
from mregtest.judge.config import MutationConfig
from mregtest.judge.decisions import Decisions
from mregtest.judge.fingerprints import digest
from mregtest.judge.noise import noise_kind
from mregtest.mutants.mutant import Mutant
from mregtest.mutate.selection import Selection
from mregtest.project.listing import project_files
from mregtest.replay.loading import uncollected_files
from mregtest.replay.mutant_entries import mutant_entry
from mregtest.replay.scenario_entries import FEW_RUNS_WARNING, new_report, scenario_entry
from mregtest.replay.survey import has_few_runs
from mregtest.reports.schema import MISSED, MutantEntry, Report, ScenarioEntry, with_warnings
from mregtest.worker.protocol.source import file_of
from mregtest.worlds.environment import missing_axes

# The settings that can change a verdict and do not depend on the machine.
_SETTINGS_THAT_SHARDS_SHARE = (
    *("runs", "default_runs", "min_runs", "seed", "default_seed", "world_seed", "world"),
    *("oracle", "strict", "reference", "search", "step_limit", "time_limit", "memory_limit"),
    "accepted_causes",
)


def build_report(
    command: str,
    config: MutationConfig,
    selection: Selection,
    baseline: Baseline | None,
    decisions: Decisions,
) -> Report:
    """Return the report, not yet scored. A mutant that was not judged has no verdict."""
    mutants, discovery = selection.mutants, selection.discovery
    report = new_report(config.settings, command, [package.name for package in config.packages])
    report["mutants"] = [_entry(mutant, config, decisions) for mutant in mutants]
    report["operators"] = discovery.operators
    paths = {mutant.path for mutant in mutants}
    report["sources"] = {path: text for path, text in discovery.sources.items() if path in paths}
    report["warnings"] = list(discovery.warnings)
    report["timings"] = config.timings
    if baseline is not None or decisions.verdicts:
        report["work"] = {kind: decisions.work[kind] for kind in ("run", "cached", "pruned")}
    if baseline is not None:
        report["scenarios"] = [*_scenario_entries(config, baseline)]
        runs = [len(suite.worlds) for suite in baseline.suites]
        report["few_runs"] = has_few_runs(config.settings, runs)
        if report["few_runs"]:
            report["warnings"].append(FEW_RUNS_WARNING)
        report["warnings"] += _warnings(config, baseline)
        if refusal := baseline.refusal():
            report["warnings"].append(f"No usable baseline: {refusal}")
            report["exit_code"] = 3
    if shard := config.settings.shard:
        report["shard"] = {
            "index": shard[0],
            "count": shard[1],
            "plan": _plan_digest(report, config, selection),
            "positions": list(selection.positions),
        }
    return report


def _entry(mutant: Mutant, config: MutationConfig, decisions: Decisions) -> MutantEntry:
    entry = mutant_entry(mutant, decisions.verdicts.get(mutant.id))
    if entry["verdict"] in MISSED:
        source_map = config.code.source_map(mutant.path)
        entry["faced"] = decisions.faced[mutant.id]
        if mutant.id in decisions.nearest:
            entry["nearest"] = decisions.nearest[mutant.id]
        if kind := noise_kind(mutant, source_map.location_of(mutant), source_map):
            entry["noise"] = kind
    return entry


def _scenario_entries(config: MutationConfig, baseline: Baseline) -> Iterator[ScenarioEntry]:
    levels = baseline.trust
    for verdict in baseline.verdicts:
        entry = scenario_entry(config.settings, verdict)
        trust = levels[entry["name"]]
        # One world earns no trust.
        level = trust.level if verdict.is_replayed or trust.level != "trace" else None
        yield entry | {"trust": level, "reason": trust.reason or entry["reason"]}


def _warnings(config: MutationConfig, baseline: Baseline) -> Iterator[str]:
    yield from uncollected_files(baseline.groups).values()
    for suite in baseline.suites:
        for test in sorted(suite.doubts):
            yield f"{test} differs from run to run with no mutant in place, so it is trusted less."
    for group in baseline.groups:
        ran_python = any(result["python"] for result in group.runs[0].sequence)
        if group.source.kind == "command" and not ran_python:
            yield (
                f"{group.source.label} runs no Python that can import mregtest, so no mutant "
                "reaches it. Run it with the Python in which mregtest is installed."
            )
    yield from config.workspace.warnings()
    if missing := missing_axes(python=True):
        yield f"This system cannot vary {', '.join(missing)}."


def as_interrupted(report: Report) -> Report:
    """Return a scored report that says that Ctrl-C cut it short."""
    unjudged = sum(mutant["verdict"] is None for mutant in report["mutants"])
    warning = (
        f"The run was interrupted, and {unjudged} mutants have no verdict. The others may not have "
        "faced every world, and their tests may not have been replayed. Run again to resume."
    )
    return with_warnings(report, [warning]) | {"exit_code": INTERRUPTED}


def _plan_digest(report: Report, config: MutationConfig, selection: Selection) -> str:
    """Return a digest of all that the shards of one run must share.

    It holds no absolute path, since each shard may run in a folder of its own.
    """
    settings = config.settings
    # A shard with no mutant collects no test, so the files are found without its report.
    named = (word for one in config.sources for word in (one.target, *one.arguments))
    files = {*map(Path, config.audited), *(Path(file_of(word)) for word in named)}
    files.update(file for file in project_files(settings.root) if is_test_file(file.name))
    files = {file for file in files if file.suffix == ".py" and file.is_file()}
    return digest(
        report["version"],
        sys.version_info[:2],
        [mutant.id for mutant in selection.in_scope],
        [getattr(settings, name) for name in _SETTINGS_THAT_SHARDS_SHARE],
        [sorted(names) for names in (settings.pin, settings.live, settings.ignore)],
        [
            (source.kind, source.ignore, source.pin, [Path(word).name for word in source.arguments])
            for source in config.sources
        ],
        sorted(Path(name).name for name in settings.plugins),
        sorted(digest(file.read_bytes().replace(b"\r\n", b"\n")) for file in files),
    )


def scenario_files(root: Path, report: Report) -> set[Path]:
    """Return the Python files that hold the report's scenarios and tests."""
    matches = (re.match(r"(.+?\.py):", entry["name"]) for entry in report["scenarios"])
    files = {root / match[1] for match in matches if match}
    return {file for file in files if file.is_file()}
