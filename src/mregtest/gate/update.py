"""The `gate update` command."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.machinery import all_suffixes

from mregtest._errors import UsageError
from mregtest.engine.pool import WorkerPool
from mregtest.engine.workspace import Workspace
from mregtest.gate.candidates import Candidates, machine_paths
from mregtest.gate.check import check_gate
from mregtest.gate.choice import Choice
from mregtest.gate.completion import proved_entry
from mregtest.gate.coverage import gate_summary
from mregtest.gate.entry_runs import EntryRuns
from mregtest.gate.lock import GateEntry, GateLock, GuardedMutant, named
from mregtest.gate.lock_file import read_lock, write_lock
from mregtest.gate.plain_pytest import caught_by_plain_pytest
from mregtest.gate.sources import GateSources
from mregtest.judge.config import MutationConfig
from mregtest.judge.decisions import Decisions
from mregtest.judge.judging import Judging, RunnerFor
from mregtest.judge.located import LocatedMutant
from mregtest.mutants.mutant import Mutant
from mregtest.mutate.command import mutate
from mregtest.mutate.selection import Selection
from mregtest.project import git
from mregtest.project.config import load_settings
from mregtest.project.files import shown_path
from mregtest.project.listing import belongs_to_a_tool
from mregtest.project.settings import Settings
from mregtest.reports.schema import CAUGHT, Guard, Report, is_failing

_SEARCHED = "only an input that `--search` found shows it. Add that input to a test."


def update_gate(config: MutationConfig, runner_for: RunnerFor, *, is_partial: bool) -> Report:
    """Judge the mutants as `mutate` does, choose and prove a gate for them, and write the lock.

    If the run `is_partial`, the lock keeps what it guarded in the code that was not mutated.
    """
    settings = config.settings
    old = read_lock(settings) if is_partial else None
    lock = _empty_lock(config)

    def choose(judging: Judging, selection: Selection, decisions: Decisions) -> None:
        nonlocal lock
        caught = [mutant for mutant, said in decisions.verdicts.items() if said.name in CAUGHT]
        with config.timed("gate"):
            located = [judging.located[mutant] for mutant in caught]
            lock = _chosen(judging, located, selection.discovery.mutants)

    report = mutate(config, runner_for, choose)
    report["command"] = "gate update"
    guards: dict[str, Guard] = {one.id: "hash" if one.pin else "worlds" for one in lock.guards}
    guards |= {one.id: "tests" for one in lock.caught_by_tests}
    for mutant in report["mutants"]:
        mutant["guard"] = guards.get(mutant["id"])
    if report["exit_code"] not in (0, 1):
        report["warnings"].append("The lock was not written, since not every mutant was judged.")
        return report
    if old is not None:
        lock = _joined(old, lock, report, settings)
    write_lock(settings, lock)
    report["gate"] = gate_summary(lock, report["mutants"])
    return report


def _chosen(judging: Judging, caught: Sequence[LocatedMutant], found: Sequence[Mutant]) -> GateLock:
    """Return the proved lock for the caught mutants. `found` has all the mutants of their files."""
    config, lock, sources = judging.config, _empty_lock(judging.config), GateSources(judging.config)
    witnessed = [one for one in caught if one.id in judging.catches]
    by_tests = caught_by_plain_pytest(judging, [one for one in witnessed if one.mutant.axes == ()])
    candidates = Candidates(machine_paths(judging.pool))
    candidates.add_caught([one for one in witnessed if one.id not in by_tests], judging.catches)

    config.progress.stage("Choosing the gate", 0)
    # Workers must collect the tests that a witness may need before it.
    earlier = [test for lead in candidates.leads for test in lead.earlier]
    with _fresh_clone(judging.pool) as pool:
        runs = EntryRuns(
            pool, replace(lock, entries=candidates.entries), config.plugins.axes, earlier
        )
        choice = Choice(runs, candidates.leads, sources.pin_rules(machine_paths(pool)))
        while True:
            entries = {
                name: proved_entry(
                    runs,
                    sources,
                    name,
                    (
                        sources.described(one, judging.located[one.id].mutant, found)
                        for one in guards
                    ),
                )
                for name, guards in choice.run().items()
            }
            lock = replace(lock, entries=entries)
            if _holds_here(EntryRuns(judging.pool, lock, config.plugins.axes), choice):
                break
        lock = replace(
            lock, caught_by_tests=tuple(named(one.mutant) for one in caught if one.id in by_tests)
        )
        left = [one for one in caught if one.id not in lock.mutant_ids]
        reasons = (choice.reason_for(one.id) if one in witnessed else _SEARCHED for one in left)
        unguarded = (
            replace(named(one.mutant), reason=why) for one, why in zip(left, reasons, strict=True)
        )
        return replace(lock, unguarded=tuple(unguarded))


def _holds_here(runs: EntryRuns, choice: Choice) -> bool:
    """Check the chosen entries in this checkout, and take from the choice what does not hold."""
    holds = True
    for name, seen in runs.in_own_worlds(runs.entries).items():
        for failure in runs.failures(name, runs.entries[name], seen):
            why = (
                f"{name} rests on a file that git ignores, or on another test's imports. Mend that."
            )
            choice.ban(name, failure.guard.pin if failure.guard else None, why)
            holds = False
    return holds


@contextmanager
def _fresh_clone(pool: WorkerPool) -> Iterator[WorkerPool]:
    """Yield a pool whose copy of the project lacks what git ignores, unless a build makes it."""
    settings, packages = pool.config.settings, pool.config.packages
    ignored = []
    with suppress(git.GitError):
        if git.repository_of(settings.root) and not git.is_ignored(settings.root):
            ignored = [settings.root / name for name in git.ignored_names(settings.root)]
    left_out = [
        os.fspath(path)
        for path in ignored
        if not (belongs_to_a_tool(path) or path.suffix in (".egg-info", ".dist-info"))
        if not any(
            one.location.is_relative_to(path)
            or (path.is_relative_to(one.location) and path.name.endswith((*all_suffixes(),)))
            for one in packages
        )
    ]
    if not left_out:
        yield pool
        return
    with Workspace(settings, packages, left_out) as clone, WorkerPool(clone, pool.config) as found:
        yield found


def _empty_lock(config: MutationConfig) -> GateLock:
    """Return a lock with the options of this run that bear on traces, less those of the config."""
    settings, root = config.settings, config.settings.root
    configured = load_settings(root, {})
    return GateLock(
        packages=tuple(
            shown_path(package.location, root)
            if package.location.is_relative_to(root)
            else package.name
            for package in config.packages
        ),
        pytest_arguments=config.pytest_arguments,
        seed=settings.seed,
        live=tuple(sorted(settings.live)),
        ignore=tuple(pattern for pattern in settings.ignore if pattern not in configured.ignore),
        plugins=tuple(
            shown_path(plugin, root) if plugin.endswith(".py") else plugin
            for plugin in settings.plugins
            if plugin not in configured.plugins
        ),
    )


def _joined(old: GateLock, new: GateLock, report: Report, settings: Settings) -> GateLock:
    """Return the new lock, with what the old one guards beside the mutants of this run."""
    judged = {mutant["id"] for mutant in report["mutants"]}

    def kept(mutants: Sequence[GuardedMutant]) -> tuple[GuardedMutant, ...]:
        return tuple(mutant for mutant in mutants if mutant.id not in judged)

    entries = dict(new.entries)
    for name, entry in old.entries.items():
        if mutants := kept(entry.guards):
            entries[name] = _joined_entry(replace(entry, guards=mutants), new.entries.get(name))
    has_all_tests = not old.pytest_arguments or not new.pytest_arguments
    lock = replace(
        new,
        packages=tuple(sorted({*old.packages, *new.packages})),
        pytest_arguments=()
        if has_all_tests
        else (*dict.fromkeys(old.pytest_arguments + new.pytest_arguments),),
        caught_by_tests=(*kept(old.caught_by_tests), *new.caught_by_tests),
        unguarded=(*kept(old.unguarded), *new.unguarded),
        entries=entries,
    )
    if failing := [
        one["name"] for one in check_gate(settings, lock)["scenarios"] if is_failing(one)
    ]:
        raise UsageError(
            f"the lock was not written, since {failing[0]} guards other code and does not hold. "
            "If that is intended, run `mregtest gate accept`, or update the gate for all the code."
        )
    return lock


def _joined_entry(old: GateEntry, new: GateEntry | None) -> GateEntry:
    if new is None:
        return old
    if not old.code:
        raise UsageError(
            "the lock was not written, since it has an earlier format, and an entry guards both "
            "this code and other code. Run `mregtest gate accept` first."
        )
    # With the old digests, the old guards are proved again if their code has changed.
    joined = replace(
        new, after=(*dict.fromkeys(old.after + new.after),), code=old.code, test=old.test
    )
    return joined.guarding(*old.guards, *new.guards)
