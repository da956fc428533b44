"""Which tests an audit replays in every world: all, a shard's share, or those of a change."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from mregtest.audit.changed_code import probes_of_changed_lines
from mregtest.judge.baseline import Baseline
from mregtest.judge.config import MutationConfig
from mregtest.judge.suite import Suite
from mregtest.project.listing import project_files
from mregtest.project.since import changed_lines
from mregtest.replay.command_lines import target_of_test
from mregtest.replay.records import RecordStore
from mregtest.worker.protocol.source import file_of


def replay_share(config: MutationConfig, baseline: Baseline) -> None:
    """Replay every test, or for a shard, those of every Nth file."""
    if config.settings.shard is None:
        baseline.complete()
        return
    index, count = config.settings.shard
    for suite in baseline.suites:
        files = set(sorted(set(map(file_of, suite.results)))[index - 1 :: count])
        _replay(config, baseline, suite, [one for one in suite.results if file_of(one) in files])


def replay_changed_tests(config: MutationConfig, baseline: Baseline) -> None:
    """Replay the tests that run a changed line, that changed, that fail or that must be stable.

    If it cannot be told which tests a change affects, all are replayed.
    """
    settings = config.settings
    assert settings.since is not None
    files = {*project_files(settings.root), *map(Path, config.audited)}
    changed = changed_lines(settings.root, settings.since, sorted(files))
    for suite in (suite for suite in baseline.suites if suite.group.whole):
        tests = _affected_tests(config, suite, changed)
        if tests is None:
            baseline.complete()
        else:
            _replay(config, baseline, suite, tests.union(_always_checked(config, suite)))


def _replay(
    config: MutationConfig, baseline: Baseline, suite: Suite, tests: Collection[str]
) -> None:
    baseline.replay(suite, tests, ())
    baseline.schedules(suite, tests)
    # A record holds the trace that a test has among all the others.
    records = RecordStore(config.settings.replays_folder)
    if any(one.is_apart and records.path(name).exists() for name, one in suite.verdicts.items()):
        baseline.complete()


def _affected_tests(
    config: MutationConfig, suite: Suite, changed: Mapping[Path, list[range]]
) -> set[str] | None:
    """Return the tests that the changed lines bear on. None is all of them."""
    settings, tests, probes = config.settings, set[str](), set[str]()
    names = {file_of(test) for test in suite.results}
    by_path = {
        (settings.root / file_of(target_of_test(settings, suite.source, name))).resolve(): name
        for name in names
    }
    folders = {file.parent for file in (*by_path, *map(Path, config.audited))}
    folders.discard(settings.root.resolve())
    for file, lines in changed.items():
        real = file.resolve()
        tests.update(test for test in suite.results if file_of(test) == by_path.get(real))
        if shown := config.audited.get(str(real)):
            own = probes_of_changed_lines(config.code.source_map(shown), lines)
            if own is None:
                return None
            probes |= own
        elif real not in by_path and (file.suffix == ".py" or folders.intersection(real.parents)):
            return None  # Any test may use a conftest, a helper or a data file.
    if suite.is_reached_at_load(probes) or any(probes & set(one["hits"]) for one in suite.fixtures):
        return None
    # What a test leaves behind is most often read by another of its file.
    files = set(map(file_of, suite.reaching(probes)))
    return tests | {test for test in suite.results if file_of(test) in files}


def _always_checked(config: MutationConfig, suite: Suite) -> Iterator[str]:
    records = RecordStore(config.settings.replays_folder)
    for name, description in suite.group.scenarios.items():
        fails = suite.trust[name].level == "left-out"
        if fails or description["marked"] or records.path(name).exists():
            yield name
