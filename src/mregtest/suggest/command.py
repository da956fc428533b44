"""The `suggest` command."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path

from mregtest._bisection import smallest
from mregtest._errors import UsageError
from mregtest.engine.pool import WorkerPool
from mregtest.explain.patches import Patch
from mregtest.gate.candidates import machine_paths
from mregtest.gate.plain_pytest import on_real_machine
from mregtest.judge.config import MutationConfig
from mregtest.judge.judging import Judging, open_judging
from mregtest.judge.located import LocatedMutant
from mregtest.judge.scenario_proof import Proof
from mregtest.judge.suite import Suite
from mregtest.judge.trials import Catch, Trial
from mregtest.mutants.mutant import Mutant
from mregtest.mutate.selection import find_mutants
from mregtest.replay.runs import Job, Runner
from mregtest.replay.survey import survey
from mregtest.replay.verdicts import Unstable
from mregtest.reports.progress import Silent
from mregtest.suggest.draft_runs import DraftRuns, Values
from mregtest.suggest.drafts import Draft
from mregtest.suggest.leads import Lead, LeadSearch
from mregtest.suggest.shrinking import shrunk
from mregtest.suggest.source_tests import Origins
from mregtest.suggest.writing import adding, name_of, test_text
from mregtest.trace.secrets.redaction import redacted_text
from mregtest.worker.protocol.source import ScenarioSource

_NO_DRAFT = "no test that reaches it can be varied through the public interface."
_NO_VARIANT = "no variant of its nearest tests shows it."
_NOT_PROVED = "the variant that shows it is not stable, or does not pass beside the other tests."


@dataclass(frozen=True)
class NewTest:
    """A test that `suggest` has written."""

    draft: Draft
    name: str
    text: str

    @property
    def id(self) -> str:
        return f"{self.draft.origin.parent}::{self.name}"


@dataclass
class Suggestions:
    """What came of the misses."""

    root: Path
    tests: dict[NewTest, list[Mutant]] = field(default_factory=lambda: defaultdict(list))
    need_gate: set[str] = field(default_factory=set)  # Mutants that only some worlds show.
    bugs: dict[NewTest, str] = field(default_factory=dict)  # Why each is unstable with no mutant.
    left: dict[Mutant, str] = field(default_factory=dict)  # Why each has no test.

    @property
    def patch(self) -> Patch:
        return _patch([*self.tests])


def suggest(config: MutationConfig, ids: Sequence[str]) -> Suggestions:
    """Return proved tests for the mutants with these ids, which the last run has missed."""
    found = Suggestions(config.settings.root)
    mutants = [one for one in find_mutants(config).mutants if one.id in ids and not one.ignored]
    if len(mutants) < len(ids):
        raise UsageError("the code has changed since the last run. Run `mregtest mutate` again.")
    with open_judging(config, mutants) as judging:
        if refusal := judging.baseline.refusal():
            raise UsageError(refusal)
        suite, runner = judging.baseline.suites[0], judging.baseline.runner
        paths = machine_paths(runner.pool)

        def may_write(text: str) -> bool:
            return redacted_text(text) == text and not any(path in text for path in paths)

        def load(drafts: Sequence[Draft]) -> tuple[DraftRuns, Mapping[Draft, Values]]:
            runs = DraftRuns(runner, suite, drafts)
            return runs, search.steady_values(runs, drafts)

        origins = Origins(found.root, config.workspace.copy.at_start)
        search = LeadSearch(runner, suite, origins, may_write)
        leads = search.run([*judging.located.values()], config.progress)
        found.left = {
            one.mutant: _NO_DRAFT if one in search.untried else _NO_VARIANT
            for one in judging.located.values()
        }
        found.left |= {one.mutant: _NOT_PROVED for lead in leads for one in lead.mutants}
        config.progress.stage("Shrinking", 0)
        leads = [lead for lead in shrunk(leads, load) if may_write(lead.expected)]
        if leads or search.suspects:
            config.progress.stage("Proving", 0)
            _prove(judging, suite, leads, search.suspects, found)
    for mutant in (mutant for own in found.tests.values() for mutant in own):
        del found.left[mutant]
    return found


def _written(leads: Sequence[Lead], taken: set[str]) -> list[NewTest]:
    """Return a test for each lead, and only one for those that have become the same."""
    unique = {
        (one.draft.origin.parent, one.draft.statements, one.draft.checks): one for one in leads
    }
    names = ((one, name_of(one.draft, taken)) for one in unique.values())
    return [
        NewTest(one.draft, name, test_text(one.draft, name, one.expected)) for one, name in names
    ]


def _patch(tests: Sequence[NewTest]) -> Patch:
    return adding((test.draft, test.text) for test in tests)


def _with(source: ScenarioSource, tests: Sequence[NewTest]) -> ScenarioSource:
    return replace(source, patched=_patch(tests).overlay)


def _prove(
    judging: Judging,
    suite: Suite,
    leads: Sequence[Lead],
    suspects: Sequence[Lead],
    found: Suggestions,
) -> None:
    """Add to `found` the tests that are stable and catch mutants, and those that show a bug."""
    taken: set[str] = set()
    tests, doubted = _written(leads, taken), _written(suspects, taken)
    by_id = {test.id: test for test in (*tests, *doubted)}
    origins = {
        test: f"{test.id.removesuffix(test.name)}{test.draft.origin.node.name}" for test in doubted
    }
    source = replace(_with(suite.source, [*by_id.values()]), only_tests=(*by_id, *origins.values()))
    axes, shared = judging.config.plugins.axes, replace(judging.pool.config, values=True)
    with WorkerPool(judging.pool.workspace, shared) as pool:
        runner = Runner(pool, probes="statements")
        proof = Proof(runner, survey(runner, [source], axes, Silent(), for_mutation=True), axes)
        mutants = [one for lead in leads for one in lead.mutants]
        catches = proof.catches(mutants, [*_likely_trials(proof, leads, tests)])
        for one in mutants:
            catch = catches.get(one.id)
            if catch and (test := by_id.get(catch.test.partition("[")[0])):
                found.tests[test].append(one.mutant)
                if _shows_by_luck(proof, catch, one):
                    found.need_gate.add(one.id)
    verdicts = {one.scenario.name: one.verdict for one in proof.baseline.verdicts}
    unsteady = {name.partition("[")[0] for name in verdicts if name not in proof.stable}
    for name, verdict in verdicts.items():
        test = by_id.get(name.partition("[")[0])
        # If its origin varies too, the variant has found nothing new.
        if test in origins and isinstance(verdict, Unstable) and origins[test] not in unsteady:
            found.bugs[test] = f"it gives another result in world {verdict.world}."
    passing = _passing_in_suite(judging, suite, [t for t in found.tests if t.id not in unsteady])
    found.tests = {test: found.tests[test] for test in passing}


def _likely_trials(
    proof: Proof, leads: Sequence[Lead], tests: Sequence[NewTest]
) -> Iterator[Trial]:
    """Yield for each mutant the test of its lead, in the world in which the lead showed it."""
    ids = {(test.draft.statements, test.draft.checks): test.id for test in tests}
    for suite, lead in product(proof.baseline.suites, leads):
        own = ids[lead.draft.statements, lead.draft.checks]
        for case in [name for name in suite.tests if name.partition("[")[0] == own][:1]:
            for one, world in lead.mutants.items():
                yield Trial(suite, world, (case,), (one,))


def _shows_by_luck(proof: Proof, catch: Catch, one: LocatedMutant) -> bool:
    """Return True unless the test fails under the mutant both in the plain world and in another."""
    trials = [catch.trial._replace(world=world) for world in catch.trial.suite.worlds[1:2]]
    runs = map(proof.baseline.observe, trials if one.mutant.axes != () else ())
    passes = any(call["outcome"] == "passed" for run in runs for call in run.sequence)
    return bool(catch.trial.world.index) or passes


def _passing_in_suite(judging: Judging, suite: Suite, tests: list[NewTest]) -> list[NewTest]:
    """Return the tests with which the whole suite passes as before, on the real machine."""
    world = on_real_machine(suite.plain.world)

    @cache
    def failing(*added: NewTest) -> set[str]:
        job = Job(_with(suite.source, added), world, None, suite.group.request)
        (run,) = judging.baseline.runner.run([job])
        bad = {one["name"] for one in run.sequence if one["outcome"] not in ("passed", "skipped")}
        return bad.union(run.loaded["problems"] if run.loaded else [""])

    while tests and (bad := failing(*tests)):
        names = {name.partition("[")[0].rpartition("::")[2] for name in bad}
        if not (culprits := [test for test in tests if test.name in names]):
            if bad <= failing():
                break
            culprits = smallest(tests, lambda some: not failing(*some) <= failing())
        tests = [test for test in tests if test not in culprits]
    return tests
