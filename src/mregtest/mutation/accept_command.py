"""The `accept` command."""

from collections.abc import Sequence

from filelock import FileLock

from mregtest.model.errors import UsageError
from mregtest.model.report import MISSED, MutantEntry
from mregtest.model.settings import Settings
from mregtest.mutation.accepted import Accepted, is_accepted, read_accepted, write_accepted
from mregtest.mutation.lookup import find_mutant, last_run


def accept(settings: Settings, ids: Sequence[str], reason: str) -> list[Accepted]:
    """Accept these misses of the last run. One that was accepted before gets the new reason."""
    mutants = {mutant["id"]: mutant for mutant in (find_mutant(settings, wanted) for wanted in ids)}
    for name, mutant in mutants.items():
        if mutant["verdict"] is None:
            raise UsageError(f"mutant {name} has not been judged. Run `mregtest mutate` first.")
        if mutant["verdict"] not in MISSED and not is_accepted(mutant):
            raise UsageError(
                f"the verdict of mutant {name} is {mutant['verdict']}, and only a miss can be "
                "accepted. Leave it out."
            )
    return _add(settings, list(mutants.values()), reason)


def accept_all(settings: Settings, reason: str) -> list[Accepted]:
    """Accept each miss of the last run. Those that were accepted before keep their reasons."""
    known = read_accepted(settings)
    mutants = last_run(settings).mutants
    misses = [
        mutant for mutant in mutants if mutant["verdict"] in MISSED and mutant["id"] not in known
    ]
    return _add(settings, misses, reason)


def prune(settings: Settings) -> list[Accepted]:
    """Remove what the last run found stale."""
    stale = last_run(settings).stale
    with _lock(settings):
        known = read_accepted(settings)
        removed = [known.pop(name) for name in stale if name in known]
        if removed:
            write_accepted(settings, known.values())
    return removed


def _add(settings: Settings, mutants: Sequence[MutantEntry], reason: str) -> list[Accepted]:
    added = {
        mutant["id"]: Accepted(
            mutant["path"],
            mutant["function"],
            mutant["operator"],
            mutant["id"],
            mutant["original"],
            mutant["replacement"],
            reason,
        )
        for mutant in mutants
    }
    if added:
        with _lock(settings):
            write_accepted(settings, (read_accepted(settings) | added).values())
    return list(added.values())


def _lock(settings: Settings) -> FileLock:
    """Return the lock that keeps two commands from overwriting each other's entries."""
    return FileLock(settings.state_folder / "accepted.lock")
