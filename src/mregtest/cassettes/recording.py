"""`mregtest cassettes record`: runs scenarios against the service, and writes their cassettes."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from mregtest._errors import UsageError
from mregtest.cassettes.exchanges import Exchange
from mregtest.cassettes.live import LiveRun, run_live
from mregtest.cassettes.outcomes import CassetteEntry, CassetteReport
from mregtest.cassettes.store import (
    CassetteStore,
    ExchangesByScenario,
    cassette_content,
    digest_of,
    fault_of,
    lock_content,
    parse_cassette,
)
from mregtest.cassettes.users import CassetteUser, CassetteUsers, failure_in, job_for
from mregtest.engine.pool import start_pool
from mregtest.project.files import write_file
from mregtest.replay.runs import Runner
from mregtest.reports.progress import Progress

logger = logging.getLogger(__name__)

_GONE = "Its file is gone and no scenario uses it, so the lock no longer lists it."
_NO_REQUEST = (
    "Requests made at import, by a C library or by a program that is not Python are not "
    "recorded, and reach the real service in every replay and under every mutant."
)
_NOT_A_USER = "none of the project's scenarios by that name uses it."


def record(
    runner: Runner, users: CassetteUsers, progress: Progress, *, everything: bool
) -> CassetteReport:
    """Record each cassette in use, and then check that its scenarios pass when it is played.

    `everything` means that no targets were given, so whatever no scenario uses can be removed.
    """
    cassette_store = CassetteStore(runner.settings.replays_folder)
    listed = cassette_store.listed()
    live_runs = iter(run_live(runner, users.required(), progress))
    entries = []
    for name, own in users.by_cassette.items():
        results = [(user, next(live_runs)) for user in own]
        entry = _store(cassette_store, name, results, everything=everything)
        entries.append(replace(entry, scenarios=[user.full_name for user in own]))
    if everything:
        unused = [name for name in listed if name not in users.by_cassette]
        entries += _unlist_deleted(cassette_store, unused)
    written = [entry for entry in entries if entry.status in ("recorded", "unchanged")]
    progress.stage("Replaying", sum(len(entry.scenarios) for entry in written))
    # The first copy of the project was made before the cassettes were written.
    with start_pool(runner.pool.config) as pool:
        player = Runner(pool, later_calls=False)
        for index, entry in enumerate(entries):
            if entry in written:
                entries[index] = _replayed(player, entry, users.by_cassette[entry.name], progress)
    return CassetteReport(entries)


def _unlist_deleted(cassette_store: CassetteStore, unused: Sequence[str]) -> list[CassetteEntry]:
    """Take out of the lock each of the unused cassettes whose file is gone."""
    gone = [name for name in unused if cassette_store.content(name) is None]
    if gone:
        listed = cassette_store.listed()
        kept = {name: digest for name, digest in listed.items() if name not in gone}
        write_file(cassette_store.lock, lock_content(kept))
    return [CassetteEntry(name, "removed", details=[_GONE]) for name in gone]


def _store(
    cassette_store: CassetteStore,
    name: str,
    results: Sequence[tuple[CassetteUser, LiveRun]],
    *,
    everything: bool,
) -> CassetteEntry:
    """Write one cassette and its digest, unless a scenario failed or nothing changed."""
    problems = [
        f"{user.full_name}: {problem}"
        for user, live_run in results
        for problem in live_run.gaps or filter(None, [live_run.failure])
    ]
    if problems:
        return CassetteEntry(name, "failed", details=[*problems, "Nothing was written."])
    content, listed = cassette_store.content(name), cassette_store.listed()
    intact = fault_of(content, listed.get(name)) is None
    old = _old_exchanges(cassette_store, name, content, intact=intact)
    new: ExchangesByScenario = {}
    for user, live_run in results:
        if not live_run.skipped:
            new.setdefault(user.name, []).extend(live_run.exchanges)
    if not new:
        return CassetteEntry(name, "failed", details=["pytest skips every test that uses it."])
    in_use = {user.name for user, _ in results}
    dropped = sorted(old.keys() - in_use) if everything else []
    others = {
        scenario: old[scenario]
        for scenario in old
        if scenario not in new and scenario not in dropped
    }
    if others and not intact:
        reason = (
            f"It does not match the lock, and also serves {', '.join(sorted(others))}. "
            "Restore it, or record all its scenarios at once."
        )
        return CassetteEntry(name, "failed", details=[reason])
    count = sum(map(len, new.values()))
    details = ["1 request." if count == 1 else f"{count} requests."]
    if not count:
        details.append(_NO_REQUEST)
    details += [f"Dropped the requests of {scenario}: {_NOT_A_USER}" for scenario in dropped]
    if intact and _compared_part(old) == _compared_part(others | new):
        return CassetteEntry(name, "unchanged", details=details)
    content = cassette_content(others | new)
    logger.info("Writing %s: it is new, or its exchanges changed.", cassette_store.path(name))
    write_file(cassette_store.path(name), content)
    write_file(cassette_store.lock, lock_content({**listed, name: digest_of(content)}))
    if name in listed and listed[name] != digest_of(content):
        details.append("Its digest changed. Run `mregtest record` if its scenarios have records.")
    return CassetteEntry(name, "recorded", details=details)


def _old_exchanges(
    cassette_store: CassetteStore, name: str, content: bytes | None, *, intact: bool
) -> ExchangesByScenario:
    """Return what the cassette holds now. An unreadable one that was edited counts as empty."""
    try:
        return parse_cassette(content, cassette_store.path(name)) if content else {}
    except UsageError:
        if intact:
            raise
        return {}


def _compared_part(recorded: ExchangesByScenario) -> object:
    """Return what must differ for a cassette to be written again.

    A new `Date` header alone is no reason to change a file, and with it every hash that rests on
    it.
    """

    def undated(exchange: Exchange) -> object:
        headers = tuple(
            header for header in exchange.response.headers if header[0].lower() != "date"
        )
        return exchange.request.key, replace(exchange.response, headers=headers)

    return {name: list(map(undated, exchanges)) for name, exchanges in recorded.items()}


def _replayed(
    runner: Runner, entry: CassetteEntry, users: Sequence[CassetteUser], progress: Progress
) -> CassetteEntry:
    """Replay a cassette that was just written, and mark its entry if a scenario fails.

    This shows at once that a request holds the time, or that a scenario needs a redacted value.
    """
    jobs = [job_for(runner.settings, user, live=False) for user in users]
    runs = runner.run(jobs, progress.advance)
    failures = [
        f"It is written, but {user.full_name} fails with it: {failure}"
        for user, run in zip(users, runs, strict=True)
        if (failure := failure_in(runner, run, user))
    ]
    return replace(entry, status="unplayable", details=failures) if failures else entry
