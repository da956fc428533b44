"""Chooses and runs the experiments that find the lines behind each kind of cause."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from mregtest.explain.experiment_runs import ExperimentResult, OutOfTime, UnstableScenario
from mregtest.explain.flow import stacks_of_difference
from mregtest.explain.hidden_causes import HiddenCauses, hidden_causes
from mregtest.explain.race_lines import by_shrinking
from mregtest.explain.site_search import SiteSearch
from mregtest.explain.sites import (
    FaultySite,
    Note,
    SiteFinding,
    SourceLine,
    Stack,
    callers_under_test,
    distinct,
    function_of,
    is_near,
    ranked,
    stack_in,
)
from mregtest.worker.protocol.experiments import (
    Interception,
    Ordering,
    StateRestoring,
    ValueFollowing,
)
from mregtest.worlds.world import FIRST_FURTHER_SCHEDULE, World

_INTERCEPTED = (
    "clock",
    "dir-order",
    "entropy",
    "gc",
    "host",
    "locale",
    "row-order",
    "schedule",
    "timezone",
)
_WORLDS_SAMPLED = 5
_HASH_SEEDS_SAMPLED = 2
_WORLDS_FOLLOWED = 4
_BUILDERS_FIRST = 3
_MOST_STATE_KEYS = 5
_WORD = re.compile(r"[^\W_]*")


def locate(
    unstable: UnstableScenario, causes: Sequence[str], *, thorough: bool = False
) -> dict[str, SiteFinding]:
    """Return where each cause enters the scenario, also for causes that replay could not see.

    `thorough` looks in every world, for sites that matter in only a few.
    """
    hidden = HiddenCauses()
    if "address" in causes:
        unstable.begin_search()
        with suppress(OutOfTime):
            hidden = hidden_causes(unstable)
    # A set that calls fill may have a single member until the second call.
    calls = _calls_that_differ(unstable) if "state" in hidden.axes else 1
    findings = {}
    for axis in dict.fromkeys([*hidden.axes, *causes]):
        unstable.begin_search(hidden.ordering if axis in hidden.axes else None)
        finding = SiteFinding()
        try:
            finding = _by_holding(unstable, axis, thorough, calls)
            finding.complete &= bool(finding.stacks)
            if not finding.complete:
                finding.stacks = distinct([*finding.stacks, *_by_following(unstable, axis)])
        except OutOfTime:
            finding.remark += f"The search for {axis} used up its {unstable.budget} seconds. "
        findings["address" if axis == "unknown" and finding.faulty_sites else axis] = finding
    return findings


def _by_holding(unstable: UnstableScenario, axis: str, thorough: bool, calls: int) -> SiteFinding:
    """Run the experiment that holds the sites of one axis, if there is one."""
    if axis == "schedule":
        worlds = unstable.differing[:1]
        if any(world.index >= FIRST_FURTHER_SCHEDULE for world in worlds):
            finding = by_shrinking(unstable, worlds[0])
            if finding.stacks:
                return finding
    if axis in ("hash-order", "address"):
        return _by_ordering(unstable, axis, thorough, calls)
    if axis == "unknown":  # Addresses can differ within one world, too.
        return _by_ordering(unstable, "address", thorough, calls)
    if axis in _INTERCEPTED:
        finding = _by_interception(unstable, Interception(axis), thorough)
        if axis == "host" and "umask" in unstable.host_parts:
            return _with_writers(unstable, finding, thorough)
        if axis == "schedule" and finding.complete and finding.stacks:
            # Where threads are started says less than the line on which their results meet.
            finding.stacks = distinct([*finding.stacks, *_by_following(unstable, axis)])
        return finding
    return _by_restoring(unstable) if axis == "state" else SiteFinding()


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
    for world in unstable.worlds_for(axis):
        held = unstable.run_one(world, method)
        if held.hash != plain.hash:
            complete = False
            if unstable.run_one(world, method).hash != held.hash:
                break  # Nothing can be learnt from a run that differs from itself.
        notes = {note["key"]: note for note in held.noted("site")}
        search = SiteSearch(unstable, world, method, held.hash)
        keys = search.faulty_keys([key for key in notes if key not in faulty_sites])
        for note in search.faulty_routes([notes[key] for key in keys]):
            faulty_sites[note["key"]] = _faulty_site(axis, note)
        if (faulty_sites or not complete) and not thorough:
            break
    found = list(faulty_sites.values())
    stacks, origins = [site.stack for site in found], [site.origin for site in found]
    # The order of rows is chosen where a query is built, and not in the framework that sends it.
    builders = [
        site.origin[depth:]
        for depth in range(_BUILDERS_FIRST if axis == "row-order" else 0)
        for site in found
        if site.origin[depth:] and not is_near(site.origin[0], site.stack[0])
        if site.origin[depth].path != site.stack[-1].path
    ]
    likeliest = distinct([*builders, *stacks, *origins, *ranked(stacks)])
    return SiteFinding(likeliest, found, complete=complete)


def _faulty_site(
    axis: str, note: Note, sort_key: str | None = None, *, mixed: bool = False
) -> FaultySite:
    stack, origin = stack_in(note), stack_in(note, "origin")
    if origin and function_of(origin[0]) == function_of(stack[0]):
        origin = ()  # It was made in the function that is shown anyway.
    return FaultySite(axis, stack, tuple(note["span"]), note["use"], sort_key, mixed, origin)


def _by_ordering(unstable: UnstableScenario, axis: str, thorough: bool, calls: int) -> SiteFinding:
    """Find the expressions through which a set's order, an address or a hash changes the trace."""
    method = Ordering()
    # The first runs alone, since it rewrites the modules for all the others.
    plain = unstable.run_one(unstable.plain, method, calls=calls)
    worlds = unstable.worlds_for(axis)[: None if thorough else _WORLDS_SAMPLED]
    others = unstable.run(worlds, method, calls=calls)
    complete = all(other.hash == plain.hash for other in others)
    if not complete and axis == "address":
        return SiteFinding()  # Each experiment moves the heap, and the hash with it.
    varying = own = _varying_keys([plain, *others])
    if axis == "address":  # It hides `hash-order`, whose sites the same experiment holds.
        worlds = unstable.worlds_for("hash-order")[:_HASH_SEEDS_SAMPLED]
        varying = own | _varying_keys([plain, *unstable.run(worlds, method, calls=calls)])
    notes = {note["key"]: note for note in reversed(plain.noted("site")) if note["stack"]}
    mixed = {note["key"] for note in plain.noted("mixed")}
    every = list(reversed(notes))
    suspects = [key for key in every if key in varying]
    # Two reversals can cancel each other, so the second attempt shuffles.
    attempts = [(suspects, 0), (suspects, 1)]
    if complete and suspects:
        # A set of objects that cache their hash() does not seem to vary while hashes are held.
        attempts.append((every, 2))
    for keys, shuffle in attempts:
        search = SiteSearch(unstable, unstable.plain, Ordering(shuffle), plain.hash, calls=calls)
        if faulty := search.faulty_keys(keys):
            break
    routes = search.faulty_routes([notes[key] for key in faulty])
    sort_keys = _sort_keys(unstable, method, plain, faulty)
    hidden = varying - own if own.intersection(faulty) else set()
    sites = [
        _faulty_site(
            "hash-order" if key in hidden else axis, route, sort_keys[key], mixed=key in mixed
        )
        for key, route in zip(faulty, routes, strict=True)
    ]
    stacks, origins = [site.stack for site in sites], [site.origin for site in sites]
    # The site that passes a set on, or first asks for an `id`, answers for all later uses.
    later = [stack_in(note) for route in routes for note in reversed(route["shared"])]
    likeliest = distinct([*stacks, *origins, *later, *callers_under_test(stacks)])
    return SiteFinding(likeliest, sites, complete=complete)


