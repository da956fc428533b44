"""Finds the scenarios that use cassettes, and builds single runs of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from mregtest._errors import UsageError
from mregtest.cassettes.store import check_name
from mregtest.engine.pool import start_pool
from mregtest.engine.worker_spec import PoolConfig
from mregtest.project.layout import find_packages
from mregtest.project.plugins import Plugins
from mregtest.project.settings import Settings
from mregtest.replay.groups import WorldRun
from mregtest.replay.records import RecordStore
from mregtest.replay.runs import Job, Runner
from mregtest.worker.protocol.requests import RecordCassetteRequest, ReplayRequest, ScenarioInputs
from mregtest.worker.protocol.results import Description
from mregtest.worker.protocol.source import ScenarioSource
from mregtest.worlds.world import World

# A real service needs true time-outs and dates, fresh nonces, and the credentials under HOME.
_REAL_WHILE_LIVE = ("clock", "entropy", "path")


@dataclass(frozen=True)
class CassetteUser:
    """A scenario that uses a cassette."""

    source: ScenarioSource
    description: Description
    cassette: str

    @property
    def name(self) -> str:
        return self.description["name"]

    @property
    def full_name(self) -> str:
        return self.source.full_name(self.name)


@dataclass(frozen=True)
class CassetteUsers:
    """The scenarios that were found, by the name of the cassette that they use."""

    by_cassette: dict[str, list[CassetteUser]]
    unloadable: list[str]  # What could not be searched for scenarios, and why.

    def required(self) -> list[CassetteUser]:
        """Return them all. Raise UsageError if there is none or a source did not load."""
        if self.unloadable:
            raise UsageError("\n".join([*self.unloadable, "Mend that, or name other targets."]))
        if not self.by_cassette:
            raise UsageError(
                'no scenario uses a cassette. Add cassette="NAME" to @mregtest.scenario or '
                "@pytest.mark.mregtest, or name the file that holds one."
            )
        return [user for users in self.by_cassette.values() for user in users]


@contextmanager
def single_runner(settings: Settings, plugins: Plugins) -> Iterator[Runner]:
    """Yield a runner that sends no request twice, and whose traces hold no values.

    It runs one job at a time, since a job that ran beside others may be run again.
    """
    packages = find_packages(settings.root, settings.packages)
    setup = PoolConfig(replace(settings, jobs=1), packages, plugins.for_runtime, values=False)
    with start_pool(setup) as pool:
        yield Runner(pool, later_calls=False)


def find_users(runner: Runner, sources: Sequence[ScenarioSource]) -> CassetteUsers:
    sources = [source for source in sources if source.kind in ("function", "test")]
    found: dict[str, list[CassetteUser]] = {}
    unloadable = []
    plain = World(runner.settings.world_seed, 0)
    for source, execution in zip(sources, runner.describe(sources, plain), strict=True):
        if execution.loaded is None:
            unloadable.append(f"cannot load {source.label}: it {execution.ending}.")
            continue
        problems = execution.loaded["problems"].items()
        unloadable += [f"cannot load {where}: {why}" for where, why in problems]
        for description in execution.loaded["scenarios"]:
            if (cassette := description["cassette"]) is not None:
                check_name(cassette)
                found.setdefault(cassette, []).append(CassetteUser(source, description, cassette))
    return CassetteUsers(dict(sorted(found.items())), unloadable)


def job_for(settings: Settings, user: CassetteUser, *, live: bool) -> Job:
    """Return the job that runs a scenario once in the plain world, live or from its cassette.

    An axis that the scenario pins stays pinned even when live, since its requests may show the
    value.
    """
    pinned = {*settings.pin, *user.source.pin, *user.description["pin"]}
    real = set(settings.live)
    if live:
        real |= set(_REAL_WHILE_LIVE) - pinned
    world = World(settings.world_seed, 0, live=tuple(sorted(real))).pinning(pinned)
    record = RecordStore(settings.replays_folder).read(user.full_name)
    inputs = ScenarioInputs(default_seed=record.seed if record else settings.default_seed)
    request = RecordCassetteRequest(inputs=inputs) if live else ReplayRequest(inputs=inputs)
    return Job(user.source, world, (user.name,), request)


def failure_in(runner: Runner, run: WorldRun, user: CassetteUser) -> str | None:
    """Return why the scenario failed in this run, or None if it passed or was skipped."""
    result = runner.last_call(run, user.name)
    return None if result["outcome"] in ("passed", "skipped") else result["detail"]
