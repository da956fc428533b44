"""Proves a new scenario or test: it is stable in every world, and it catches some mutants.

Both `suggest` and `mutate --search` propose such variants, and offer only those that are proved.
"""

from collections.abc import Sequence

from mregtest.judge.baseline import Baseline
from mregtest.judge.estimate import Estimate
from mregtest.judge.located import LocatedMutant
from mregtest.judge.rules import Judge
from mregtest.judge.trials import Catch, Trial
from mregtest.replay.groups import ScenarioGroup
from mregtest.replay.runs import Runner
from mregtest.replay.trust_rules import TrustLevel
from mregtest.replay.verdicts import Stable
from mregtest.reports.progress import Silent


class Proof:
    """Replays some variants in all their worlds. Only the stable ones then judge mutants."""

    def __init__(self, runner: Runner, groups: list[ScenarioGroup], axes: Sequence[str]) -> None:
        self.baseline = Baseline(runner, groups, axes, Silent())
        self.stable: set[str] = set()
        for suite in self.baseline.suites:
            self.baseline.replay(suite, (), suite.tests)
            self.baseline.schedules(suite, suite.tests)
            for name, judged in suite.verdicts.items():
                passes = all(call["outcome"] == "passed" for call in judged.scenario.results)
                if judged.is_replayed and passes and isinstance(judged.verdict, Stable):
                    self.stable.add(name)
                else:
                    suite.trust[name] = TrustLevel("left-out")
            # A test must fail, so that plain pytest can notice too.
            suite.has_values = not suite.is_tests

    def catches(
        self, mutants: Sequence[LocatedMutant], likely: Sequence[Trial] = ()
    ) -> dict[str, Catch]:
        """Return the catches by a variant that needs no other before it, by the mutant's id.

        The `likely` trials, each of one test, are tried first. That spares a search.
        """
        estimate = Estimate(jobs=1, worlds=1, mutants=len(mutants), is_thorough=True)
        judge = Judge(self.baseline.suites, self.baseline, Silent(), estimate)
        self.baseline.map(lambda trial: judge.trials.keep(trial, trial.tests[0]), likely)
        judge.judge(mutants if self.stable else ())
        found = judge.trials.catches.items()
        return {mutant: catch for mutant, catch in found if len(catch.trial.tests) == 1}