def _varying_keys(runs: Sequence[ExperimentResult]) -> set[str]:
    """Return the sites at which the interpreter would not have given all these runs the same."""
    samples = [{(note["key"], note["sample"]) for note in run.noted("sample")} for run in runs]
    return {key for key, _ in set.union(*samples) - set.intersection(*samples)}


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


def _calls_that_differ(unstable: UnstableScenario) -> int:
    """Return the fewest repeated calls after which the hash was seen to differ."""
    return min((other.calls for other in unstable.differing if other.calls > 1), default=3)


def _by_restoring(unstable: UnstableScenario) -> SiteFinding:
    """Find the state that one call leaves for the next, and the lines that write to it."""
    world, watched = unstable.plain, unstable.scenario.description["watch"]
    calls = _calls_that_differ(unstable)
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
        if state_keys := [key for key, result in writers.items() if _writers([result])]:
            stacks = _writers([*writers.values()])
            return SiteFinding(stacks, state_keys=state_keys, complete=complete)
    return SiteFinding(state_keys=faulty)


def _writers(results: Sequence[ExperimentResult]) -> list[Stack]:
    """Return the lines that wrote to the watched state and their callers, likeliest first."""
    notes = [note for result in results for note in result.noted("writer")]
    again = [note["stack"] for note in notes if note["again"]]
    # Filling a cache is less often the fault than changing what it hands out, or than a write
    # that changes the state anew in every call.
    notes.sort(key=lambda note: (note["direct"], note["stack"] not in again))
    stacks = [stack_in(note) for note in notes if not note["again"]]
    # A helper that writes on many lines must leave room for the code that called it.
    firsts: dict[SourceLine, Stack] = {}
    for stack in stacks:
        firsts.setdefault(function_of(stack[0]), stack)
    return distinct([*firsts.values(), *callers_under_test([*firsts.values()]), *stacks])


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
