"""Runs scenarios against the real service. Nothing leaves this module with a secret in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

from mregtest.cassettes.users import User, failure_in, job_for
from mregtest.model.errors import UsageError
from mregtest.model.progress import Progress
from mregtest.replay.runs import Runner
from mregtest.runtime.cassettes.errors import NEEDS_EXTRA
from mregtest.runtime.cassettes.exchanges import Exchange
from mregtest.runtime.cassettes.redaction import scrubbed
from mregtest.runtime.secrets.known import Secrets


@dataclass(frozen=True)
class Recorded:
    exchanges: list[Exchange]
    gaps: list[str]  # Why some of what the scenario asked is not among them.
    failure: str | None
    skipped: bool


def ask_service(runner: Runner, users: Sequence[User], progress: Progress) -> list[Recorded]:
    if find_spec("vcr") is None:
        raise UsageError(NEEDS_EXTRA)
    progress.stage("Asking the service", len(users))
    runs = runner.run([job_for(runner.settings, it, live=True) for it in users], progress.advance)
    calls = [[note["cassette"] for note in run.notes if "cassette" in note] for run in runs]
    # What one scenario shows to be secret, another may have met under no name.
    secrets = Secrets(value for own in calls for call in own for value in call["secrets"])
    takes = []
    for user, run, own in zip(users, runs, calls, strict=True):
        heard = [Exchange.restore(it) for call in own for it in call["exchanges"]]
        gaps = dict.fromkeys(secrets.scrub_message(it) for call in own for it in call["problems"])
        failure = failure_in(runner, run, user)
        takes.append(
            Recorded(
                [scrubbed(exchange, secrets) for exchange in heard],
                list(gaps),
                failure and secrets.scrub_message(failure),
                runner.last_call(run, user.name)["outcome"] == "skipped",
            )
        )
    return takes
