"""Remembers how each mutant was judged, for as long as the project does not change.

Nothing in it is believed. A stored catch says which test to run first, and a stored miss that the
mutant need not be tried alone.
"""

import json
from collections.abc import Sequence

from mregtest._version import __version__
from mregtest.judge.config import MutationConfig
from mregtest.judge.fingerprints import digest, files_digest, settings_digest
from mregtest.judge.located import LocatedMutant
from mregtest.judge.suite import Suite
from mregtest.judge.trials import Catch, Trial


class VerdictCache:
    """Stores catches and misses as they come. Any thread may call it."""

    def __init__(self, config: MutationConfig, suites: Sequence[Suite]) -> None:
        settings = config.settings
        self._file = config.cache
        self._suites = list(suites)
        # What depends on the real machine cannot be known to hold next time.
        self._is_on = not (settings.no_cache or settings.reference or settings.live)
        self._inputs = self._is_on and digest(
            __version__,
            settings_digest(settings),
            files_digest(config.workspace.copy, {str(settings.accepted_file)}),
            config.code.digest(),
            [(suite.source, suite.group.inputs.default_seed, _outcomes(suite)) for suite in suites],
        )

    def _key(self, kind: str, one: LocatedMutant) -> str:
        mutant = one.mutant
        change = mutant.span, mutant.replacement, mutant.other_edits, mutant.imports, mutant.axes
        return f"{kind}:{digest(self._inputs, mutant.id, change)}"

    def was_missed(self, one: LocatedMutant) -> bool:
        return self._is_on and self._file.get(self._key("miss", one)) is not None

    def catch_of(self, one: LocatedMutant) -> tuple[Trial, str] | None:
        stored = self._is_on and self._file.get(self._key("catch", one))
        if not stored:
            return None
        position, world, tests, test, is_fresh = json.loads(stored)
        suite = self._suites[position]
        if world != str(suite.plain.world):
            return None  # It must first be known to pass the plain world.
        return Trial(suite, suite.plain.world, (*tests,), (one,), is_fresh=is_fresh), test

    def remember_miss(self, one: LocatedMutant) -> None:
        if self._is_on:
            self._file.put(self._key("miss", one), b"")

    def remember_catch(self, catch: Catch) -> None:
        trial, test = catch.trial, catch.test
        if self._is_on:
            where = self._suites.index(trial.suite), str(trial.world)
            stored = json.dumps([*where, trial.tests, test, trial.is_fresh])
            self._file.put(self._key("catch", trial.mutants[0]), stored.encode())


def _outcomes(suite: Suite) -> list[tuple[str, str]]:
    """Return what shows a change outside the project: each outcome, or a scenario's hash."""
    return [
        (name, call["outcome"] if suite.is_tests else call["hash"])
        for name, call in suite.results.items()
    ]
