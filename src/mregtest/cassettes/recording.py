"""`mregtest cassettes record`."""

from collections.abc import Sequence
from dataclasses import replace

from mregtest.cassettes.entries import CassetteEntry, CassetteReport
from mregtest.cassettes.live import Recorded, ask_service
from mregtest.cassettes.users import User, Users, failure_in, job_for
from mregtest.model.errors import UsageError
from mregtest.model.progress import Progress
from mregtest.project.files import write_file
from mregtest.replay.runs import Runner
from mregtest.runtime.cassettes.exchanges import Exchange
from mregtest.runtime.cassettes.store import (
    CassetteStore,
    Takes,
    cassette_content,
    digest_of,
    fault_of,
    lock_content,
    takes_in,
)


def record(runner: Runner, users: Users, progress: Progress, *, everything: bool) -> CassetteReport:
    """`everything` means that no targets were given, so what no scenario uses can go."""
    cassette_store = CassetteStore(runner.settings.replays_folder)
    listed = cassette_store.listed()
    takes = iter(ask_service(runner, users.required(), progress))
    entries = []
    for name, own in users.by_cassette.items():
        taken = [(user, next(takes)) for user in own]
        entry = _store(cassette_store, name, taken, everything=everything)
        entries.append(replace(entry, scenarios=[user.full_name for user in own]))
    gone = [
        it for it in listed if it not in users.by_cassette and cassette_store.content(it) is None
    ]
    if everything and gone:
        kept = {
            name: digest for name, digest in cassette_store.listed().items() if name not in gone
        }
        write_file(cassette_store.lock, lock_content(kept))
        entries += [CassetteEntry(name, "removed", details=[_GONE]) for name in gone]
    written = [entry for entry in entries if entry.status in ("recorded", "unchanged")]
    progress.stage("Replaying", sum(len(entry.scenarios) for entry in written))
    return CassetteReport(
        [
            _tried(runner, it, users.by_cassette[it.name], progress) if it in written else it
            for it in entries
        ]
    )


_GONE = "Its file is gone and no scenario uses it, so the lock no longer lists it."
_NO_REQUEST = (
    "Requests made at import, by a C library or by a program that is not Python are not "
    "recorded, and reach the real service in every replay and under every mutant."
)
_NOT_A_USER = "none of the project's scenarios by that name uses it."


def _store(
    cassette_store: CassetteStore,
    name: str,
    taken: Sequence[tuple[User, Recorded]],
    *,
    everything: bool,
) -> CassetteEntry:
    problems = [
        f"{user.full_name}: {problem}"
        for user, take in taken
        for problem in take.gaps or filter(None, [take.failure])
    ]
    if problems:
        return CassetteEntry(name, "failed", details=[*problems, "Nothing was written."])
    content, listed = cassette_store.content(name), cassette_store.listed()
    intact = fault_of(content, listed.get(name)) is None
    old = _old_takes(cassette_store, name, content, intact=intact)
    new: Takes = {}
    for user, take in taken:
        if not take.skipped:
            new.setdefault(user.name, []).extend(take.exchanges)
    if not new:
        return CassetteEntry(name, "failed", details=["pytest skips every test that uses it."])
    in_use = {user.name for user, _ in taken}
    dropped = sorted(old.keys() - in_use) if everything else []
    others = {it: take for it, take in old.items() if it not in new and it not in dropped}
    if others and not intact:
        reason = (
            f"It does not match the lock, and also serves {', '.join(sorted(others))}. "
            "Restore it, or record all its scenarios at once."
        )
        return CassetteEntry(name, "failed", details=[reason])
    count = sum(map(len, new.values()))
    details = [f"{count} request{'s' * (count != 1)}."]
    details += [_NO_REQUEST] * (not count)
    details += [f"Dropped the requests of {it}: {_NOT_A_USER}" for it in dropped]
    if intact and _essence(old) == _essence(others | new):
        return CassetteEntry(name, "unchanged", details=details)
    content = cassette_content(others | new)
    write_file(cassette_store.path(name), content)
    write_file(cassette_store.lock, lock_content({**listed, name: digest_of(content)}))
    if name in listed and listed[name] != digest_of(content):
        details.append("Its digest changed. Run `mregtest record` if its scenarios have records.")
    return CassetteEntry(name, "recorded", details=details)


def _old_takes(
    cassette_store: CassetteStore, name: str, content: bytes | None, *, intact: bool
) -> Takes:
    try:
        return takes_in(content, cassette_store.path(name)) if content else {}
    except UsageError:
        if intact:
            raise
        return {}


def _essence(takes: Takes) -> object:
    """A new `Date` alone is no reason to change a file and every hash that rests on it."""

    def undated(exchange: Exchange) -> object:
        headers = tuple(it for it in exchange.answer.headers if it[0].lower() != "date")
        return exchange.question.key, replace(exchange.answer, headers=headers)

    return {name: list(map(undated, take)) for name, take in takes.items()}


def _tried(
    runner: Runner, entry: CassetteEntry, users: Sequence[User], progress: Progress
) -> CassetteEntry:
    """Says at once if a request holds the time, or the scenario needs what was redacted."""
    runs = runner.run([job_for(runner.settings, it, live=False) for it in users], progress.advance)
    failures = [
        f"It is written, but {user.full_name} fails with it: {failure}"
        for user, run in zip(users, runs, strict=True)
        if (failure := failure_in(runner, run, user))
    ]
    return replace(entry, status="unplayable", details=failures) if failures else entry
