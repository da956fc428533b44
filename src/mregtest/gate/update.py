"""The `gate update` command."""

from collections.abc import Sequence
from dataclasses import replace

from mregtest.gate.candidates import Candidates
from mregtest.gate.catches import CatchFinder
from mregtest.gate.check import check_gate
from mregtest.gate.plain_pytest import caught_by_plain_pytest
from mregtest.gate.proof import GateProof, guarded
from mregtest.judge.located import LocatedMutant
from mregtest.model.errors import UsageError
from mregtest.model.gate.coverage import gate_summary
from mregtest.model.gate.lock import GateEntry, GateLock, GuardedMutant
from mregtest.model.mutation.decisions import Decisions
from mregtest.model.report import CAUGHT, Guard, Report, is_failing
from mregtest.model.settings import Settings
from mregtest.model.source import file_of
from mregtest.mutation.command import mutate
from mregtest.mutation.config import MutationConfig
from mregtest.mutation.judging import Judging, RunnerFor
from mregtest.project.config import load_settings
from mregtest.project.files import shown_path
from mregtest.project.gate_lock import read_lock, write_lock


def update_gate(config: MutationConfig, runner_for: RunnerFor, *, is_partial: bool) -> Report:
    """Judge the mutants as `mutate` does, choose and prove a gate for them, and write the lock.

    If the run `is_partial`, the lock keeps what it guarded in the code that was not mutated.
    """
    settings = config.settings
    old = read_lock(settings) if is_partial else None
    lock, guards = _empty_lock(config), dict[str, Guard]()

    def choose(judging: Judging, decisions: Decisions) -> None:
        nonlocal lock
        caught = [mutant for mutant, said in decisions.verdicts.items() if said.name in CAUGHT]
        with config.timed("gate"):
            lock = _chosen(judging, [judging.located[mutant] for mutant in caught], guards)

    # Any test may turn out to be the cheapest guard, so all must have been replayed.
    report = mutate(config, runner_for, choose, replays_all=True)
    report["command"] = "gate update"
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


def _chosen(
    judging: Judging, caught: Sequence[LocatedMutant], guards: dict[str, Guard]
) -> GateLock:
    """Return the proven lock for these caught mutants, and note the guard of each in `guards`."""
    config, baseline = judging.config, judging.baseline
    for suite in (suite for suite in baseline.suites if suite.is_tests):
        left = [one for one in caught if one.id not in guards]
        guards |= dict.fromkeys(caught_by_plain_pytest(judging, suite, left), "tests")
    by_tests = tuple(sorted(guarded(one.mutant) for one in caught if one.id in guards))
    left = [one for one in caught if one.id not in guards]

    config.progress.stage("Finding what catches each mutant", 0)
    candidates = Candidates(baseline, judging.pool.workspace, config.settings.root)
    finder = CatchFinder(judging, candidates)
    for suite in baseline.suites:
        finder.find(left, suite)
    for one in left:
        finder.add_race(one)
    empty = _empty_lock(config)
    entries, chosen = GateProof(judging, empty, candidates, finder).run(left)
    guards |= {mutant: catch.guard for mutant, catch in chosen.items()}
    return replace(empty, caught_by_tests=by_tests, entries=entries)


def _empty_lock(config: MutationConfig) -> GateLock:
    """Return a lock with the options of this run that bear on traces, less those of the config."""
    settings, root = config.settings, config.settings.root
    configured = load_settings(root, {})
    arguments = (word for one in config.sources if one.kind == "test" for word in one.arguments)
    return GateLock(
        packages=tuple(
            shown_path(package.location, root)
            if package.location.is_relative_to(root)
            else package.name
            for package in config.packages
        ),
        pytest_arguments=tuple(
            shown_path(file_of(word), root) + word.removeprefix(file_of(word)) for word in arguments
        ),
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
    if old.trace_format != new.trace_format and old.stored.keys() - new.stored.keys():
        raise UsageError(
            "the lock was not written, since it has an earlier format, and an entry guards both "
            "this code and other code. Update the gate for all the code."
        )
    worlds = sorted({*old.worlds, *new.worlds}, key=lambda world: int(world.partition(":")[2]))
    return replace(
        new, worlds=tuple(worlds), guards=old.guards + new.guards, stored=old.stored | new.stored
    )
