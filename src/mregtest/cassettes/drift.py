"""`mregtest cassettes drift`: what the service says today, beside what it said."""

import re
import shlex
from collections.abc import Sequence

from mregtest.cassettes.entries import CassetteEntry, CassetteReport
from mregtest.cassettes.live import Recorded, ask_service
from mregtest.cassettes.users import User, Users
from mregtest.model.progress import Progress
from mregtest.replay.runs import Runner
from mregtest.runtime.cassettes.differences import body_lines, difference
from mregtest.runtime.cassettes.exchanges import Answer, Exchange
from mregtest.runtime.cassettes.playback import Playback
from mregtest.runtime.cassettes.store import CassetteStore, take_of, takes_in

# Most other headers, such as dates and request ids, differ every time.
_COMPARED_HEADERS = ("content-type", "location")


def drift(
    runner: Runner, users: Users, progress: Progress, *, ignore: Sequence[str]
) -> CassetteReport:
    cassette_store = CassetteStore(runner.settings.replays_folder)
    everyone = users.required()
    recorded = {
        name: takes_in(cassette_store.intact(name, _command(own)), cassette_store.path(name))
        for name, own in users.by_cassette.items()
    }
    takes = iter(ask_service(runner, everyone, progress))
    ignored = _field_pattern(ignore)
    entries = []
    for name, own in users.by_cassette.items():
        details, unanswered = [], False
        for user in own:
            take = next(takes)
            unanswered |= bool(take.gaps)
            if lines := _findings(take_of(recorded[name], user.name), take, ignored):
                details.append("\n  ".join([f"{user.full_name}:", *lines]))
        status = "failed" if unanswered else "drifted" if details else "unchanged"
        if status == "drifted":
            details.append(f"To take the change in, record again: {_command(own)}")
        entries.append(CassetteEntry(name, status, [user.full_name for user in own], details))
    return CassetteReport(entries)


def _command(users: Sequence[User]) -> str:
    return shlex.join(["mregtest", "cassettes", "record", *(user.full_name for user in users)])


def _field_pattern(patterns: Sequence[str]) -> re.Pattern[str]:
    """Matches the lines of the fields that these name, and of all within them."""
    fields = ["[^ ]*".join(map(re.escape, re.split(r"\*+", it))) for it in patterns]
    return re.compile(f"(?:{'|'.join(fields) or '(?!)'})[ .[]")


def _lines(answer: Answer, ignored: re.Pattern[str]) -> list[str]:
    headers = [f"{it} = {answer.header(it)}" for it in _COMPARED_HEADERS if answer.header(it)]
    lines = [f"status = {answer.status}", *headers, *body_lines(answer.body)]
    return [line for line in lines if not ignored.match(line)]


def _findings(recorded: Sequence[Exchange], take: Recorded, ignored: re.Pattern[str]) -> list[str]:
    if take.gaps or take.skipped:
        return take.gaps
    playback, lines = Playback(recorded), []
    for exchange in take.exchanges:
        question = exchange.question
        old = playback.answer(question)
        if old is None:
            lines += [f"{question} is a new request.", *playback.explain(question)]
        elif changes := difference(_lines(old, ignored), _lines(exchange.answer, ignored)):
            lines.append(f"{question} has another answer (- recorded, + live):")
            lines += [f"  {line}" for line in changes]
    lines += [f"{question} is no longer sent." for question in playback.unasked]
    return lines + [f"It fails against the service: {take.failure}"] * bool(take.failure)
