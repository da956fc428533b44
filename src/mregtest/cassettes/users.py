"""The scenarios that use cassettes, and single runs of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from mregtest.engine.pool import start_pool
from mregtest.engine.worker_spec import PoolConfig
from mregtest.model.errors import UsageError
from mregtest.model.requests import RecordCassetteRequest, ReplayRequest, ScenarioInputs
from mregtest.model.results import Description
from mregtest.model.runs import WorldRun
from mregtest.model.settings import Settings
from mregtest.model.source import Source
from mregtest.model.world import World
from mregtest.project.layout import find_packages
from mregtest.project.plugins import Plugins
from mregtest.replay.records import RecordStore
from mregtest.replay.runs import Job, Runner
from mregtest.runtime.cassettes.store import check_name

# A real service needs true time-outs and dates, fresh nonces, and the credentials under HOME.
_REAL_WHILE_LIVE = ("clock", "entropy", "path")


@dataclass(frozen=True)
class User:
    source: Source
    description: Description
    cassette: str

    @property
    def name(self) -> str:
        return self.description["name"]

    @property
    def full_name(self) -> str:
        return self.source.full_name(self.name)


@dataclass(frozen=True)
class Users:
    by_cassette: dict[str, list[User]]
    unloadable: list[str]  # What could not be searched for scenarios, and why.

    def required(self) -> list[User]:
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
    """It runs one job at a time, so none is run twice, and its traces hold no values."""
    packages = find_packages(settings.root, settings.packages)
    setup = PoolConfig(replace(settings, jobs=1), packages, plugins.for_runtime, values=False)
    with start_pool(setup) as pool:
        yield Runner(pool, later_calls=False)


def find_users(runner: Runner, sources: Sequence[Source]) -> Users:
    sources = [source for source in sources if source.kind in ("function", "test")]
    found: dict[str, list[User]] = {}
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
                found.setdefault(cassette, []).append(User(source, description, cassette))
    return Users(dict(sorted(found.items())), unloadable)


def job_for(settings: Settings, user: User, *, live: bool) -> Job:
    """In the plain world. An axis that the scenario pins stays pinned, as requests may show it."""
    pinned = {*settings.pin, *user.source.pin, *user.description["pin"]}
    real = {*settings.live, *(set(_REAL_WHILE_LIVE) - pinned if live else ())}
    world = World(settings.world_seed, 0, live=tuple(sorted(real))).pinning(pinned)
    record = RecordStore(settings.replays_folder).read(user.full_name)
    inputs = ScenarioInputs(default_seed=record.seed if record else settings.default_seed)
    request = RecordCassetteRequest(inputs=inputs) if live else ReplayRequest(inputs=inputs)
    return Job(user.source, world, (user.name,), request)


def failure_in(runner: Runner, run: WorldRun, user: User) -> str | None:
    result = runner.last_call(run, user.name)
    return None if result["outcome"] in ("passed", "skipped") else result["detail"]
