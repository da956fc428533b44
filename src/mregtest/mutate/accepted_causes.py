"""Finds all the causes for which a test varies, so that `accept` can store them."""

from collections.abc import Sequence
from dataclasses import replace

from mregtest.mutate.accepted import causes_of
from mregtest.mutate.lookup import LastRun
from mregtest.project.plugins import Plugins
from mregtest.project.settings import PYTEST_SUITE, Settings
from mregtest.replay.command import replayed
from mregtest.replay.scenario_entries import scenario_entry
from mregtest.reports.progress import Progress
from mregtest.worker.protocol.source import ScenarioSource, covering_id, file_of


def find_causes(
    settings: Settings, plugins: Plugins, ids: Sequence[str], run: LastRun, progress: Progress
) -> dict[str, tuple[str, ...]]:
    """Replay the tests with the known causes held still, until no further one shows.

    One cause can hide another. The last run counts too, since it ran the tests among the others.
    """
    causes = {name: set[str]() for name in ids}
    for test, found in run.causes.items():
        causes.get(covering_id(test, causes) or "", set()).update(found)
    left = [name for name in ids if (settings.root / file_of(name)).is_file()]
    while left:
        files = dict.fromkeys(str(settings.root / file_of(name)) for name in left)
        source = ScenarioSource(
            kind="test",
            label=PYTEST_SUITE,
            cwd=str(settings.root),
            arguments=(*files,),
            only_tests=(*left,),
        )
        before = {name: (*causes[name],) for name in left}
        with replayed(
            replace(settings, accepted_causes=before), [source], plugins, progress
        ) as done:
            for entry in (scenario_entry(settings, verdict) for verdict in done.judged):
                causes.get(covering_id(entry["name"], before) or "", set()).update(causes_of(entry))
        left = [name for name in left if causes[name].difference(before[name]) & {*plugins.axes}]
    failing = {covering_id(test, causes) for test in run.failing_tests}
    unknown = {name: ("unknown",) for name in ids if name in failing}
    return {name: tuple(sorted(causes[name])) or unknown.get(name, ()) for name in ids}
