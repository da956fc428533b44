"""Spares a run the tests that are known to miss a mutant.

Only the fact that tests noticed nothing is ever reused. A trial that missed is skipped while its
inputs are unchanged. A trial that caught its mutant is cut down to the one test that caught it,
under the same condition: a report names the first test that notices, so those before it must be
known to miss still.
"""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypedDict

from mregtest.engine.copy.project_copy import ProjectCopy
from mregtest.model.mutation.baseline import WorldBaseline
from mregtest.model.mutation.decision import TrialOutcome
from mregtest.model.mutation.planning import TrialPlan
from mregtest.model.requests import ANYTHING, Step
from mregtest.model.results import StepResult
from mregtest.model.settings import Settings
from mregtest.model.verdicts import Errored
from mregtest.mutation.accepted import accepted_file
from mregtest.mutation.audited_code import AuditedCode
from mregtest.mutation.catches import Catch, Catches
from mregtest.mutation.fingerprints import (
    digest,
    environment_digest,
    files_digest,
    installation_digest,
    settings_digest,
)
from mregtest.project.layout import Package, audited_files
from mregtest.project.plugins import Plugins
from mregtest.project.store import Store


@dataclass(frozen=True)
class KnownCatch:
    """The one test of a plan that needs to run, and a digest of the verdict that it gave."""

    test: str
    verdict_digest: str

    def is_repeated_by(self, outcome: TrialOutcome) -> bool:
        return digest(outcome.verdict) == self.verdict_digest


class _StoredTrial(TypedDict):
    """A trial in the store, with the inputs that were known only once it had run."""

    functions: list[str] | None  # The probes of the functions that ran. None if it is not known.
    functions_digest: str
    needs_all_tests: bool
    suite_digest: str | None  # Of every test's baseline, if the trial ran them all.
    touched: list[str]
    verdict_digest: str


class TrialCache:
    """Stores the outcomes of trials as they come. Any thread may call it."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        packages: list[Package],
        plugins: Plugins,
        code: AuditedCode,
        copy: ProjectCopy,
    ) -> None:
        self._store = store
        self._settings = settings
        self._packages = packages
        self._audited = audited_files(settings.root, packages)
        self._plugins = plugins
        self._code = code
        self._copy = copy
        self._catches = Catches(store)
        self._reach_digest = cache(code.reach_digest)
        self._loading_digest = cache(self._digest_loading)
        self._test_digests = cache(self._digest_tests)

    @cached_property
    def _shared_inputs(self) -> str:
        """A digest of what every trial depends on."""
        return digest(
            installation_digest(self._settings.root, self._plugins.loaded.values()),
            environment_digest(),
            settings_digest(self._settings),
            self._packages,
            files_digest(self._copy, {str(accepted_file(self._settings)), *self._audited}),
            self._code.outline_digest(),
        )

    def recall(self, plan: TrialPlan) -> TrialOutcome | KnownCatch | None:
        """Return the plan's miss, or the test that caught its mutant, if either still applies."""
        if missed := self._valid_trial(plan, catch=None):
            touched, needs_all = set(missed["touched"]), missed["needs_all_tests"]
            return TrialOutcome(touched=touched, needs_all_tests=needs_all, is_cached=True)
        catch = self._catches.get(plan.located.mutant.id)
        if catch is None or catch.world != str(plan.baseline.world):
            return None
        caught = self._valid_trial(plan, catch)
        return caught and KnownCatch(catch.test, caught["verdict_digest"])

    def remember(self, plan: TrialPlan, outcome: TrialOutcome) -> None:
        if isinstance(outcome.verdict, Errored) or outcome.needs_screening:
            return
        catch = None
        if outcome.caught_by is not None:
            catch = Catch(outcome.caught_by, str(plan.baseline.world))
            self._catches.put(plan.located.mutant.id, catch)
        if outcome.flaky_tests:
            return  # A test that proved flaky may be sound next time, and then catch the mutant.
        functions = None if outcome.died else sorted(outcome.functions)
        trial: _StoredTrial = {
            "functions": functions,
            "functions_digest": self._code.functions_digest(functions),
            "needs_all_tests": outcome.needs_all_tests,
            "suite_digest": self._suite_digest(plan.baseline) if outcome.ran_whole else None,
            "touched": sorted(outcome.touched),
            "verdict_digest": digest(outcome.verdict),
        }
        self._store.put(self._key(plan, catch), json.dumps(trial).encode())

    def _valid_trial(self, plan: TrialPlan, catch: Catch | None) -> _StoredTrial | None:
        stored = self._store.get(self._key(plan, catch))
        if stored is None:
            return None
        trial: _StoredTrial = json.loads(stored)
        if trial["functions_digest"] != self._code.functions_digest(trial["functions"]):
            return None
        if trial["suite_digest"] and trial["suite_digest"] != self._suite_digest(plan.baseline):
            return None
        return trial

    def _key(self, plan: TrialPlan, catch: Catch | None) -> str:
        """Return a digest of the inputs that are known before the trial runs."""
        mutant, function = plan.located.mutant, plan.located.location.function
        tests = self._test_digests(plan.baseline)
        return "trial:" + digest(
            self._shared_inputs,
            self._loading_digest(plan.baseline),
            (mutant.id, mutant.replacement, mutant.other_edits, mutant.imports, mutant.axes),
            function and self._code.functions_digest([function.probe]),
            "".join(tests[position] for position in plan.likely),
            (plan.switches, plan.baseline.is_partial),
            plan.compares_globals and plan.baseline.group.changed_globals,
            catch,
        )

    def _digest_loading(self, baseline: WorldBaseline) -> str:
        group = baseline.group.scenarios
        return digest(
            (group.source, group.inputs, baseline.world),
            None if group.whole else list(group.scenarios),
            sorted(baseline.load_problems),
            self._reach_digest(baseline.load_hits),
            self._code.functions_digest(hit for hit in baseline.load_hits if "::" in hit),
        )

    def _suite_digest(self, baseline: WorldBaseline) -> str:
        worlds = [baseline, baseline.group.plain] if baseline.is_partial else [baseline]
        return digest(["".join(self._test_digests(world)) for world in worlds])

    def _digest_tests(self, baseline: WorldBaseline) -> list[str]:
        return list(map(self._digest_test, baseline.steps, baseline.results))

    def _digest_test(self, step: Step, result: StepResult) -> str:
        """Return a digest of what one test did in the baseline: its trace, reach and probes."""
        if step.expected == ANYTHING:
            return digest(step.name, step.expected)
        reach = self._reach_digest(tuple(result["hits"]))
        # Looking at any folder that has just changed reads the clock, and no plan depends on that.
        touched = sorted(set(result["touched"]) - {"clock"})
        return digest(step.name, step.expected, reach, result["steps"], touched)
