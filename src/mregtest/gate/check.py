"""The commands `gate check` and `gate accept`."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from mregtest._errors import UsageError, nearest
from mregtest.engine.pool import WorkerPool
from mregtest.engine.worker_spec import PoolConfig
from mregtest.gate.completion import proved_entry
from mregtest.gate.entry_runs import EntryRuns
from mregtest.gate.fields import salt_for
from mregtest.gate.holding import GateFailure
from mregtest.gate.lock import GateEntry, GateLock, GuardedMutant
from mregtest.gate.lock_file import lock_path, read_lock, write_lock
from mregtest.gate.pins import holds, present
from mregtest.gate.proof import Proof, Prover
from mregtest.gate.sources import GateSources
from mregtest.judge.config import MutationConfig, open_config_for
from mregtest.project.config import load_settings
from mregtest.project.layout import find_packages
from mregtest.project.plugins import Plugins
from mregtest.project.settings import Settings
from mregtest.replay.mutant_entries import divergence_entry
from mregtest.replay.scenario_entries import blank_entry, new_report
from mregtest.replay.survey import check_axes
from mregtest.replay.verdicts import Changed, Errored
from mregtest.reports.progress import Silent
from mregtest.reports.schema import Report, ScenarioEntry, is_failing, with_warnings
from mregtest.trace.lines import TEST_TRACE_FORMAT

_EARLIER_FORMAT = (
    "The lock has entries of an earlier format, which hold whole traces and are not proved again "
    "when their code changes. Run `mregtest gate accept` once."
)


def required_lock(settings: Settings) -> GateLock:
    lock = read_lock(settings)
    if lock is None:
        raise UsageError(f"there is no {lock_path(settings)}. Run `mregtest gate update` first.")
    return lock


def check_gate(
    settings: Settings, lock: GateLock, names: Sequence[str] = (), *, proves_all: bool = False
) -> Report:
    """Run the named entries of the lock, or else all, and prove again those that need it."""
    for name in names:
        if name not in lock.entries:
            raise UsageError(f"the gate has no entry {name!r}.{nearest(name, lock.entries)}")
    with _opened(settings, lock) as check:
        check.run(names or sorted(lock.entries), proves_all=proves_all)
        report = check.report("gate check")
    if all(entry.code for entry in lock.entries.values()):
        return report
    return with_warnings(report, [_EARLIER_FORMAT])


def accept_gate(settings: Settings, lock: GateLock) -> Report:
    """Store the present value of each pinned field, if every entry then holds and is proved."""
    entries = {name: _in_present_format(entry) for name, entry in lock.entries.items()}
    with _opened(settings, replace(lock, entries=entries), accepts=True) as check:
        changed = check.renew_pins()
        check.run(sorted(entries), proves_all=True)
        report = check.report("gate accept")
        if report["exit_code"] != 0:
            return report
        write_lock(settings, replace(lock, entries=check.proved_entries()))
    scenarios = [
        entry | {"reason": "its new value is stored." if entry["name"] in changed else None}
        for entry in report["scenarios"]
    ]
    return report | {"scenarios": scenarios}


def _in_present_format(entry: GateEntry) -> GateEntry:
    if entry.code:
        return entry
    return replace(entry, stored={}, samples=True, trace_format=TEST_TRACE_FORMAT)


class _Check:
    """One check of a lock."""

    def __init__(
        self, config: MutationConfig, runs: EntryRuns, sources: GateSources, *, accepts: bool
    ) -> None:
        self._config = config
        self._runs = runs
        self._sources = sources
        self._accepts = accepts
        self._prover = Prover(config, runs, sources, accepts=accepts)
        self._proofs: dict[str, Proof] = {}
        self._proved = 0

    def renew_pins(self) -> set[str]:
        """Give each pin its value in the plain world, and return the entries that this changes."""
        runs, changed = self._runs, set()
        for name, (plain, *_) in runs.in_own_worlds(runs.entries).items():
            guards = []
            for guard in runs.entries[name].guards:
                if guard.pin and plain.hashes:
                    _, value = present(guard.pin, runs.trace(name, plain.hashes[0]), salt_for(name))
                    if not holds(guard.pin, value):
                        guard = replace(guard, pin=replace(guard.pin, value=value))
                        changed.add(name)
                guards.append(guard)
            runs.entries[name] = replace(runs.entries[name], guards=tuple(guards))
        return changed

    def run(self, names: Sequence[str], *, proves_all: bool) -> None:
        runs, to_prove = self._runs, {}
        for name, seen in runs.in_own_worlds(names).items():
            entry, run = runs.entries[name], runs.run(name, seen[0].world)
            failures = runs.failures(name, entry, seen)
            if seen[0].is_gone and entry.code and self._sources.has_test(name):
                self._proofs[name] = to_prove[name] = Proof(has_new_test=True, lost=failures[0])
                continue
            # A pin that has moved may yet be replaced.
            proof = self._proofs[name] = Proof(
                failure=next((f for f in failures if not f.guard), None)
            )
            if proof.failure or run is None:
                continue
            is_stale = False
            if entry.code:
                proof.has_new_test = entry.test != self._sources.test_digest(name, entry, run)
                is_stale = proof.has_new_test or entry.code != self._sources.code_digest(entry, run)
            if is_stale or failures or proves_all:
                to_prove[name] = proof
        if to_prove:
            self._prover.prove(to_prove)
        self._proved = len(to_prove)

    def proved_entries(self) -> dict[str, GateEntry]:
        entries = dict(self._prover.added)
        for name, proof in self._proofs.items():
            if guards := {*proof.guards, *(entries[name].guards if name in entries else ())}:
                entries[name] = proved_entry(self._runs, self._sources, name, guards)
        return entries

    def report(self, command: str) -> Report:
        config = self._config
        report = new_report(config.settings, command, [one.name for one in config.packages])
        report["scenarios"] = [self._scenario(*pair) for pair in self._proofs.items()]
        report["gate"] = {
            "entries": len(self._runs.entries),
            "unguarded": [],
            "proved": self._proved,
        }
        notes = (f"{name}: {note}" for name, proof in self._proofs.items() for note in proof.notes)
        report["warnings"] += [*notes, *config.workspace.warnings()]
        report["exit_code"] = int(any(map(is_failing, report["scenarios"])))
        return report

    def _scenario(self, name: str, proof: Proof) -> ScenarioEntry:
        entry, failure = self._runs.entries[name], proof.failure
        seen = self._runs.in_own_worlds([name])[name]
        hashes = {str(one.world): one.hashes[-1] for one in seen if one.hashes}
        shown: ScenarioEntry = {
            **blank_entry(name, entry.kind, "stable"),
            "hashes": list(hashes.values()),
            "worlds": list(hashes),
            "seed": entry.seed,
            "pin": list(entry.pin),
            "guards": sorted(set(map(str, entry.guards))),
        }
        if failure is None:
            return shown
        verdict, may_accept = failure.verdict, isinstance(failure.verdict, Changed)
        is_only_now = self._accepts and not isinstance(verdict, Errored)
        again = ["explain", name] if is_only_now else ["gate", "check", name]
        reason = (verdict.reason or "").removesuffix(".")
        return {
            **shown,
            "verdict": verdict.name,
            "reason": f"{reason}. {self._likeness(entry, failure)}".strip(),
            "divergence": divergence_entry(failure.divergence),
            "reproduce": shlex.join(["mregtest", *again]),
            "accept": f"mregtest gate {'accept' if may_accept and not self._accepts else 'update'}",
        }

    def _likeness(self, entry: GateEntry, failure: GateFailure) -> str:
        """Return a sentence on the regression that a failure looks like."""
        if failure.divergence is None and (failure.guard or isinstance(failure.verdict, Errored)):
            return ""  # Its reason names the mutant, or it is gone.
        landed = [guard for guard in entry.guards if self._sources.has_landed(guard)]
        own = [failure.guard] if failure.guard else []
        if landed or failure.is_as_mutant:
            return f"That is what {_listed(landed or own, 'and')} does."
        there = [guard for guard in entry.guards if guard.world == str(failure.world)]
        return f"It looks like {_listed(own or there or entry.guards, 'or')}."


def _listed(guards: Sequence[GuardedMutant], word: str) -> str:
    return f" {word} ".join(sorted({f"{guard} ({guard.path})" for guard in guards}))


@contextmanager
def _opened(given: Settings, lock: GateLock, *, accepts: bool = False) -> Iterator[_Check]:
    """Start a pool with the options with which the lock was made, beside those of the config."""
    options = {name: getattr(lock, name) for name in ("seed", "ignore", "plugins")}
    settings = replace(
        load_settings(given.root, options),
        jobs=given.jobs,
        isolation=given.isolation,
        live=lock.live,
        oracle="trace",
        samples_large_values=True,
    )
    plugins = Plugins(settings.root, settings.plugins)
    named = (axis for one in lock.entries.values() for axis in (*one.pin, *one.live))
    check_axes([*lock.live, *named], plugins.axes)
    packages = find_packages(settings.root, lock.packages)
    with open_config_for(settings, packages, [], [], plugins, Silent()) as config:
        sources = GateSources(config)
        lines = sources.lines_to_probe(lock.guards)
        shared = PoolConfig(settings, packages, plugins.for_runtime, config.audited, lines)
        with WorkerPool(config.workspace, shared) as pool:
            yield _Check(config, EntryRuns(pool, lock, plugins.axes), sources, accepts=accepts)
