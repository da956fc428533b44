"""Chooses and runs the experiments that find the lines behind each kind of cause."""

import re
from collections.abc import Sequence
from functools import cache

from mregtest.explain.experiments import ExperimentResult, UnstableScenario
from mregtest.explain.flow import stacks_of_difference
from mregtest.explain.races import by_shrinking
from mregtest.explain.site_search import SiteSearch
from mregtest.explain.sites import FaultySite, SiteFinding, Stack, distinct, ranked, stack_in
from mregtest.model.experiments import Interception, Ordering, StateRestoring, ValueFollowing
from mregtest.model.world import FIRST_FURTHER_SCHEDULE, World

_INTERCEPTED = (
    "clock",
    "dir-order",
    "entropy",
    "host",
    "locale",
    "row-order",
    "schedule",
    "timezone",
)
_WORLDS_SAMPLED = 5
_WORLDS_FOLLOWED = 4
_MOST_STATE_KEYS = 5
_WORD = re.compile(r"[^\W_]*")


def locate(unstable: UnstableScenario, axis: str, *, thorough: bool = False) -> SiteFinding:
    """Return where one cause enters the scenario.

    `thorough` looks in every world, for sites that matter in only a few.
    """
    if axis == "schedule":
        worlds = unstable.differing[:1]
        if any(world.index >= FIRST_FURTHER_SCHEDULE for world in worlds):
            finding = by_shrinking(unstable, worlds[0])
            if finding.stacks:
                return finding
    if axis in ("hash-order", "address"):
        finding = _by_ordering(unstable, axis, thorough)
    elif axis in _INTERCEPTED:
        finding = _by_interception(unstable, Interception(axis), thorough)
        if axis == "host" and "umask" in unstable.host_parts:
            finding = _with_writers(unstable, finding, thorough)
    elif axis == "state":
        finding = _by_restoring(unstable)
    elif axis == "unknown":  # Addresses can differ within one world, too.
        finding = _by_ordering(unstable, "address", thorough)
    else:
        finding = SiteFinding()
    finding.complete &= bool(finding.stacks)
    # Where threads are started says less than the line on which their results meet.
    if not finding.complete or axis == "schedule":
        finding.stacks = distinct([*finding.stacks, *_by_following(unstable, axis)])
    return finding


def _with_writers(unstable: UnstableScenario, readers: SiteFinding, thorough: bool) -> SiteFinding:
    """Add the lines that made the files, to those that read their permissions."""
    writers = _by_interception(unstable, Interception("host", at_new_files=True), thorough)
    sites = [*readers.faulty_sites, *writers.faulty_sites]
    complete = any(finding.complete and finding.stacks for finding in (readers, writers))
    return SiteFinding(ranked([site.stack for site in sites]), sites, complete=complete)


def _by_interception(
    unstable: UnstableScenario, method: Interception, thorough: bool
) -> SiteFinding:
    """Find the calls that must get the plain world's answer for the hash to stay the same."""
    axis = method.axis
    faulty_sites: dict[str, FaultySite] = {}
    complete = True
    plain = unstable.run_one(unstable.plain, method)
    for world in unstable.worlds_for(axis) if plain.notes else ():
        held = unstable.run_one(world, method)
        if held.hash != plain.hash:
            complete = False
            if unstable.run_one(world, method).hash != held.hash:
                break  # Nothing can be learnt from a run that differs from itself.
        notes = held.noted("site")
        search = SiteSearch(unstable, world, method, held.hash)
        keys = [
            key for key in dict.fromkeys(note["key"] for note in notes) if key not in faulty_sites
        ]
        for key in search.faulty_keys(keys):
            routes = {note["route"]: note for note in notes if note["key"] == key}
            note = routes[search.faulty_route(list(routes))]
            faulty_sites[key] = FaultySite(axis, stack_in(note), tuple(note["span"]), note["use"])
        if (faulty_sites or not complete) and not thorough:
            break
    found = list(faulty_sites.values())
    return SiteFinding(ranked([site.stack for site in found]), found, complete=complete)


def _by_ordering(unstable: UnstableScenario, axis: str, thorough: bool) -> SiteFinding:
    """Find the expressions through which a set's order, an address or a hash changes the trace."""
    method = Ordering()
    # The first runs alone, since it rewrites the modules for all the others.
    plain = unstable.run_one(unstable.plain, method)
    worlds = unstable.worlds_for(axis)[: None if thorough else _WORLDS_SAMPLED]
    others = unstable.run(worlds, method)
    complete = all(other.hash == plain.hash for other in others)
    if not complete and axis == "address":
        return SiteFinding()  # Each experiment moves the heap, and the hash with it.
    samples = [
        {(note["key"], note["sample"]) for note in run.noted("sample")} for run in (plain, *others)
    ]
    varying = {key for key, _ in set.union(*samples) - set.intersection(*samples)}
    notes = {note["key"]: note for note in reversed(plain.noted("site")) if note["stack"]}
    mixed = {note["key"] for note in plain.noted("mixed")}
    every = list(reversed(notes))
    suspects = [key for key in every if key in varying]
    # Two reversals can cancel each other, so the second attempt shuffles.
    attempts = [(suspects, 0), (suspects, 1)]
    if complete and suspects:
        # A set of objects that cache their hash() does not seem to vary while hashes are held.
        attempts.append((every, 2))
    found = (
        SiteSearch(unstable, unstable.plain, Ordering(shuffle), plain.hash).faulty_keys(keys)
        for keys, shuffle in attempts
    )
    faulty: list[str] = next(filter(None, found), [])
    sort_keys = _sort_keys(unstable, method, plain, faulty)
    faulty_sites = []
    for key in faulty:
        note = notes[key]
        stack, span = stack_in(note), tuple(note["span"])
        faulty_sites.append(
            FaultySite(axis, stack, span, note["use"], sort_keys[key], key in mixed)
        )
    # The site that passes a set on, or first asks for an `id`, answers for all later uses.
    later = [note["other"] for note in plain.noted("shared") if note["key"] in faulty]
    stacks = [stack_in(notes[key]) for key in [*faulty, *later[::-1]] if key in notes]
    return SiteFinding(distinct(stacks), faulty_sites, complete=complete)


