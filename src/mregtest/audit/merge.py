"""The `merge` command, which joins the reports of all shards into the report of one run."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from mregtest._errors import UsageError
from mregtest.audit.history import History
from mregtest.mutate.lookup import open_cache, remember_mutants
from mregtest.project.git import Checkout
from mregtest.project.settings import Settings
from mregtest.reports.reading import Malformed
from mregtest.reports.schema import MutantEntry, Report, ScenarioEntry, is_failing
from mregtest.reports.scoring import blocks_audit, scored, scored_audit

_MOST_NAMED = 10
# Two reports that agree in these fields come from the same run of the shards.
_SAME_AUDIT = ("command", "settings", "scenarios", "mutants", "timings")


@dataclass(frozen=True)
class Shard:
    """What one shard wrote."""

    file: Path
    report: Report


def merge(
    settings: Settings, given: Sequence[Shard], argv: Sequence[str]
) -> tuple[Report, list[str]]:
    """Return the report of the whole run, and the misses of earlier audits that it did not check.

    An audit is also added to the history.
    """
    shards = _complete_set(given, settings.fail_under)
    reports = [shard.report for shard in shards]
    report = _combined(reports) | {"argv": list(argv)}
    if settings.fail_under is not None:
        report["settings"] = report["settings"] | {"fail_under": settings.fail_under}
    unchecked: list[str] = []
    if "audit" in reports[0]:
        stalled = any(one["audit"].get("stalled", False) for one in reports)
        history = History(settings.state_folder)
        report = scored_audit(report, stalled=stalled)
        report, unchecked = _described(history, report, reports, stalled=stalled)
        report = _add_if_new(history, report)
    else:
        report = scored(report)
    with open_cache(settings) as cache:
        remember_mutants(cache, report, judged=True)
    return report, unchecked


def _complete_set(given: Sequence[Shard], fail_under: float | None) -> list[Shard]:
    """Check that the shards are all those of one run, and return them in order."""
    shards: dict[int, Shard] = {}
    for shard in given:
        file, report = shard.file, shard.report
        if "shard" not in report:
            raise UsageError(f"{file} is not the report of a shard. Write it with --shard K/N.")
        index, count = report["shard"]["index"], report["shard"]["count"]
        if not 1 <= index <= count or len(report["shard"]["positions"]) != len(report["mutants"]):
            raise Malformed(file, "its mutants are not those of its shard")
        first = next(iter(shards.values()), shard)
        difference = _difference(first.report, report, fail_under)
        with_work = [one for one in (*shards.values(), shard) if _has_mutants_to_try(one.report)]
        if not difference and len({_ran_nothing(one.report) for one in with_work}) > 1:
            first, difference = with_work[0], "--list"
        if difference:
            raise UsageError(
                f"the shards {first.file} and {file} do not match: they differ in {difference}. "
                "Run every shard on the same commit, with the same options."
            )
        if index in shards:
            raise UsageError(
                f"shard {index}/{count} is repeated, in {shards[index].file} and {file}. "
                "Give each shard once."
            )
        shards[index] = shard
    if len(shards) < count:
        looked_at = range(1, min(count, len(shards) + _MOST_NAMED) + 1)
        missing = ", ".join(f"{number}/{count}" for number in looked_at if number not in shards)
        raise UsageError(
            f"{count - len(shards)} of {count} shards missing: {missing}. Give the report of each."
        )
    return [shards[index] for index in sorted(shards)]


def _has_mutants_to_try(report: Report) -> bool:
    return any(mutant["verdict"] != "ignored" for mutant in report["mutants"])


def _ran_nothing(report: Report) -> bool:
    return not report["scenarios"] and report["exit_code"] != 3


def _difference(one: Report, other: Report, fail_under: float | None) -> str | None:
    """Return the first thing that two shards should share and do not, or None.

    The digest `plan` covers nearly all of them. It comes last, as it cannot say which differs.
    """

    def properties(report: Report) -> dict[str, object]:
        settings = report["settings"]
        return {
            "the number of shards": report["shard"]["count"],
            "the command": (report["command"], "audit" in report),
            "the version of mregtest": report["version"],
            "the commit": report["audit"]["commit"] if "audit" in report else None,
            "the operators": sorted(report["operators"]),
            "--runs": settings["runs"],
            "--seed": settings["seed"],
            "--world-seed": settings["world_seed"],
            "--oracle": settings["oracle"],
            "--pin or --live": (sorted(settings["pin"]), sorted(settings["live"])),
            "--fail-under": settings["fail_under"] if fail_under is None else None,
            "their code, scenarios, options or Python version": report["shard"]["plan"],
        }

    theirs = properties(other)
    return next((name for name, value in properties(one).items() if value != theirs[name]), None)


def _combined(shards: Sequence[Report]) -> Report:
    """Return one report with the content of all shards. It is not yet scored."""
    report = deepcopy(min(shards, key=_ran_nothing))
    del report["shard"]
    report["command"] = "merge"
    report["exit_code"] = 3 if any(shard["exit_code"] == 3 for shard in shards) else 0
    report["few_runs"] = any(shard["few_runs"] for shard in shards)
    warnings = [warning for shard in shards for warning in shard["warnings"]]
    report["warnings"] = list(dict.fromkeys(warnings))
    stale = {mutant_id for shard in shards for mutant_id in shard["stale_accepted"]}
    report["stale_accepted"] = sorted(stale)
    report["work"] = {
        kind: sum(shard["work"].get(kind, 0) for shard in shards) for kind in report["work"]
    }
    # Shards run at the same time, so a stage takes as long as its slowest shard.
    report["timings"] = {
        stage: max(shard["timings"].get(stage, 0) for shard in shards)
        for stage in report["timings"]
    }
    report["mutants"], report["sources"] = _combined_mutants(shards, report["settings"]["packages"])
    report["scenarios"] = [*map(_combined_scenario, _entries_by_name(shards).values())]
    report["warnings"] += [
        f"{name} has another hash in another shard, so it depends on the machine or the path."
        for name in split_scenarios(shards)
    ]
    if "gate" in report:
        unguarded = {
            mutant for one in shards if "gate" in one for mutant in one["gate"]["unguarded"]
        }
        report["gate"]["unguarded"] = [
            one["id"] for one in report["mutants"] if one["id"] in unguarded
        ]
        reasons = (one["gate"].get("reasons", {}) for one in shards if "gate" in one)
        report["gate"]["reasons"] = {mutant: own[mutant] for own in reasons for mutant in own}
    return report


def _combined_mutants(
    shards: Sequence[Report], packages: Sequence[str]
) -> tuple[list[MutantEntry], dict[str, str]]:
    """Return the mutants of all shards in the order of an unsharded run, and their sources."""
    placed: dict[int, MutantEntry] = {}
    paths: dict[str, str] = {}
    texts: dict[str, str] = {}
    for shard in shards:
        for position, mutant in zip(shard["shard"]["positions"], shard["mutants"], strict=True):
            own = mutant["path"]
            path = paths.setdefault(_portable(own, packages), own)
            placed[position] = {
                **mutant,
                "path": path,
                "diff": mutant["diff"].replace(own, path, 2),
            }
            if own in shard["sources"]:
                texts[path] = shard["sources"][own]
    total = sum(len(shard["mutants"]) for shard in shards)
    ids = {mutant["id"] for mutant in placed.values()}
    if sorted(placed) != list(range(total)) or len(ids) < total:
        raise Malformed("a shard", "together they do not hold each mutant once")
    return [placed[position] for position in range(total)], dict(sorted(texts.items()))


def _portable(path: str, packages: Sequence[str]) -> str:
    """Return a path without the part that depends on where its package is installed."""
    if not PureWindowsPath(path).root:
        return path
    # A folder above site-packages may have the same name as the package.
    below = path.rpartition("-packages/")[2]
    parts = below.split("/")
    starts = (at for at, part in enumerate(parts) if part.removesuffix(".py") in packages)
    return "/" + "/".join(parts[next(starts, 0) :])


def _combined_scenario(entries: Sequence[ScenarioEntry]) -> ScenarioEntry:
    """Return the worst verdict of a scenario, with the worlds of all shards.

    A shard replays the tests that its own mutants need, so only some shards may have a verdict.
    """
    worst = _worst(entries)
    runs = dict(zip(worst["worlds"], worst["hashes"], strict=True))
    for entry in entries:
        if worst["verdict"] != "stable" or entry["hashes"][:1] == worst["hashes"][:1]:
            for world, digest in zip(entry["worlds"], entry["hashes"], strict=True):
                runs.setdefault(world, digest)
    return worst | {"worlds": list(runs), "hashes": list(runs.values())}


def _entries_by_name(shards: Sequence[Report]) -> dict[str, list[ScenarioEntry]]:
    by_name: dict[str, list[ScenarioEntry]] = {}
    for shard in shards:
        for entry in shard["scenarios"]:
            by_name.setdefault(entry["name"], []).append(entry)
    return by_name


def _worst(entries: Sequence[ScenarioEntry]) -> ScenarioEntry:
    return max(
        entries, key=lambda entry: (blocks_audit(entry), is_failing(entry), bool(entry["verdict"]))
    )


def _contradicts(entry: ScenarioEntry, worst: ScenarioEntry) -> bool:
    """Return True if both are stable, with different hashes."""
    is_stable = worst["verdict"] == entry["verdict"] == "stable"
    is_apart = entry.get("apart") or worst.get("apart")
    return is_stable and not is_apart and entry["hashes"][:1] != worst["hashes"][:1]


def split_scenarios(shards: Sequence[Report]) -> list[str]:
    """Return the names of the stable scenarios whose hash is not the same in every shard."""
    return sorted(
        name
        for name, entries in _entries_by_name(shards).items()
        if any(_contradicts(entry, _worst(entries)) for entry in entries)
    )


def _described(
    history: History, report: Report, shards: Sequence[Report], *, stalled: bool
) -> tuple[Report, list[str]]:
    """Return the report with its `audit` field, and the earlier misses that it did not check."""
    audits = [shard["audit"] for shard in shards]
    first = audits[0]
    # Outside git `dirty` is None, and that is kept.
    dirty = any(audit["dirty"] for audit in audits) or first["dirty"]
    checkout = Checkout(first["commit"], dirty)
    unrun = sum(audit["unrun"] for audit in audits)
    return history.described(report, checkout, first["fresh_world_seed"], unrun, stalled=stalled)


def _add_if_new(history: History, report: Report) -> Report:
    """Add the audit to the history, unless the same shards were the last to be merged.

    Users merge again to get another format, and that is no new audit.
    """
    points = history.points()
    if points:
        last = history.report(points[-1]["id"])
        if all(last.get(part) == report.get(part) for part in _SAME_AUDIT):
            return report | {"audit": last["audit"]}
    return history.add(report)
