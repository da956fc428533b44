"""How long each step is likely to take, going by the first pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from mregtest.judge.located import LocatedMutant
from mregtest.judge.suite import Suite

_FORK_SECONDS = 0.02
_START_SECONDS = 0.6  # Of an interpreter that collects a few tests.
_RUNS_OF_A_MUTANT = 3
_TESTS_OF_A_MUTANT = 10
_USUAL_GROUPS = 3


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
        steps = self.mutants * each + _USUAL_GROUPS * seconds + 2 * self._worlds(seconds)
        return steps / self.jobs

    def alone(self, suite: Suite, mutants: Sequence[LocatedMutant]) -> tuple[float, float]:
        test = _seconds(suite) / max(1, len(suite.tests))
        load = min(suite.plain.load_seconds / 3, _START_SECONDS)
        imports = sum(suite.is_reached_at_load([one.location.probe]) for one in mutants)
        seconds = _RUNS_OF_A_MUTANT * (len(mutants) * _FORK_SECONDS + imports * load)
        seconds += len(mutants) * test * min(_TESTS_OF_A_MUTANT, 2 * len(suite.tests))
        return _START_SECONDS + seconds / self.jobs, sum(self.together(suite, _USUAL_GROUPS))

    def together(self, suite: Suite, groups: int) -> tuple[float, float]:
        rounds = -(-groups // self.jobs)
        return rounds * (_seconds(suite) + suite.plain.load_seconds), sum(self.replay(suite))

    def replay(self, suite: Suite) -> tuple[float, float]:
        return self._worlds(_seconds(suite)) / self.jobs, self.other_worlds(suite)[0]

    def other_worlds(self, suite: Suite) -> tuple[float, float]:
        return self._worlds(_seconds(suite)) / self.jobs, 0

    def _worlds(self, seconds: float) -> float:
        share = _USUAL_GROUPS if self.is_thorough else 0.15
        return (self.worlds - 1) * (_START_SECONDS + share * seconds)


def _seconds(suite: Suite) -> float:
    return sum(call["seconds"] for call in suite.results.values())