def _sort_keys(
    unstable: UnstableScenario, method: Ordering, plain: ExperimentResult, sites: Sequence[str]
) -> dict[str, str | None]:
    """Return for each site the best key that fits all its sets, or None if there is none.

    A key that reads other values in a second call holds a counter or the like, and does not fit.
    """

    def choices_at(site: str, result: ExperimentResult) -> list[dict[str, int | None]]:
        return [note["choices"] for note in result.noted("sort keys") if note["key"] == site]

    @cache
    def called_twice() -> ExperimentResult:
        return unstable.run_one(unstable.plain, method, calls=2)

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


def _by_restoring(unstable: UnstableScenario) -> SiteFinding:
    """Find the state that one call leaves for the next, and the lines that write to it."""
    world, watched = unstable.plain, unstable.scenario.description["watch"]
    calls = min((other.calls for other in unstable.differing if other.calls > 1), default=3)
    imported = unstable.run_one(world, StateRestoring(), calls=2).noted("modules")
    method = StateRestoring(tuple(imported[0]["names"]) if imported else ())
    restored = unstable.run_one(world, method, calls=calls)
    keys = list(dict.fromkeys(note["key"] for note in restored.noted("changed state")))
    if unstable.differing:
        complete, rounds = restored.hash == restored.hashes[0], range(1, calls)
        search = SiteSearch(unstable, world, method, restored.hash, calls=calls)
        faulty = search.faulty_keys(keys) if complete else []
    else:  # `watch` found it, and no hash shows it.
        prefixes = tuple(f"{name}." for name in watched)
        complete, rounds = True, range(calls, 0, -1)
        faulty = [key for key in keys if key.removeprefix("the cache of ").startswith(prefixes)]
    for number in rounds if faulty else ():
        writers = {
            key: unstable.run_one(world, StateRestoring(method.modules, key, number), calls=calls)
            for key in faulty[:_MOST_STATE_KEYS]
        }
        if state_keys := [key for key, result in writers.items() if result.noted("writer")]:
            notes = [note for result in writers.values() for note in result.noted("writer")]
            # Filling a cache is less often the fault than changing what it hands out.
            stacks = [stack_in(note) for note in sorted(notes, key=lambda note: note["direct"])]
            return SiteFinding(distinct(stacks), state_keys=state_keys, complete=complete)
    return SiteFinding(state_keys=faulty)


def _by_following(unstable: UnstableScenario, axis: str) -> list[Stack]:
    """Compare the values in two runs that differ, and return the lines where they part."""
    pairs: list[tuple[World, int]]
    if axis == "state":
        pairs = [(unstable.plain, 2), (unstable.plain, 3)]
    elif axis == "unknown":
        pairs = [(world, 1) for world in [unstable.plain, *unstable.differing]]
    else:
        pairs = [(world, 1) for world in unstable.worlds_for(axis)]
    method = ValueFollowing(unstable.name)
    plain = unstable.run_one(unstable.plain, method)
    for world, calls in pairs[:_WORLDS_FOLLOWED]:
        other = unstable.run_one(world, method, calls=calls)
        if other.hash != plain.hash:
            if axis != "unknown" and (mark := _mark(unstable, plain, other)):
                again = unstable.run_one(world, ValueFollowing(unstable.name, mark), calls=calls)
                other = again if again.hash == other.hash else other
            return stacks_of_difference(plain.notes, other.notes, paths=axis == "path")
    return []


def _mark(unstable: UnstableScenario, plain: ExperimentResult, other: ExperimentResult) -> str:
    """Return the word at which the other trace first departs from the plain one."""
    lines = unstable.runner.pool.workspace.trace_lines
    for pair in zip(lines(plain.hash), lines(other.hash), strict=False):
        if pair[0] != pair[1]:
            return _word_at_difference([line.decode(errors="replace") for line in pair])
    return ""


def _word_at_difference(texts: Sequence[str]) -> str:
    """Return the word of the second text in which it first differs from the first."""
    text = texts[1].replace("\\n", "  ")
    index = next(
        (index for index, pair in enumerate(zip(*texts, strict=False)) if pair[0] != pair[1]), 0
    )
    before, after = _WORD.match(text[:index][::-1]), _WORD.match(text, index)
    return (before[0][::-1] if before else "") + (after[0] if after else "")
