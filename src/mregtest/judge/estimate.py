"""How long each step is likely to take, going by the first pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from mregtest.judge.located import LocatedMutant
from mregtest.judge.suite import Suite

_FORK_SECONDS = 0.02
_USUAL_START_SECONDS = 0.3  # Of a worker, until the first pass has shown it.
_RUNS_OF_A_MUTANT = 4
_RUNS_OF_A_MUTANT_AT_IMPORT = 8  # Few tests are known to be near it, so groups are halved for it.
_TESTS_OF_A_MUTANT = 10
_MOST_GROUPS = 3
_MUTANTS_FOR_A_GROUP = 25
# Each other world replays this share of the suite's seconds for each mutant, up to the second.
_REPLAYED_SHARES = 0.005, 0.25


@dataclass(frozen=True)
class Estimate:
    """Each method gives the seconds of one step, and those of all the steps after it."""

    jobs: int
    worlds: int
    mutants: int
    is_thorough: bool  # Misses face every test in every world.

    def first_pass(self, seconds: float, tests: int) -> float:
        """Return the seconds that will follow a first pass of this length."""
        each = _RUNS_OF_A_MUTANT * _FORK_SECONDS + _TESTS_OF_A_MUTANT * seconds / max(1, tests)
        steps = self.mutants * each + self._groups * seconds
        return (steps + 2 * self._worlds(seconds, _USUAL_START_SECONDS)) / self.jobs

    def alone(
        self, suite: Suite, mutants: Sequence[LocatedMutant], *, has_forks: bool
    ) -> tuple[float, float]:
        test = _seconds(suite) / max(1, len(suite.tests))
        at_load = sum(suite.is_reached_at_load([one.location.probe]) for one in mutants)
        imports = at_load if has_forks else len(mutants)
        seconds = len(mutants) * _RUNS_OF_A_MUTANT * _FORK_SECONDS
        seconds += imports * _RUNS_OF_A_MUTANT_AT_IMPORT * _start_seconds(suite) / 2
        seconds += len(mutants) * test * min(_TESTS_OF_A_MUTANT, 2 * len(suite.tests))
        later = sum(self.together(suite, self._groups))
        return _start_seconds(suite) + seconds / self.jobs, later

    def together(self, suite: Suite, groups: int) -> tuple[float, float]:
        rounds = -(-groups // self.jobs)
        return rounds * _seconds(suite), sum(self.replay(suite))

    def replay(self, suite: Suite) -> tuple[float, float]:
        seconds = self._worlds(_seconds(suite), _start_seconds(suite)) / self.jobs
        return seconds, self.other_worlds(suite)[0]

    def other_worlds(self, suite: Suite) -> tuple[float, float]:
        return self._worlds(_seconds(suite), _start_seconds(suite) / 3) / self.jobs, 0

    @property
    def _groups(self) -> int:
        return min(1 + self.mutants // _MUTANTS_FOR_A_GROUP, _MOST_GROUPS)

    def _worlds(self, seconds: float, start: float) -> float:
        each, most = _REPLAYED_SHARES
        share = 1 + self._groups if self.is_thorough else min(each * self.mutants, most)
        return (self.worlds - 1) * (start + share * seconds)


def _start_seconds(suite: Suite) -> float:
    """Return the seconds that a later worker takes to start. The first one also compiled."""
    fixtures = (one["seconds"] for one in suite.fixtures if one["name"] in suite.costly_fixtures)
    return suite.plain.load_seconds * 2 / 3 + sum(fixtures)


def _seconds(suite: Suite) -> float:
    return sum(call["seconds"] for call in suite.results.values())
