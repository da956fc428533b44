"""Describes one scenario or one mutant in full, for the terminal and as plain text."""

import shlex
from collections.abc import Mapping

from mregtest.reports.findings import (
    NOT_REPLAYED,
    counted,
    place,
    unvaried_sentence,
    verdict_sentence,
)
from mregtest.reports.misses import next_step, suggestion
from mregtest.reports.schema import DivergenceEntry, FrameEntry, MutantEntry, ScenarioEntry
from mregtest.reports.screen import Screen, verdict_style

_SHORT_HASH = 16


def scenario_diagnosis(entry: ScenarioEntry, sources: Mapping[str, str] | None = None) -> str:
    """Return what `draw_scenario` shows, as plain text."""
    screen = Screen()
    draw_scenario(screen, entry, sources or {})
    return str(screen)


def mutant_diagnosis(entry: MutantEntry) -> str:
    """Return what `draw_mutant` shows, as plain text."""
    screen = Screen()
    draw_mutant(screen, entry)
    return str(screen)


def hashes_phrase(entry: ScenarioEntry) -> str:
    """Return a phrase that says how many distinct hashes the scenario's runs gave."""
    runs, distinct = len(entry["hashes"]), len(set(entry["hashes"]))
    if distinct == 1:
        return f"{runs} of {counted(runs, 'run')} gave {entry['hashes'][0][:_SHORT_HASH]}"
    return f"{distinct} distinct hashes in {runs} runs" if runs else ""


def draw_scenario(screen: Screen, entry: ScenarioEntry, sources: Mapping[str, str]) -> None:
    """Add a scenario's verdict, with any causes, first difference, source lines and patch."""
    verdict = (entry["verdict"] or NOT_REPLAYED, f"bold {verdict_style(entry['verdict'])}")
    hashes = hashes_phrase(entry)
    screen.line(verdict, "  ", (entry["name"], "bold"), (f"  {hashes}" if hashes else "", "dim"))
    if entry["reason"]:
        screen.line(entry["reason"], indent=2, hang=0)
    if causes := entry["causes"]:
        screen.field("cause" if len(causes) == 1 else "causes", (", ".join(causes), "bold yellow"))
    if divergence := entry["divergence"]:
        _draw_divergence(screen, divergence)
    if entry["missing_axes"]:
        screen.field("not varied", ", ".join(entry["missing_axes"]))
    if sentence := unvaried_sentence(entry):
        screen.field("unvaried", (sentence, "yellow"))
    if entry.get("schedules"):
        screen.field("schedules", f"{entry['schedules']} more tried")
    if entry.get("guards") and entry["verdict"] != "stable":
        screen.field("guards", ", ".join(entry["guards"]))
    if entry["reproduce"]:
        screen.field("reproduce", (entry["reproduce"], "cyan"))
    if command := accept_command(entry):
        screen.field("accept", (command, "cyan"))
    for site in entry["sites"]:
        screen.field("site", (place(site), "bold"), _source_line(site, sources))
        for frame in site["stack"]:
            if place(frame) != place(site):
                screen.field("  from", (place(frame), "dim"), _source_line(frame, sources))
    if entry["patch"]:
        screen.field("patch", "the scenario replays stable with this change")
        screen.diff(entry["patch"])


def accept_command(entry: ScenarioEntry) -> str | None:
    """Return the command that accepts the failure of a gate or of an audit at this entry."""
    if entry.get("accepted", "") is None and entry["hashes"] and entry["verdict"] != "changed":
        return shlex.join(["mregtest", "accept", entry["name"], "--reason", "..."])
    return entry.get("accept")


def draw_mutant(screen: Screen, entry: MutantEntry) -> None:
    """Add a mutant's diff and verdict, with the evidence for it."""
    verdict = entry["verdict"]
    screen.line(
        (f"{verdict}  " if verdict else "", f"bold {verdict_style(verdict)}"),
        (entry["id"], "cyan"),
        f"  {entry['operator']}  ",
        (place(entry), "bold"),
        (f"  in {entry['function']}", "dim"),
    )
    screen.diff(entry["diff"])
    if verdict or entry["reason"]:
        screen.line(("=> ", "bold"), verdict_sentence(entry), hang=3)
    for step in filter(None, (next_step(entry), suggestion(entry))):
        screen.line(step, indent=3)
    if divergence := entry["divergence"]:
        _draw_divergence(screen, divergence)
    if entry["baseline_hash"] and entry["hash"]:
        screen.field("baseline", (entry["baseline_hash"], "dim"))
        screen.field("mutant", (entry["hash"], "dim"))


def _draw_divergence(screen: Screen, divergence: DivergenceEntry) -> None:
    field = f", field {divergence['field']}" if divergence["field"] else ""
    screen.field("differs at", f"run {divergence['run']}, event {divergence['event']}{field}")
    screen.field("expected", (divergence["expected"], "green"))
    screen.field("actual", (divergence["actual"], "red"))


def _source_line(frame: FrameEntry, sources: Mapping[str, str]) -> str:
    """Return a frame's source on a line of its own, or nothing if the report lacks it."""
    lines = sources.get(frame["path"], "").split("\n")
    text = lines[frame["line"] - 1].strip() if 0 < frame["line"] <= len(lines) else ""
    return f"\n  {text}" if text else ""
