"""Chooses a guard for each mutant, and proves it as `gate check` would run it.

The unmutated code must pass the guard in every world, and the mutant must fail it each time. A
catch that falls short is dropped, and the choice is made again.
"""

import logging
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from math import ceil, log10

from mregtest._bisection import smallest
from mregtest.gate.candidates import Lead
from mregtest.gate.cover import Catch, choose
from mregtest.gate.entry_runs import EntryRuns
from mregtest.gate.fields import salt_for
from mregtest.gate.holding import Observation
from mregtest.gate.lock import GuardedMutant, Pin, named
from mregtest.gate.pins import Change, PinRules
from mregtest.worlds.world import World

logger = logging.getLogger(__name__)

_ENOUGH_SCENARIOS = 3
_FIELDS_TO_TRY = 200
_REPEATS_OF_A_RACE = 5
# Costs are in seconds. The last ones turn what makes an entry unsteady into such a cost.
_FORK = 0.015
_PER_PROBE = 0.0002  # An entry that passes through much code must often be proved again.
_MAY_BE_UNSTEADY = 2.0

_NO_SCENARIO = "the id of its test holds a path of this machine or a secret. Give it `ids`."


class Choice:
    """The search for guards that hold. `run` carries it out, and may be called after `ban`."""

    def __init__(self, runs: EntryRuns, leads: Sequence[Lead], rules: PinRules) -> None:
        self.reasons: dict[str, str] = {}  # Why a mutant has no guard, if it has none.
        self._runs = runs
        self._rules = rules
        self._leads = {lead.mutant.id: lead for lead in leads}
        self._searches = {lead.mutant.id: self._search(lead) for lead in leads}
        self._catches: dict[str, set[Catch]] = defaultdict(set)
        self._dropped: dict[str, set[Catch]] = defaultdict(set)
        self._may_need_others = [lead.mutant.id for lead in leads if lead.earlier]
        self._banned: dict[tuple[str, str], str] = {}  # Reasons, by scenario and pinned field.
        self._proved = cache(self._prove)

    def run(self) -> dict[str, list[GuardedMutant]]:
        """Return the guards of each chosen scenario."""
        while True:
            self._runs.map(self._find_catches, self._leads)
            # This changes an entry, so no other search may be under way.
            for mutant in [one for one in self._may_need_others if not self._catches[one]]:
                self._may_need_others.remove(mutant)
                self._catches[mutant] = self._catches_after_others(self._leads[mutant])
            chosen = choose(self._catches, self._cost)
            self._runs.in_all_worlds({catch.scenario: None for catch in chosen.values()})
            keys = [(*pair, self._runs.entries[pair[1].scenario].after) for pair in chosen.items()]
            guards = defaultdict(list)
            for (mutant, catch, _), found in zip(
                keys, self._runs.map(lambda key: self._proved(*key), keys), strict=True
            ):
                if isinstance(found, str):
                    logger.info("%s is not guarded in world %s: %s", mutant, catch.world, found)
                    self.reasons.setdefault(mutant, found)
                    self._catches[mutant].remove(catch)
                    self._dropped[mutant].add(catch)
                else:
                    guards[catch.scenario].append(found)
            if sum(map(len, guards.values())) == len(chosen):
                return guards

    def ban(self, name: str, pin: Pin | None, reason: str) -> None:
        """Give up one pin of a scenario, or else the whole scenario."""
        self._banned[name, pin.field if pin else ""] = reason
        self._proved.cache_clear()

    def reason_for(self, mutant: str) -> str:
        """Return why a mutant has no guard, with the next step."""
        if not (names := self._leads[mutant].scenarios):
            return _NO_SCENARIO
        if self._runs.unmutated(names[0], self._runs.world(names[0])).problem:
            return (
                f"{names[0]} does not pass by itself in a fresh clone. Commit the files that it "
                "needs, and let it rest on no other test."
            )
        return self.reasons.get(mutant) or _by_chance(names[0])

    def _cost(self, name: str) -> float:
        """Return what a run costs. Seconds are rounded, so that a busy machine changes little."""
        run, total = self._runs.run(name, self._runs.world(name)), _FORK
        for call in run.sequence if run else ():
            total += 10 ** ceil(log10(call["seconds"])) / 3 if call["seconds"] > 0.1 else 0
            total += call["steps"] / 1e6 + _PER_PROBE * len(call["hits"])
            doubts = "schedule" in call["touched"], call["python"], call["shared"]
            if any(doubts) or call.get("unvaried"):
                total += _MAY_BE_UNSTEADY
        return total

    def _find_catches(self, mutant: str) -> None:
        """Go on with a mutant's search until it has a catch, or has nowhere left to look."""
        while (
            not self._catches[mutant] and (found := next(self._searches[mutant], None)) is not None
        ):
            self._catches[mutant] = found - self._dropped[mutant]

    def _search(self, lead: Lead) -> Iterator[set[Catch]]:
        """Yield the catches of ever wider searches."""
        if not lead.scenarios:
            return
        runs, first, may_vary = self._runs, lead.scenarios[0], lead.mutant.mutant.axes != ()
        found = set(self._catches_in(lead, first, runs.world(first, lead.world)))
        # World 1 reverses every order and repeats each call, so it shows the most.
        for index in range(min(2, runs.entries[first].runs)):
            if not (index and found and (not may_vary or _compares(found))):
                found.update(self._catches_in(lead, first, runs.world(first, index)))
        # Other scenarios are tried where the first does best, since one of them may serve many.
        best = min(found, key=lambda catch: (catch.rank, catch.world.index), default=None)
        for position, name in enumerate(lead.scenarios[1:]):
            if position < _ENOUGH_SCENARIOS or not found:
                world = runs.world(name, best.world.index if best else 0)
                found.update(self._catches_in(lead, name, world))
        yield found
        for index in range(min(2, runs.entries[first].runs)):
            for name in lead.scenarios:
                yield set(self._catches_in(lead, name, runs.world(name, index)))
        if not runs.unmutated(first, runs.world(first)).problem:
            worlds = [runs.world(first, index) for index in range(1, runs.entries[first].runs)]
            for world in [*worlds, *runs.schedules(first)] if may_vary else worlds[:2]:
                yield set(self._catches_in(lead, first, world))

    def _catches_after_others(self, lead: Lead) -> set[Catch]:
        """Give the witness those few earlier tests after which it notices the mutant."""
        name, entries = lead.scenarios[0], self._runs.entries
        world, usual = self._runs.world(name, lead.world), entries[name]

        def catches(tests: Sequence[str]) -> set[Catch]:
            after = [*usual.after, *(one for one in lead.earlier if one in tests)]
            entries[name] = replace(usual, after=(*dict.fromkeys(after),))
            return set(self._catches_in(lead, name, world))

        if not catches(lead.earlier):
            entries[name] = usual
            return set()
        return catches(smallest(lead.earlier[::-1], lambda tests: bool(catches(tests))))

    def _catches_in(self, lead: Lead, name: str, world: World) -> Iterator[Catch]:
        """Yield each way in which a scenario shows a mutant in one world."""
        runs, plain = self._runs, self._runs.world(name)
        if runs.unmutated(name, plain).problem or (was := runs.unmutated(name, world)).problem:
            return
        now = runs.mutated(name, world, lead.mutant)
        if now.problem:
            yield Catch(name, world, "fails")
        elif now.hashes and now.hashes != was.hashes:
            guard = replace(named(lead.mutant.mutant), world=str(world), compares=True)
            entry = runs.entries[name].guarding(guard)
            if (
                world != plain
                and not runs.failures(name, entry, [runs.unmutated(name, plain), was])
                and runs.failures(name, entry, [runs.mutated(name, plain, lead.mutant), now])
            ):
                yield Catch(name, world, "differs")
            for change in self._changes(lead, name, was, now):
                yield Catch(name, world, "internal" if change.is_internal else "public")

    def _changes(self, lead: Lead, name: str, was: Observation, now: Observation) -> list[Change]:
        for pair in zip(was.hashes, now.hashes, strict=False):
            if pair[0] != pair[1]:
                before, after = (self._runs.trace(name, digest) for digest in pair)
                return self._rules.changes(before, after, lead.mutant.mutant.function)
        return []

    def _prove(self, mutant: str, catch: Catch, after: tuple[str, ...]) -> GuardedMutant | str:
        """Return the guard that a catch gives, or else why it gives none."""
        runs, lead, name = self._runs, self._leads[mutant], catch.scenario
        if reason := self._banned.get((name, "")):
            return reason
        worlds = [*dict.fromkeys([runs.world(name), catch.world])]
        seen = [*(runs.unmutated(name, world) for world in worlds), *runs.seen_everywhere(name)]
        if failing := next((one for one in seen if one.problem), None):
            return f"{name} fails in world {failing.world} with no mutant. {_explain(name)}"
        guard = replace(named(lead.mutant.mutant), world=str(catch.world))
        guard = replace(guard, compares=catch.how == "differs")
        if catch.rank:
            guard = replace(guard, pin=self._steady_pin(lead, catch, guard, seen))
        entry = runs.entries[name].guarding(guard)
        if (catch.rank and guard.pin is None) or runs.failures(name, entry, seen):
            return (
                f"all that it changes in {name} differs between worlds or checkouts. Assert on it "
                f"in a test, or make it steady. {_explain(name)}"
            )
        # A mutant's failure must be its own, and not come of how it is loaded.
        needed = worlds if guard.compares else worlds[-1:]
        control = [runs.mutated(name, world, lead.mutant, is_control=True) for world in needed]
        opens_race = (lead.mutant.mutant.axes or ())[:1] == ("schedule",)
        # The judge has seen its witness catch it twice.
        times = (
            _REPEATS_OF_A_RACE
            if opens_race or runs.schedules(name)
            else 1 + (name != lead.scenarios[0])
        )
        if runs.failures(name, entry, control) or not all(
            runs.catches(name, entry, lead.mutant, repeat) for repeat in range(times)
        ):
            return _by_chance(name)
        return guard

    def _steady_pin(
        self, lead: Lead, catch: Catch, guard: GuardedMutant, seen: Sequence[Observation]
    ) -> Pin | None:
        """Return the best pin that holds in all of `seen`, and that the mutant moves."""
        runs, name = self._runs, catch.scenario
        was, now = runs.unmutated(name, catch.world), runs.mutated(name, catch.world, lead.mutant)
        changes = self._changes(lead, name, was, now)
        fitting = (one for one in changes if one.is_internal == (catch.how == "internal"))
        for change in islice(fitting, _FIELDS_TO_TRY):
            entry = runs.entries[name].guarding(replace(guard, pin=change.pin("")))
            if runs.failures(name, entry, [now], salt="") and not runs.failures(
                name, entry, seen, salt=""
            ):
                pin = change.pin(salt_for(name))
                if (name, pin.field) not in self._banned:
                    return pin
        return None


def _compares(catches: set[Catch]) -> bool:
    return any(not catch.rank for catch in catches)


def _explain(name: str) -> str:
    return f"`{shlex.join(['mregtest', 'explain', name])}` finds the cause."


def _by_chance(name: str) -> str:
    return f"{name} shows it only in some runs, or beside other tests. Assert on it in a test."
