"""The experiment that finds the lines behind each kind of cause."""

import re
from collections.abc import Sequence
from functools import cache

from mregtest.explain.experiments import ExperimentResult, UnstableScenario
from mregtest.explain.flow import carriers
from mregtest.explain.searching import Search
from mregtest.explain.sites import Culprit, SiteFinding, Stack, distinct, ranked, stack_in
from mregtest.model.experiments import Interception, Ordering, StateRestoring, ValueFollowing
from mregtest.model.world import World

_INTERCEPTED = ("clock", "dir-order", "entropy", "host", "locale", "schedule", "timezone")
_WORLDS_SAMPLED = 5
_WORLDS_FOLLOWED = 4
_MOST_HOLDERS = 5
_WORD = re.compile(r"[^\W_]*")


def locate(subject: UnstableScenario, axis: str, *, thorough: bool = False) -> SiteFinding:
    """`thorough` looks in every world, for sites that matter in only a few."""
    if axis in ("hash-order", "address"):
        finding = _by_ordering(subject, axis, thorough)
    elif axis in _INTERCEPTED:
        finding = _by_interception(subject, axis, thorough)
    elif axis == "state":
        finding = _by_restoring(subject)
    elif axis == "unknown":  # Addresses can differ within one world, too.
        finding = _by_ordering(subject, "address", thorough)
    else:
        finding = SiteFinding()
    finding.complete &= bool(finding.stacks)
    # Where threads are started says less than the line on which their results meet.
    if not finding.complete or axis == "schedule":
        finding.stacks = distinct([*finding.stacks, *_by_following(subject, axis)])
    return finding


def _by_interception(subject: UnstableScenario, axis: str, thorough: bool) -> SiteFinding:
    method = Interception(axis)
    culprits: dict[str, Culprit] = {}
    complete = True
    plain = subject.run_one(subject.plain, method)
    for world in subject.worlds_for(axis) if plain.notes else ():
        held = subject.run_one(world, method)
        if held.hash != plain.hash:
            complete = False
            if subject.run_one(world, method).hash != held.hash:
                break  # Nothing can be learnt from a run that differs from itself.
        notes = held.noted("site")
        search = Search(subject, world, method, held.hash)
        keys = [key for key in dict.fromkeys(note["key"] for note in notes) if key not in culprits]
        for key in search.guilty(keys):
            routes = {note["route"]: note for note in notes if note["key"] == key}
            note = routes[search.telling(list(routes))]
            culprits[key] = Culprit(axis, stack_in(note), tuple(note["span"]), note["use"])
        if (culprits or not complete) and not thorough:
            break
    found = list(culprits.values())
    return SiteFinding(ranked([it.stack for it in found]), found, complete=complete)


def _by_ordering(subject: UnstableScenario, axis: str, thorough: bool) -> SiteFinding:
    method = Ordering()
    # The first runs alone, since it rewrites the modules for all the others.
    plain = subject.run_one(subject.plain, method)
    worlds = subject.worlds_for(axis)[: None if thorough else _WORLDS_SAMPLED]
    others = subject.run(worlds, method)
    complete = all(other.hash == plain.hash for other in others)
    if not complete and axis == "address":
        return SiteFinding()  # Each experiment moves the heap, and the hash with it.
    samples = [{(it["key"], it["sample"]) for it in t.noted("sample")} for t in (plain, *others)]
    varying = {key for key, _ in set.union(*samples) - set.intersection(*samples)}
    notes = {it["key"]: it for it in reversed(plain.noted("site")) if it["stack"]}
    mixed = {note["key"] for note in plain.noted("mixed")}
    every = list(reversed(notes))
    suspects = [key for key in every if key in varying]
    # Two reversals can cancel. A set of objects that cache their hash() looks steady while held.
    attempts = [(suspects, 0), (suspects, 1), *[(every, 2)] * (complete and bool(suspects))]
    found = (
        Search(subject, subject.plain, Ordering(shuffle), plain.hash).guilty(keys)
        for keys, shuffle in attempts
    )
    guilty: list[str] = next(filter(None, found), [])
    sort_keys = _sort_keys(subject, method, plain, guilty)
    culprits = [
        Culprit(axis, stack_in(it), tuple(it["span"]), it["use"], sort_keys[key], key in mixed)
        for key in guilty
        for it in [notes[key]]
    ]
    # The site that passes a set on, or first asks for an `id`, answers for all later uses.
    later = [it["other"] for it in plain.noted("shared") if it["key"] in guilty]
    stacks = [stack_in(notes[key]) for key in [*guilty, *later[::-1]] if key in notes]
    return SiteFinding(distinct(stacks), culprits, complete=complete)


