"""`mregtest cassettes drift`: compares the service's responses today with the recorded ones."""

import re
import shlex
from collections.abc import Sequence

from mregtest.cassettes.differences import body_lines, difference
from mregtest.cassettes.exchanges import Exchange, HttpResponse
from mregtest.cassettes.live import LiveRun, run_live
from mregtest.cassettes.outcomes import CassetteEntry, CassetteReport
from mregtest.cassettes.playback import Playback
from mregtest.cassettes.store import CassetteStore, exchanges_for, parse_cassette
from mregtest.cassettes.users import CassetteUser, CassetteUsers
from mregtest.replay.runs import Runner
from mregtest.reports.progress import Progress

# Most other headers, such as dates and request ids, differ every time.
_COMPARED_HEADERS = ("content-type", "location")


def drift(
    runner: Runner, users: CassetteUsers, progress: Progress, *, ignore: Sequence[str]
) -> CassetteReport:
    """Run the scenarios against the service, and report what changed. It writes nothing."""
    cassette_store = CassetteStore(runner.settings.replays_folder)
    all_users = users.required()
    recorded = {
        name: parse_cassette(cassette_store.intact(name, _command(own)), cassette_store.path(name))
        for name, own in users.by_cassette.items()
    }
    live_runs = iter(run_live(runner, all_users, progress))
    ignored = _field_pattern(ignore)
    entries = []
    for name, own in users.by_cassette.items():
        details, unanswered = [], False
        for user in own:
            live_run = next(live_runs)
            unanswered |= bool(live_run.gaps)
            if lines := _findings(exchanges_for(recorded[name], user.name), live_run, ignored):
                details.append("\n  ".join([f"{user.full_name}:", *lines]))
        status = "unchanged"
        if unanswered:
            status = "failed"
        elif details:
            status = "drifted"
            details.append(f"To take the change in, record again: {_command(own)}")
        entries.append(CassetteEntry(name, status, [user.full_name for user in own], details))
    return CassetteReport(entries)


def _command(users: Sequence[CassetteUser]) -> str:
    return shlex.join(["mregtest", "cassettes", "record", *(user.full_name for user in users)])


def _field_pattern(patterns: Sequence[str]) -> re.Pattern[str]:
    """Return a pattern for the lines of the named fields and of all fields within them."""
    fields = ["[^ ]*".join(map(re.escape, re.split(r"\*+", pattern))) for pattern in patterns]
    return re.compile(f"(?:{'|'.join(fields) or '(?!)'})[ .[]")


def _lines(response: HttpResponse, ignored: re.Pattern[str]) -> list[str]:
    headers = [
        f"{name} = {response.header(name)}" for name in _COMPARED_HEADERS if response.header(name)
    ]
    lines = [f"status = {response.status}", *headers, *body_lines(response.body)]
    return [line for line in lines if not ignored.match(line)]


def _findings(
    recorded: Sequence[Exchange], live_run: LiveRun, ignored: re.Pattern[str]
) -> list[str]:
    """Return lines that say how one scenario's live exchanges differ from the recorded ones."""
    if live_run.gaps or live_run.skipped:
        return live_run.gaps
    playback, lines = Playback(recorded), []
    for exchange in live_run.exchanges:
        request = exchange.request
        old = playback.next_response(request)
        if old is None:
            lines += [f"{request} is a new request.", *playback.explain(request)]
        elif changes := difference(_lines(old, ignored), _lines(exchange.response, ignored)):
            lines.append(f"{request} has another answer (- recorded, + live):")
            lines += [f"  {line}" for line in changes]
    lines += [f"{request} is no longer sent." for request in playback.unplayed_requests]
    if live_run.failure:
        lines.append(f"It fails against the service: {live_run.failure}")
    return lines
