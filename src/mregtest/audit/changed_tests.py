"""`audit --since`: replays the tests that a change may have made depend on the world."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mregtest.model.mutation.baseline import GroupBaseline
from mregtest.model.mutation.changed_code import probes_of_changed_lines
from mregtest.model.results import ANYWHERE, IN_GLOBALS
from mregtest.model.source import file_of
from mregtest.mutation.baseline import BaselineRuns
from mregtest.mutation.config import MutationConfig
from mregtest.project.listing import project_files
from mregtest.project.since import changed_lines
from mregtest.replay.command_lines import target_of_test
from mregtest.replay.records import RecordStore


def replay_changed_tests(config: MutationConfig, runs: BaselineRuns) -> None:
    """Replay the tests that run a changed line, that changed, that fail or that must be stable.

    If it cannot be told which tests a change affects, all are replayed.
    """
    settings = config.settings
    suites = [group for group in runs.baseline.groups if group.is_partial]
    if not suites or settings.since is None:
        return
    files = {*project_files(settings.root), *map(Path, config.audited)}
    changed = changed_lines(settings.root, settings.since, sorted(files))
    tests = _affected_tests(config, suites, changed)
    if tests is not None:
        tests.update(name for suite in suites for name in _always_checked(config, suite))
        runs.replay(tests, with_schedules=tests)
    # A record holds the trace that a test has among all the others.
    if tests is None or runs.need_their_suite(tests, for_trace=True):
        runs.complete()


def _affected_tests(
    config: MutationConfig, suites: Sequence[GroupBaseline], changed: Mapping[Path, list[range]]
) -> set[str] | None:
    """Return the tests that the changed lines bear on. None is all of them."""
    settings, tests, probes = config.settings, set[str](), set[str]()
    by_file: dict[Path, list[str]] = {}
    for suite in suites:
        for name, positions in suite.plain.positions_by_file.items():
            path = settings.root / file_of(target_of_test(settings, suite.source, name))
            names = (suite.plain.results[at]["name"] for at in positions)
            by_file.setdefault(path.resolve(), []).extend(names)
    folders = {Path(file).parent for file in (*map(str, by_file), *config.audited)} - {
        settings.root.resolve()
    }
    for file, lines in changed.items():
        real = file.resolve()
        tests.update(by_file.get(real, ()))
        if shown := config.audited.get(str(real)):
            own = probes_of_changed_lines(config.code.source_map(shown), lines)
            if own is None:
                return None
            probes |= own
        elif real not in by_file and (file.suffix == ".py" or folders.intersection(real.parents)):
            return None  # Any test may use a conftest, a helper or a data file.
    for suite in suites:
        scopes = suite.lingering_scopes(probes)
        if scopes & {ANYWHERE, IN_GLOBALS} or not suite.plain.load_hits.isdisjoint(probes):
            return None
        tests.update(
            result["name"]
            for result in suite.plain.results
            if not probes.isdisjoint(result["hits"]) or file_of(result["name"]) in scopes
        )
    return tests


def _always_checked(config: MutationConfig, suite: GroupBaseline) -> Iterator[str]:
    records = RecordStore(config.settings.replays_folder)
    for name, description in suite.scenarios.scenarios.items():
        fails = suite.trust[name].level == "left-out"
        if fails or description["marked"] or records.path(name).exists():
            yield name
