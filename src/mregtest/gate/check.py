"""The commands `gate check` and `gate accept`."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from mregtest.engine.pool import WorkerPool, start_pool
from mregtest.engine.worker_spec import PoolConfig
from mregtest.gate.runs import EntryRun, GateRunner
from mregtest.model.entries import divergence_entry
from mregtest.model.errors import UsageError, nearest
from mregtest.model.gate.checking import GateFailure, Observation, failure_of
from mregtest.model.gate.lock import GateEntry, GateLock
from mregtest.model.gate.stored_fields import fields_at, fields_in, stored_trace
from mregtest.model.report import Report, ScenarioEntry, is_failing
from mregtest.model.settings import ENOUGH_RUNS, Settings
from mregtest.model.verdicts import Changed
from mregtest.model.world import World
from mregtest.project.config import load_settings
from mregtest.project.gate_lock import lock_path, read_lock, write_lock
from mregtest.project.layout import audited_files, find_packages
from mregtest.project.plugins import Plugins
from mregtest.replay.entries import blank_entry, new_report
from mregtest.replay.survey import check_axes


def required_lock(settings: Settings) -> GateLock:
    lock = read_lock(settings)
    if lock is None:
        raise UsageError(f"there is no {lock_path(settings)}. Run `mregtest gate update` first.")
    return lock


@contextmanager
def _opened(given: Settings, lock: GateLock) -> Iterator[tuple[WorkerPool, GateRunner]]:
    """Start a pool with the options with which the lock was made, beside those of the config."""
    options = {name: getattr(lock, name) for name in ("seed", "ignore", "plugins")}
    settings = replace(
        load_settings(given.root, options),
        jobs=given.jobs,
        isolation=given.isolation,
        live=lock.live,
    )
    plugins = Plugins(settings.root, settings.plugins)
    named = (axis for one in lock.entries.values() for axis in (*one.pin, *one.live))
    check_axes([*lock.live, *named], plugins.axes)
    packages = find_packages(settings.root, lock.packages)
    audited = audited_files(settings.root, packages)
    with start_pool(PoolConfig(settings, packages, plugins.for_runtime, audited)) as pool:
        yield pool, GateRunner(pool, lock, plugins.axes)


def check_gate(settings: Settings, lock: GateLock, names: Sequence[str] = ()) -> Report:
    """Run the named entries of the lock, or else all, and return the report."""
    for name in names:
        if name not in lock.entries:
            raise UsageError(f"the gate has no entry {name!r}.{nearest(name, lock.entries)}")
    with _opened(settings, lock) as (pool, runner):
        seen = runner.check(names or sorted(lock.entries))
        return _report("gate check", pool, lock, seen)


def accept_gate(settings: Settings, lock: GateLock) -> Report:
    """Store the present hash of each entry that has changed, if all are stable and pass."""
    with _opened(settings, lock) as (pool, runner):
        lines = pool.workspace.trace_lines
        seen = runner.check(sorted(lock.entries))
        changed = [
            name
            for name, entry in lock.entries.items()
            if isinstance(getattr(failure_of(entry, seen[name], lines), "verdict", None), Changed)
        ]
        renewed = {name: _renewed(lock.entries[name], seen[name], pool) for name in changed}
        new_lock = replace(lock, entries=lock.entries | renewed)
        # A new hash may be that of a regression which the entry's own worlds do not show.
        runs = [
            EntryRun(name, world, shake=1)
            for name in changed
            for world in _worlds_to_confirm(lock, lock.entries[name])
        ]
        for run, observation in zip(runs, runner.observe(runs), strict=True):
            seen[run.name][run.world] = observation
        report = _report("gate accept", pool, new_lock, seen)
    if report["exit_code"] == 0:
        write_lock(settings, new_lock)
        for entry in report["scenarios"]:
            entry["reason"] = "its new hash is stored." if entry["name"] in changed else None
    return report


def _worlds_to_confirm(lock: GateLock, entry: GateEntry) -> list[World]:
    worlds = lock.worlds_of(entry)
    return worlds if entry.varies else [replace(worlds[0], index=n) for n in range(ENOUGH_RUNS)]


def _renewed(entry: GateEntry, seen: Mapping[World, Observation], pool: WorkerPool) -> GateEntry:
    hashes = {str(world): str(observation.hash) for world, observation in seen.items()}
    stored = {}
    for world, old in entry.stored.items():
        fields = list(fields_in(enumerate(pool.workspace.trace_lines(hashes[world])), entry.kind))
        wanted = fields_at(old, fields).values()
        stored[world] = stored_trace(hashes[world], fields, old.salt, wanted)
    return replace(entry, stored=stored)


def _report(
    command: str, pool: WorkerPool, lock: GateLock, seen: Mapping[str, Mapping[World, Observation]]
) -> Report:
    report = new_report(pool.config.settings, command, [one.name for one in pool.config.packages])
    for name, observations in seen.items():
        entry = lock.entries[name]
        failure = failure_of(entry, observations, pool.workspace.trace_lines)
        report["scenarios"].append(_scenario_entry(name, entry, observations, failure))
    report["gate"] = {"entries": len(lock.entries), "unguarded": []}
    report["warnings"] += pool.workspace.warnings()
    report["exit_code"] = int(any(map(is_failing, report["scenarios"])))
    return report


def _scenario_entry(
    name: str, entry: GateEntry, seen: Mapping[World, Observation], failure: GateFailure | None
) -> ScenarioEntry:
    hashes = {str(world): one.hash for world, one in seen.items() if one.hash}
    shown: ScenarioEntry = {
        **blank_entry(name, entry.kind, "stable"),
        "hashes": list(hashes.values()),
        "worlds": list(hashes),
        "seed": entry.seed,
        "pin": list(entry.pin),
        "guards": sorted({f"{mutant.operator} in {mutant.function}" for mutant in entry.guards}),
    }
    if failure is None:
        return shown
    verdict = failure.verdict
    is_own_world = str(failure.world) in entry.worlds
    again = ["gate", "check", name] if is_own_world else ["gate", "accept"]
    return {
        **shown,
        "verdict": verdict.name,
        "reason": verdict.reason,
        "divergence": divergence_entry(getattr(verdict, "divergence", None)),
        "reproduce": shlex.join(["mregtest", *again]),
        "accept": f"mregtest gate {'accept' if isinstance(verdict, Changed) else 'update'}",
    }
