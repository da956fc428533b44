"""Runs scenarios against the real service. Nothing leaves this module with a secret in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

from mregtest._errors import UsageError
from mregtest.cassettes.errors import NEEDS_EXTRA
from mregtest.cassettes.exchanges import Exchange
from mregtest.cassettes.http_redaction import scrubbed
from mregtest.cassettes.users import CassetteUser, failure_in, job_for
from mregtest.replay.runs import Runner
from mregtest.reports.progress import Progress
from mregtest.trace.secrets.known import Secrets


@dataclass(frozen=True)
class LiveRun:
    """The result of running one scenario against the real service."""

    exchanges: list[Exchange]
    gaps: list[str]  # Why some of the scenario's requests are not among the exchanges.
    failure: str | None
    skipped: bool


def run_live(runner: Runner, users: Sequence[CassetteUser], progress: Progress) -> list[LiveRun]:
    """Run each scenario once against the service, and return the results in that order."""
    if find_spec("vcr") is None:
        raise UsageError(NEEDS_EXTRA)
    progress.stage("Asking the service", len(users))
    jobs = [job_for(runner.settings, user, live=True) for user in users]
    runs = runner.run(jobs, progress.advance)
    calls = [[note["cassette"] for note in run.notes if "cassette" in note] for run in runs]
    # A value that one scenario sent as a credential may appear under no name in another.
    secrets = Secrets(
        value for run_calls in calls for call in run_calls for value in call["secrets"]
    )
    live_runs = []
    for user, run, run_calls in zip(users, runs, calls, strict=True):
        exchanges = [Exchange.restore(stored) for call in run_calls for stored in call["exchanges"]]
        problems = [problem for call in run_calls for problem in call["problems"]]
        gaps = dict.fromkeys(map(secrets.scrub_message, problems))
        failure = failure_in(runner, run, user)
        live_runs.append(
            LiveRun(
                [scrubbed(exchange, secrets) for exchange in exchanges],
                list(gaps),
                failure and secrets.scrub_message(failure),
                runner.last_call(run, user.name)["outcome"] == "skipped",
            )
        )
    return live_runs
