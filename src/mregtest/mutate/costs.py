"""Tells the user of a long run which tests and fixtures cost most."""

import shlex
from collections import defaultdict

from mregtest.judge.baseline import Baseline
from mregtest.reports.progress import Progress

_LONG_SECONDS = 60
_MOST_NAMED = 3
_LEAST_SHARE = 0.03


def note_what_cost_most(progress: Progress, baseline: Baseline, seconds: float) -> None:
    if seconds >= _LONG_SECONDS:
        for line in costs(baseline, seconds * _LEAST_SHARE):
            progress.note(line)


def costs(baseline: Baseline, least_seconds: float) -> list[str]:
    """Return lines on the tests that took at least this long over all their runs, and fixtures."""
    tests: dict[str, float] = defaultdict(float)
    fixtures: dict[str, float] = defaultdict(float)
    for suite in (suite for suite in baseline.suites if suite.is_tests):
        for test in suite.results:
            tests[test.partition("[")[0]] += baseline.runner.seconds[test]
        for fixture in suite.fixtures:
            fixtures[fixture["name"]] += fixture["seconds"]

    def largest(spent: dict[str, float], least: float) -> list[str]:
        names = sorted(spent, key=lambda name: -spent[name])[:_MOST_NAMED]
        return [name for name in names if spent[name] >= least]

    slow_tests = largest(tests, least_seconds)
    lines = [f"{test} took {tests[test]:.0f} s over all its runs." for test in slow_tests]
    lines += [
        f"The fixture {name} takes {fixtures[name]:.0f} s to set up."
        for name in largest(fixtures, 1)
    ]
    if slow_tests:
        options = " ".join(f"--deselect {shlex.quote(test)}" for test in slow_tests)
        lines.append(f"To leave those tests out, set PYTEST_ADDOPTS={shlex.quote(options)}.")
    return lines
