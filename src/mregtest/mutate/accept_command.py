"""The `accept` command."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from filelock import FileLock

from mregtest._errors import UsageError, nearest
from mregtest.mutate.accepted import (
    AcceptedFile,
    AcceptedTest,
    as_entries,
    read_accepted,
    write_accepted,
)
from mregtest.mutate.lookup import LastRun, find_mutant, last_run
from mregtest.project.settings import Settings
from mregtest.reports.schema import MISSED, MutantEntry
from mregtest.worker.protocol.source import covering_id, file_of

# Gives the causes of each of some tests.
CausesFor = Callable[[Sequence[str], LastRun], Mapping[str, tuple[str, ...]]]


def accept(
    settings: Settings, ids: Sequence[str], reason: str, causes_for: CausesFor
) -> AcceptedFile:
    """Accept these misses of the last run, and these tests. An old entry gets the new reason."""
    tests = [_checked_test(settings, name) for name in ids if "::" in name]
    found = (find_mutant(settings, wanted) for wanted in ids if "::" not in wanted)
    mutants = {mutant["id"]: mutant for mutant in found}
    for name, mutant in mutants.items():
        if mutant["verdict"] is None:
            raise UsageError(f"mutant {name} has not been judged. Run `mregtest mutate` first.")
        if mutant["verdict"] not in MISSED and "accepted" not in mutant:
            raise UsageError(
                f"the verdict of mutant {name} is {mutant['verdict']}, and only a miss can be "
                "accepted. Leave it out."
            )
    return _add(settings, list(mutants.values()), dict.fromkeys(tests, reason), reason, causes_for)


def _checked_test(settings: Settings, name: str) -> str:
    """Return the id of a test, unless it plainly names none. No earlier run is needed."""
    file = settings.root / file_of(name)
    function = name.partition("[")[0].rpartition("::")[2].rpartition(".")[2]
    if file.is_file() and function.encode() in file.read_bytes():
        return name
    known = last_run(settings, required=False).failing_tests
    if name in known or name in (test.partition("[")[0] for test in known):
        return name
    hint = nearest(name, known) or " Give its id as a report shows it."
    raise UsageError(f"there is no test {name!r}.{hint}")


def accept_all(settings: Settings, reason: str, causes_for: CausesFor) -> AcceptedFile:
    """Accept each miss and failing test of the last run. Old entries keep their reasons."""
    known, run = read_accepted(settings), last_run(settings)
    misses = [mutant for mutant in run.mutants if mutant["verdict"] in MISSED]
    entries = {replace(entry, reason="") for entry in known.misses}
    pairs = zip(misses, as_entries(misses, run.sources), strict=True)
    misses = [mutant for mutant, entry in pairs if entry not in entries]
    names = {covering_id(name, known.tests) or name for name in run.failing_tests}
    names.update(name for name, test in known.tests.items() if test.causes is None)
    tests = {
        name: known.tests[name].reason if name in known.tests else reason for name in sorted(names)
    }
    return _add(settings, misses, tests, reason, causes_for)


def prune(settings: Settings) -> AcceptedFile:
    """Remove what the last run found stale."""
    stale = set(last_run(settings).stale)
    with _lock(settings):
        known = read_accepted(settings)
        removed = AcceptedFile(
            [entry for entry in known.misses if entry.id in stale],
            {name: known.tests.pop(name) for name in sorted(stale & known.tests.keys())},
        )
        if removed.misses or removed.tests:
            known.misses = [entry for entry in known.misses if entry.id not in stale]
            write_accepted(settings, known)
    return removed


def _add(
    settings: Settings,
    mutants: Sequence[MutantEntry],
    tests: Mapping[str, str],
    reason: str,
    causes_for: CausesFor,
) -> AcceptedFile:
    run = last_run(settings, required=False)
    entries = [replace(entry, reason=reason) for entry in as_entries(mutants, run.sources)]
    causes = causes_for([*tests], run) if tests else {}
    new = {name: AcceptedTest(tests[name], causes[name]) for name in tests}
    old = read_accepted(settings).tests
    added = AcceptedFile(
        entries, {name: test for name, test in new.items() if test != old.get(name)}
    )
    if not entries and not added.tests:
        return added
    # An old entry is written as its code is now, so that it can follow the next edit too.
    followed = [mutant for mutant in run.mutants if "accepted_as" in mutant]
    as_now = dict(
        zip(
            (one["accepted_as"] for one in followed), as_entries(followed, run.sources), strict=True
        )
    )
    carried_over = {mutant.get("resembles") for mutant in mutants}
    with _lock(settings):
        known = read_accepted(settings)
        ids = {entry.id for entry in known.misses}
        accepted = [mutant for mutant in run.mutants if mutant["id"] in ids]
        current = set(as_entries(accepted, run.sources))
        kept = []
        for entry in known.misses:
            if replace(entry, reason="") in current:
                kept.append(entry)
            elif entry.id not in carried_over:
                kept.append(replace(as_now.get(entry.id, entry), reason=entry.reason))
        known.misses = list({entry.id: entry for entry in (*kept, *entries)}.values())
        known.tests |= added.tests
        write_accepted(settings, known)
    return added


def _lock(settings: Settings) -> FileLock:
    """Return the lock that keeps two commands from overwriting each other's entries."""
    return FileLock(settings.state_folder / "accepted.lock")