def _sort_keys(
    subject: UnstableScenario, method: Ordering, plain: ExperimentResult, sites: Sequence[str]
) -> dict[str, str | None]:
    """Return for each site the best key that fits all its sets, or None if there is none.

    A key that reads other values in a second call holds a counter or the like, and does not fit.
    """

    def choices_at(site: str, trial: ExperimentResult) -> list[dict[str, int | None]]:
        return [note["choices"] for note in trial.noted("sort keys") if note["key"] == site]

    @cache
    def called_twice() -> ExperimentResult:
        return subject.run_one(subject.plain, method, calls=2)

    def fits(site: str, key: str) -> bool:
        sets = choices_at(site, plain)
        if not all(key in choices for choices in sets):
            return False
        values = {choices[key] for choices in sets}
        return values == {None} or values == {
            choices.get(key) for choices in choices_at(site, called_twice())
        }

    def best(site: str) -> str | None:
        keys = next(iter(choices_at(site, plain)), {})
        return next((key for key in keys if fits(site, key)), None)

    return {site: best(site) for site in sites}


def _by_restoring(subject: UnstableScenario) -> SiteFinding:
    world, watched = subject.plain, subject.scenario.description["watch"]
    calls = min((it.calls for it in subject.differing if it.calls > 1), default=3)
    imported = subject.run_one(world, StateRestoring(), calls=2).noted("modules")
    method = StateRestoring(tuple(imported[0]["names"]) if imported else ())
    restored = subject.run_one(world, method, calls=calls)
    keys = list(dict.fromkeys(note["key"] for note in restored.noted("holder")))
    if subject.differing:
        complete, rounds = restored.hash == restored.hashes[0], range(1, calls)
        search = Search(subject, world, method, restored.hash, calls=calls)
        guilty = search.guilty(keys) if complete else []
    else:  # `watch` found it, and no hash shows it.
        prefixes = tuple(f"{name}." for name in watched)
        complete, rounds = True, range(calls, 0, -1)
        guilty = [key for key in keys if key.removeprefix("the cache of ").startswith(prefixes)]
    for number in rounds if guilty else ():
        writers = {
            key: subject.run_one(world, StateRestoring(method.modules, key, number), calls=calls)
            for key in guilty[:_MOST_HOLDERS]
        }
        if holders := [key for key, trial in writers.items() if trial.noted("writer")]:
            notes = [note for trial in writers.values() for note in trial.noted("writer")]
            # Filling a cache is less often the fault than changing what it hands out.
            stacks = [stack_in(note) for note in sorted(notes, key=lambda note: note["direct"])]
            return SiteFinding(distinct(stacks), holders=holders, complete=complete)
    return SiteFinding(holders=guilty)


def _by_following(subject: UnstableScenario, axis: str) -> list[Stack]:
    pairs: list[tuple[World, int]]
    if axis == "state":
        pairs = [(subject.plain, 2), (subject.plain, 3)]
    elif axis == "unknown":
        pairs = [(world, 1) for world in [subject.plain, *subject.differing]]
    else:
        pairs = [(world, 1) for world in subject.worlds_for(axis)]
    method = ValueFollowing(subject.name)
    plain = subject.run_one(subject.plain, method)
    for world, calls in pairs[:_WORLDS_FOLLOWED]:
        other = subject.run_one(world, method, calls=calls)
        if other.hash != plain.hash:
            if axis != "unknown" and (mark := _mark(subject, plain, other)):
                again = subject.run_one(world, ValueFollowing(subject.name, mark), calls=calls)
                other = again if again.hash == other.hash else other
            return carriers(plain.notes, other.notes, paths=axis == "path")
    return []


def _mark(subject: UnstableScenario, plain: ExperimentResult, other: ExperimentResult) -> str:
    """The word at which the other trace first departs from the plain one."""
    lines = subject.runner.pool.workspace.trace_lines
    for pair in zip(lines(plain.hash), lines(other.hash), strict=False):
        if pair[0] != pair[1]:
            return _word_at_difference([line.decode(errors="replace") for line in pair])
    return ""


def _word_at_difference(texts: Sequence[str]) -> str:
    text = texts[1].replace("\\n", "  ")
    at = next((at for at, pair in enumerate(zip(*texts, strict=False)) if pair[0] != pair[1]), 0)
    before, after = _WORD.match(text[:at][::-1]), _WORD.match(text, at)
    return (before[0][::-1] if before else "") + (after[0] if after else "")
