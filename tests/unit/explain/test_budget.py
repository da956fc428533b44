"""A search that finds nothing ends with its budget."""

from types import SimpleNamespace

from mregtest.explain import experiment_runs
from mregtest.explain.experiment_runs import UnstableScenario
from mregtest.explain.site_finder import locate
from mregtest.worker.protocol.requests import ReplayRequest
from mregtest.worlds.world import BUILT_IN_AXES, World


def test_experiments_that_hang_end_with_the_budget_of_each_cause(monkeypatch):
    limits = []

    def hanging(runner, batch):
        limits.append(max(experiment.seconds for _, experiment in batch))
        return [(SimpleNamespace(calls={"s": [{"hash": "killed"}]}), []) for _ in batch]

    monkeypatch.setattr(experiment_runs, "run_experiments", hanging)
    monkeypatch.setattr(experiment_runs, "monotonic", lambda: sum(limits))
    run = SimpleNamespace(load_seconds=0.5, sequence=[{"seconds": 0.5}])
    scenario = SimpleNamespace(
        group=SimpleNamespace(runs=[run], request=ReplayRequest(), source=None, whole=False),
        description={"name": "s"},
        worlds=[World(1, index) for index in range(10)],
        results=[{"hash": str(index)} for index in range(10)],
    )
    runner = SimpleNamespace(settings=SimpleNamespace(jobs=2))
    judged, causes = SimpleNamespace(scenario=scenario, verdict=None), ["clock", "hash-order"]
    findings = locate(UnstableScenario(runner, judged, causes, BUILT_IN_AXES), causes)
    assert sum(limits) == 2 * 220
    assert [finding.remark for finding in findings.values()] == [
        f"The search for {cause} used up its 220 seconds. " for cause in causes
    ]
