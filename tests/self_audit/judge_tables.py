"""Suites as tables, which drive the judge with no process."""

import zlib
from dataclasses import dataclass, field

from mregtest.judge.estimate import Estimate
from mregtest.judge.located import locate
from mregtest.judge.rules import Judge
from mregtest.judge.suite import Suite
from mregtest.judge.trials import Trial
from mregtest.mutants.mutant import Mutant, Span
from mregtest.mutants.source_map import SourceMap
from mregtest.replay.groups import ScenarioGroup, WorldRun
from mregtest.replay.trust_rules import TrustLevel
from mregtest.reports.progress import Silent
from mregtest.trace.lines import event_line
from mregtest.worker.protocol.requests import ScenarioInputs
from mregtest.worker.protocol.source import ScenarioSource
from mregtest.worlds.world import World

WORLDS = [World(1, index) for index in range(5)]
LINES = 6
SOURCE = SourceMap("a.py", "".join(f"def f{n}(x):\n    return x\n" for n in range(LINES)))


def mutant_at(number, function):
    span = Span(2 * function + 2, 11, 2 * function + 2, 12)
    names = {"id": f"m{number}", "operator": "o", "path": "a.py", "function": f"f{function}"}
    return locate(Mutant(**names, span=span, original="x", replacement="0"), SOURCE)


def suite_of(run):
    source = ScenarioSource(kind="test", label="pytest", cwd="")
    suite = Suite(
        ScenarioGroup(source, {}, [run], ScenarioInputs(), whole=True),
        WORLDS,
        lambda digest: [event_line("return", digest)],
    )
    suite.trust = dict.fromkeys(run.calls, TrustLevel("trace"))
    return suite


@dataclass
class Effect:
    """A test that notices a mutant, if another has run the mutant before it, and in one world."""

    test: str
    after: str | None = None
    world: int | None = None
    outcome: str = "passed"  # A test that does not pass shows no other mutant, and leaves nothing.


@dataclass
class Table:
    """A suite as a table. It stands in for the machine."""

    tests: list[str]
    reach: dict[int, set[str]]  # By function.
    effects: dict[str, list[Effect]]  # By mutant.
    flaky: set[str] = field(default_factory=set)
    depends_on: dict[str, str] = field(default_factory=dict)  # Its trace shows if that one ran.
    hides: set[tuple[str, str]] = field(default_factory=set)
    clash: frozenset[str] = frozenset()  # Together, these change every test.
    has_forks: bool = True
    skips_nearest: bool = False  # As for the mutants that the cache knows as misses.
    slow: set[str] = field(default_factory=set)
    slowed: set[tuple[str, str]] = field(default_factory=set)  # A mutant, and a test that it slows.
    isolating: set[str] = field(default_factory=set)  # Mutants that end each dependence on a test.
    shaken: set[str] = field(default_factory=set)  # All other schedules give one other trace.
    fails_in_forks: set[str] = field(default_factory=set)
    threaded: dict[str, int] = field(default_factory=dict)  # How many further schedules it passes.
    trials: set[Trial] = field(default_factory=set)
    collected: set[str] = field(default_factory=set)  # In the other worlds.
    replayed: set[str] = field(default_factory=set)

    def run(self, world, tests, mutants=(), chance="", *, is_hasty=False, is_fork=False, shake=0):
        ids = {one.id for one in mutants}
        running = [one for one in mutants if not any((a, one.id) in self.hides for a in ids)]
        is_isolated = any(one.id in self.isolating for one in running)
        calls, passed = [], set()
        for position, test in enumerate(tests):
            shown = [
                (one.id, "passed" if test in self.flaky else effect.outcome)
                for one in running
                for effect in self.effects[one.id]
                if effect.test == test
                and effect.after in (None, *passed)
                and effect.world in (None, world.index)
            ]
            if is_fork and test in self.fails_in_forks:
                shown = [("fork", "failed")]
            if shake and test in self.shaken:
                shown.append(("shaken", "passed"))
            if self.clash and self.clash <= ids:
                shown.append(("clash", "passed"))
            coin = zlib.crc32(f"{chance}{test}".encode()) % 3 if test in self.flaky else 0
            hits = [one.id for one in running if test in self.reach[one.mutant.span.line // 2 - 1]]
            for function in (n for n, reaching in self.reach.items() if test in reaching):
                hits += [f"a.py::f{function}", f"a.py:{2 * function + 2}:4"]
            if is_hasty and any((one, test) in self.slowed for one in ids):
                shown.append(("stopped", "failed"))
            failure = next((one for one in shown if one[1] != "passed"), None)
            depends = not is_isolated and self.depends_on.get(test) in tests[:position]
            passed.update([] if failure else [test])
            calls.append(
                {
                    "name": test,
                    "hash": repr(failure or (shown, coin, depends)),
                    "outcome": failure[1] if failure else "passed",
                    "hits": tuple(hits),
                    "steps": 1,
                    "seconds": 0.2 if test in self.slow else 0.0,
                    "touched": ["schedule"] if test in self.threaded else [],
                    "python": False,
                }
            )
            if calls[-1]["outcome"] == "died":
                return WorldRun(world, calls, None, None, interrupted=True)
        return WorldRun(world, calls, None, None)

    def observe(self, trial):
        if not self.slowed:
            trial = trial._replace(is_hasty=False)
        self.trials.add(trial)
        chance = repr((trial.tests, [one.id for one in trial.mutants], trial[4:], trial.world))
        mutants = () if trial.is_control else trial.mutants
        how = {"is_hasty": trial.is_hasty, "is_fork": not trial.is_fresh}
        how["shake"] = trial.repeat if trial.is_control else 0
        return self.run(trial.world, trial.tests, mutants, chance, **how)

    def map(self, work, items):
        return list(map(work, items))

    def collect(self, suite, tests, *, imports):
        self.collected.update(tests)

    def replay(self, suite, needed, wanted):
        self.replayed.update(needed, wanted)
        suite.trust |= dict.fromkeys(self.flaky & {*needed, *wanted}, TrustLevel("outcome"))

    def schedules(self, suite, tests):
        return {test: count for test, count in self.threaded.items() if test in tests}

    def judged(self, mutants, *, is_thorough=False):
        return self.judge_after(mutants, is_thorough=is_thorough).trials.catches

    def judge_after(self, mutants, *, is_thorough=False):
        suite = suite_of(self.run(WORLDS[0], self.tests))
        judge = Judge([suite], self, Silent(), Estimate(1, 5, len(mutants), is_thorough))
        judge.likely_misses |= {one.id for one in mutants if self.skips_nearest}
        judge.judge(mutants)
        return judge

    def by_brute_force(self, mutants, worlds):
        """The mutants that some steady test notices, when each faces the whole suite alone."""
        return {
            one.id
            for one in mutants
            for world in worlds
            for was, now in zip(
                self.run(world, self.tests).sequence,
                self.run(world, self.tests, [one]).sequence,
                strict=False,
            )
            if was["hash"] != now["hash"] and was["name"] not in self.flaky
        }
