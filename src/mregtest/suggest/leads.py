"""Finds the drafts, and in each the value, by which a test could tell a mutant from the code."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice

from mregtest._interleaving import interleaved
from mregtest.judge.located import LocatedMutant, in_groups
from mregtest.judge.nearest import cost, nearest_tests, ranked
from mregtest.judge.suite import Suite
from mregtest.replay.runs import Runner
from mregtest.reports.progress import Progress
from mregtest.suggest.draft_runs import DraftRuns, Values
from mregtest.suggest.drafts import Draft, drafts_of
from mregtest.suggest.races import (
    calls_in_thread,
    calls_method,
    distance_from_a_write,
    is_race,
    race_variants,
)
from mregtest.suggest.source_tests import Origins
from mregtest.suggest.statements import parsed
from mregtest.suggest.variants import variants_of, with_method
from mregtest.worlds.world import World

_NEAREST_TESTS = 16
_MOST_TO_REACH = 40
_MOST_BASES = 6
_FEWEST_VARIANTS, _MOST_VARIANTS = 30, 150
_BASES_OF_A_RACE = _BASES_OF_A_METHOD = 3
_MOST_RACES = 6
_COST_OF_A_RACE = 8  # Its runs in all schedules, as a multiple of one run with no threads.
_NEIGHBOURS = 8
_SECONDS_FOR_VARIANTS = 0.5  # Of one miss, going by what the drafts that they come from take.
_SCHEDULES = 12
_LEADS_TO_CONFIRM = 6
_MOST_SUSPECTS = 3
_DIGEST = re.compile("[0-9a-f]{16}")
_ATTRIBUTE = re.compile(r"\bself\.(\w+)")
# A test gets those of these that it uses.
_STANDARD_IMPORTS = {"from pathlib import Path", "import io", "import tarfile", "import zipfile"}


@dataclass(frozen=True)
class Lead:
    """A draft whose `checks` has the expected value in the code, and another under some mutants."""

    draft: Draft
    expected: str
    # Each with the world in which it shows.
    mutants: Mapping[LocatedMutant, World] = field(default_factory=dict, compare=False)


class LeadSearch:
    """The search for the misses of one suite."""

    def __init__(
        self, runner: Runner, suite: Suite, origins: Origins, may_write: Callable[[str], bool]
    ) -> None:
        """`may_write` says whether a text may stand in a test."""
        self.suspects: list[Lead] = []  # Variants whose value differs between worlds.
        self.untried: set[LocatedMutant] = set()  # No test that reaches them gives a draft.
        self._runner = runner
        self._suite = suite
        self._origins = origins
        self._may_write = may_write
        self._neighbours: dict[LocatedMutant, list[Draft]] = defaultdict(list)
        self._cases: dict[str, list[str]] = defaultdict(list)
        for test in suite.results:
            self._cases[test.partition("[")[0]].append(test)

    def run(self, mutants: Sequence[LocatedMutant], progress: Progress) -> list[Lead]:
        """Return few leads that between them show all the mutants that any variant shows."""
        progress.stage("Deriving variants", 0)
        bases = self._bases(mutants)
        self.untried = {one for one in mutants if not bases[one]}
        unchanged = [*dict.fromkeys(draft for own in bases.values() for draft, _ in own)]
        variants = {one: self._variants(one, bases[one], unchanged) for one in mutants}
        runs = DraftRuns(self._runner, self._suite, chain(unchanged, *variants.values()))
        reaching = {
            one: [draft for draft in own if runs.reaches(draft, one)]
            for one, own in variants.items()
        }
        needed = [draft for one, own in reaching.items() for draft in own if not is_race(one)]
        steady = self.steady_values(runs, [*dict.fromkeys([*unchanged, *needed])])
        self._note_suspects(runs, steady, unchanged)
        racing = self._racing(runs, reaching, steady)

        def search(one: LocatedMutant) -> list[Lead]:
            tried = racing.get(one, {}) if is_race(one) else self._in_worlds(one, reaching[one])
            found = self._leads(runs, steady, one, tried)
            progress.advance()
            return found

        progress.stage("Trying variants", len(mutants))
        return _fewest(self._runner.map(search, mutants))

    def _bases(
        self, mutants: Sequence[LocatedMutant]
    ) -> dict[LocatedMutant, list[tuple[Draft, float]]]:
        """Return for each mutant a few small drafts that reach it, each with its seconds."""
        near, suite = {}, self._suite
        for one in mutants:
            tests = ranked(suite, one, suite.reaching([one.location.probe]))
            near[one] = [*islice(self._drafts(tests or nearest_tests(suite, one)), _MOST_TO_REACH)]
            if is_race(one):
                near[one].sort(key=partial(distance_from_a_write, one))
            else:
                self._neighbours[one] = [*islice(self._drafts(_users(suite, one)), _NEIGHBOURS)]
            if not (is_race(one) and any(calls_method(draft, one) for draft in near[one])):
                calling = (with_method(one, draft) for draft in near[one][:_BASES_OF_A_METHOD])
                near[one][:0] = islice(interleaved(calling), _MOST_TO_REACH // 2)
        watched = {one.mutant.function for one in mutants if not is_race(one)}
        runs = DraftRuns(self._runner, self._suite, interleaved(near.values()), watched)
        direct = defaultdict(list)
        for draft, (function, module, *statements) in runs.calls:
            name = statements[-1].partition("(")[0]
            imports = frozenset({f"from {module} import {name}", *_STANDARD_IMPORTS})
            if known := draft.origin.module.name_for(module):
                statements[-1], imports = f"{known}.{statements[-1]}", frozenset(_STANDARD_IMPORTS)
            new = Draft(draft.origin, (*statements,), name, imports=imports, is_direct=True)
            if self._may_write(statements[-1]) and name not in draft.origin.module.assigned:
                direct[function].append((new, draft))
        found = {}
        for one, own in near.items():
            calls = {
                new.statements: (new, old) for new, old in direct[one.mutant.function]
            }.values()
            kinds = [[(old, old) for old in own], sorted(calls, key=lambda pair: -pair[0].size)]
            usable = (
                [
                    (replace(new, containers=runs.containers(old)), result["seconds"])
                    for new, old in kind
                    if runs.reaches(old, one) and (result := runs.result(old))
                    if result["outcome"] == "passed"
                ]
                for kind in kinds
            )
            found[one] = [*islice(interleaved(usable), _MOST_BASES)]
        return found

    def _drafts(self, tests: Iterable[str]) -> Iterator[Draft]:
        suite = self._suite
        # A changed input must not reach a server, or anything else that others share.
        usable = (
            drafts_of(origin, self._cases[test.partition("[")[0]].index(test))
            for test in tests
            if suite.trust_in(test).judges_mutants and (origin := self._origins.of(test))
            if cost(suite, test) <= 1 and not suite.results[test]["shared"]
        )
        return interleaved(islice(usable, _NEAREST_TESTS))

    def _variants(
        self, one: LocatedMutant, bases: Sequence[tuple[Draft, float]], unchanged: Sequence[Draft]
    ) -> list[Draft]:
        seconds = max(sum(seconds for _, seconds in bases) / max(len(bases), 1), 1e-4)
        drafts, affordable = [draft for draft, _ in bases], round(_SECONDS_FOR_VARIANTS / seconds)
        if is_race(one):
            most = min(_MOST_RACES, max(1, affordable // _COST_OF_A_RACE))
            return [*islice(race_variants(drafts[:_BASES_OF_A_RACE], one, unchanged), most)]
        most = min(_MOST_VARIANTS, max(_FEWEST_VARIANTS, affordable))
        return [*dict.fromkeys(islice(variants_of(drafts, one, self._neighbours[one]), most))]

    def steady_values(self, runs: DraftRuns, drafts: Sequence[Draft]) -> dict[Draft, Values]:
        """Return the values that a draft has in the plain world and in the one that varies most."""
        threaded = [draft for draft in drafts if draft.has_threads]
        orders = [(world, drafts) for world in self._suite.worlds[1:2]]
        orders += [(world, threaded) for world in self.schedules]
        others = self._runner.map(lambda order: runs.unmutated(*order), orders)
        return {
            draft: {
                key: text
                for key, text in runs.plain[draft].items()
                if all(other[draft].get(key) == text for other in others if draft in other)
            }
            for draft in drafts
            if draft in runs.plain and all(draft in other for other in others[:1])
        }

    @property
    def schedules(self) -> tuple[World, ...]:
        return tuple(map(self._suite.plain.world.with_schedule, range(_SCHEDULES)))

    def _in_worlds(self, one: LocatedMutant, drafts: list[Draft]) -> dict[World, list[Draft]]:
        return dict.fromkeys(self._suite.worlds[: 1 if one.mutant.axes == () else 2], drafts)

    def _racing(
        self,
        runs: DraftRuns,
        reaching: Mapping[LocatedMutant, list[Draft]],
        steady: dict[Draft, Values],
    ) -> dict[LocatedMutant, dict[World, list[Draft]]]:
        """Return the schedules and drafts in which a group of lock mutants shows a race.

        The values of those drafts are added to `steady`.
        """

        def attempt(order: tuple[World, tuple[LocatedMutant, ...]]) -> dict[Draft, Values]:
            drafts = [draft for one in order[1] for draft in reaching[one]]
            now = runs.mutated(order[0], drafts, order[1])
            return {one: now[one] for one in now if runs.plain[one].items() - now[one].items()}

        groups = in_groups(one for one in reaching if is_race(one))
        orders = [(world, group) for group in groups for world in self.schedules]
        differing = self._runner.map(attempt, orders)
        steady |= self.steady_values(runs, [*dict.fromkeys(chain(*differing))])
        found: dict[LocatedMutant, dict[World, list[Draft]]] = defaultdict(dict)
        for (world, group), now in zip(orders, differing, strict=True):
            shown = [draft for draft in now if steady.get(draft, {}).items() - now[draft].items()]
            for one in group:
                own = (d for d in shown if d in reaching[one] or calls_in_thread(d, one))
                found[one][world] = [*own]
        return found

    def _leads(
        self,
        runs: DraftRuns,
        steady: Mapping[Draft, Values],
        one: LocatedMutant,
        tried: Mapping[World, list[Draft]],
    ) -> list[Lead]:
        """Return the leads of one mutant in the first world that has any."""
        for world, drafts in tried.items():
            now = runs.mutated(world, [draft for draft in drafts if draft in steady], [one])
            best = {
                draft: lead
                for draft in drafts
                if draft in now and (lead := self._best(draft, steady[draft], now[draft]))
            }
            # Earlier drafts may have left something behind, so each must show it alone too.
            smallest = sorted(best, key=lambda draft: _cost(best[draft]) + drafts.index(draft))
            half = _LEADS_TO_CONFIRM // 2
            for draft in dict.fromkeys([*smallest[:half], *islice(best, 2 * half)]):
                was = runs.unmutated(world, [draft]).get(draft, {})
                alone = runs.mutated(world, [draft], [one]).get(draft, was)
                own = {key: was[key] for key in was if key in steady[draft]}
                if lead := self._best(draft, own, alone):
                    name = one.mutant.function.rpartition(".")[2]
                    is_called = name.isidentifier() and f"{name}(" in " ".join(draft.statements)
                    named = replace(lead.draft, subject=name if is_called else draft.subject)
                    return [Lead(named, lead.expected, {one: world})]
        return []

    def _best(self, draft: Draft, was: Values, now: Values) -> Lead | None:
        """Return the smallest assertion that holds for `was`, and not for `now`."""
        changed = [key for key in was if was[key] != now.get(key)]
        # If no value differs, the mutant has raised an error, so that statement is asserted on.
        first = min((count for count, _ in changed if count), default=0)
        changed = [key for key in changed if key in now] or [k for k in changed if k[0] == first]
        leads = (Lead(_up_to(draft, *key), was[key]) for key in changed)
        fit = (lead for lead in leads if self._may_write(f"{lead.draft.checks} == {lead.expected}"))
        return min(fit, key=_cost, default=None)

    def _note_suspects(
        self, runs: DraftRuns, steady: Mapping[Draft, Values], unchanged: Sequence[Draft]
    ) -> None:
        """Note the variants in which a statement gives another result in another world."""
        varying = {}
        for draft in (draft for draft in steady if not draft.has_threads):
            plain = runs.plain[draft].items()
            results = {key: text for key, text in plain if key[0] and "." not in key[1]}
            if lead := self._best(draft, results, steady[draft]):
                varying[draft] = lead
        known = {draft.origin for draft in unchanged if draft in varying}
        new = sorted((varying[one] for one in varying if one.origin not in known), key=_cost)
        self.suspects = [*{one.draft.origin: one for one in new[::-1]}.values()][:_MOST_SUSPECTS]


def _users(suite: Suite, one: LocatedMutant) -> Iterator[str]:
    """Yield tests of the other functions that name an attribute of the mutant's statement."""
    names = set(_ATTRIBUTE.findall(one.mutant.original))
    users = [
        ranked(suite, one, suite.reaching([function.probe]))
        for function in one.source_map.functions
        if function is not one.location.function
        if names.intersection(_ATTRIBUTE.findall(ast.unparse(function.node)) if names else ())
    ]
    users.sort(key=len)
    return interleaved(users)


def _up_to(draft: Draft, count: int, expression: str) -> Draft:
    """Return the draft with an assertion after this many statements, or with 0 after all."""
    statements = [*draft.statements[: count or None]]
    if count and isinstance(parsed(statements[-1]), ast.Expr):
        statements[-1] = f"result = {statements[-1]}"
    imports = draft.imports | _STANDARD_IMPORTS
    return replace(draft, statements=(*statements,), checks=expression, imports=imports)


def _cost(lead: Lead) -> int:
    says_little = lead.expected == "None" or lead.draft.checks.startswith(("str(", "len("))
    says_little |= bool(_DIGEST.search(lead.expected))  # It may even rest on the test's name.
    return lead.draft.size + 3 * len(lead.draft.checks) + len(lead.expected) + 200 * says_little


def _fewest(leads_by_mutant: Sequence[Sequence[Lead]]) -> list[Lead]:
    """Join the leads that are the same test."""
    joined: dict[Lead, dict[LocatedMutant, World]] = defaultdict(dict)
    for lead in (lead for own in leads_by_mutant for lead in own):
        joined[lead] |= lead.mutants
    return [replace(lead, mutants=mutants) for lead, mutants in joined.items()]
