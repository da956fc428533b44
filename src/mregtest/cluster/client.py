"""`--scheduler`: sends each run that follows the first pass to a Dask worker.

Workers only run code. The client applies the same rules to their runs as to its own.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import TypeVar

from mregtest.cluster.connection import RemoteRunner, connected
from mregtest.cluster.project_archive import pack
from mregtest.cluster.remote_runners import RemoteRunners
from mregtest.engine.worker_spec import WorkerSpec
from mregtest.judge.config import MutationConfig
from mregtest.replay.groups import ScenarioGroup, WorldRun
from mregtest.replay.runs import Job, Order, Runner, Unswappable

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_LEAST_THREADS = 8  # Workers may join while a step is under way.


class ClusterRunner(Runner):
    """A runner that runs here only what no worker can."""

    def __init__(self, local: Runner, remote: RemoteRunners) -> None:
        vars(self).update(vars(local))
        self._remote = remote

    def map(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        threads = max(_LEAST_THREADS, self._remote.threads)
        return self.pool.map(work, items, threads)

    def run_on(self, order: Order) -> WorldRun:
        answer = None if order.job.request.contents_folder else self._remote.run(order)
        if answer and answer.is_unswappable:
            raise Unswappable
        if answer is None or answer.run is None:
            with self._remote.local_turns:
                return super().run_on(order)
        for trace in answer.traces:
            self.pool.workspace.store_trace(trace)
        return answer.run


@contextmanager
def runner_on_cluster(
    local: Runner, config: MutationConfig, groups: list[ScenarioGroup]
) -> Iterator[Runner]:
    """Yield a runner on the cluster. `groups` are those of the first pass."""
    assert config.settings.scheduler is not None

    def check(remote: RemoteRunner) -> str | None:
        return next(filter(None, (_difference(local, remote, group) for group in groups)), None)

    with connected(config.settings.scheduler, local.pool.workspace.closing) as cluster:
        archive = pack(config, local.pool.config.mutated_lines)
        with closing(RemoteRunners(cluster, config, archive, check)) as remote:
            yield ClusterRunner(local, remote)


def _difference(local: Runner, remote: RemoteRunner, group: ScenarioGroup) -> str | None:
    """Return how a group's plain run on a worker is not the client's, unless it varies here too."""
    ours, source = group.runs[0], group.source
    job = Job(source, ours.world, None if group.whole else (*group.scenarios,), group.request)
    spec = WorkerSpec(source, ours.world, "never", "statements")
    theirs = remote.run(Order(spec, job)).run
    if theirs is None:
        return None if source.kind == "test" else _differs(source.label, "differs there")
    if extra := [name for name in theirs.calls if name not in ours.calls]:
        return _differs(source.full_name(extra[0]), "runs only there")

    def agrees(name: str, run: WorldRun) -> bool:
        return local.last_call(run, name)["hash"] == local.last_call(ours, name)["hash"]

    differing = [name for name in ours.calls if not agrees(name, theirs)]
    if differing and source.kind == "test":
        (repeats,) = local.run_shaken([replace(job, names=(*ours.calls,))], [1, 2], lambda: None)
        differing = [name for name in differing if all(agrees(name, run) for run in repeats)]
    return _differs(source.full_name(differing[0]), "differs there") if differing else None


def _differs(name: str, verb: str) -> str:
    return (
        f"with no mutant in place, {name} {verb}. It may depend on a path, a variable or a file "
        "outside the project"
    )
