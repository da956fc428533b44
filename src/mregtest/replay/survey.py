"""Runs every scenario in every world. These are the runs that the stability check compares."""

from collections import defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from mregtest._errors import UsageError, nearest
from mregtest.project.settings import ENOUGH_RUNS, Settings
from mregtest.replay.groups import ScenarioGroup, ScenarioRuns, WorldRun
from mregtest.replay.live_axes import needed_live_axes, source_for
from mregtest.replay.open_order_search import without_open_orders
from mregtest.replay.records import DamagedRecord, RecordStore
from mregtest.replay.runs import Job, Runner
from mregtest.reports.progress import Progress
from mregtest.worker.protocol.descriptions import describe
from mregtest.worker.protocol.requests import ReplayRequest, ScenarioInputs
from mregtest.worker.protocol.results import Description
from mregtest.worker.protocol.source import ScenarioSource, covering_id
from mregtest.worlds.world import World

_FRESH_WORLDS = 4


def check_axes(names: Sequence[str], axes: Sequence[str]) -> None:
    """Raise a usage error for the first name that is not one of `axes`."""
    for name in names:
        if name not in axes:
            raise UsageError(f"there is no axis {name!r}.{nearest(name, axes)}")


def worlds_for(settings: Settings, runs: int | None, pin: Sequence[str]) -> list[World]:
    """Return the worlds of a scenario that has these options. The plain world is first.

    `--world` is run beside the plain world, since one run alone shows no difference.
    """
    if settings.world is not None:
        chosen = [(settings.world[0], 0), settings.world]
    else:
        count = settings.runs or runs or settings.default_runs
        if count < settings.min_runs:
            raise UsageError(
                f"{count} runs is fewer than min-runs = {settings.min_runs} in the config. "
                f"Ask for at least {settings.min_runs}."
            )
        chosen = [(settings.world_seed, index) for index in range(count)]
        if settings.fresh_world_seed is not None:
            chosen += [(settings.fresh_world_seed, 1 + index) for index in range(_FRESH_WORLDS)]
    live = tuple(sorted(settings.live))
    return [World(seed, index, live=live).pinning([*settings.pin, *pin]) for seed, index in chosen]


def has_few_runs(settings: Settings, runs: Sequence[int]) -> bool:
    """Return True if some scenario ran in so few worlds that it could look stable by luck."""
    return settings.world is None and any(count < ENOUGH_RUNS for count in runs)


def observed(runner: Runner, group: ScenarioGroup) -> list[ScenarioRuns]:
    """Return each scenario of a group, with its last call in each world."""
    return [
        ScenarioRuns(group, description, [runner.last_call(run, name) for run in group.runs])
        for name, description in group.scenarios.items()
    ]


@dataclass(frozen=True)
class _Plan:
    """One group that is yet to be run."""

    source: ScenarioSource
    description: Description | None  # None is every test.
    worlds: list[World]
    inputs: ScenarioInputs
    others: tuple[Description, ...] = ()  # Tests that run after the described one.

    @property
    def described(self) -> dict[str, Description]:
        return {one["name"]: one for one in (self.description, *self.others) if one}


def survey(
    runner: Runner,
    sources: Sequence[ScenarioSource],
    axes: Sequence[str],
    progress: Progress,
    *,
    for_mutation: bool = False,
) -> list[ScenarioGroup]:
    """Run the scenarios. A test that is marked with `pin` or `runs` gets a group of its own.

    With `for_mutation`, a selection of tests runs in the plain world alone.
    """
    settings = runner.settings
    check_axes([*settings.pin, *settings.live], axes)
    plans = [
        plan if plan.description or not for_mutation else replace(plan, worlds=plan.worlds[:1])
        for plan in _plans(runner, sources, axes)
    ]
    groups = _run_plans(runner, plans, progress, for_mutation)
    # Only a call shows that a function is a factory of adapters. It then runs again, as one.
    for position, group in enumerate(groups):
        for note in group.runs[0].notes:
            if isinstance(note, dict) and "adapter" in note:
                plan = _plan(settings, group.source, note["adapter"], axes)
                (groups[position],) = _run_plans(runner, [plan], progress, for_mutation)
    apart = [
        _plan(settings, group.source, description, axes)
        for group in groups
        for description in group.scenarios.values()
        if group.whole and _has_own_worlds(description)
    ]
    groups = [_without_own_worlds(group) if group.whole else group for group in groups]
    if not for_mutation:
        groups = [part for group in groups for part in _by_seed(runner, group, progress)]
    groups += _run_plans(runner, apart, progress, for_mutation)
    groups = [
        part for group in groups for part in _by_causes(runner, group, axes, progress, for_mutation)
    ]
    return [
        part for group in groups for part in by_live_axes(runner, group, progress, for_mutation)
    ]


def _by_causes(
    runner: Runner,
    group: ScenarioGroup,
    axes: Sequence[str],
    progress: Progress,
    for_mutation: bool,
) -> list[ScenarioGroup]:
    """Split off the accepted tests, and run them with their causes held still."""
    accepted, held = runner.settings.accepted_causes, defaultdict(list)
    for name in group.scenarios if group.source.kind == "test" else ():
        causes = accepted.get(covering_id(name, accepted) or "", ())
        if pin := tuple(axis for axis in axes if axis in causes):
            held[pin].append(name)
    plans = []
    for pin, names in held.items():
        first, *others = (group.scenarios[name] for name in names)
        worlds = [world.pinning(pin) for world in all_worlds(runner.settings, group)]
        plans.append(_Plan(source_for(group, names), first, worlds, group.inputs, (*others,)))

    def outcome(own: ScenarioGroup, name: str) -> str:
        return runner.last_call(own.runs[0], name)["outcome"]

    # A test that needs the others must stay among them.
    parts = [
        only(part, {name for name in part.scenarios if outcome(part, name) == outcome(group, name)})
        for part in _run_plans(runner, plans, progress, for_mutation)
    ]
    rest = set(group.scenarios).difference(*(part.scenarios for part in parts))
    return [one for one in (only(group, rest), *parts) if one.scenarios or one.whole]


def all_worlds(settings: Settings, group: ScenarioGroup) -> list[World]:
    """Return a group's worlds. A whole suite may have run in the plain one alone."""
    if group.whole:
        return worlds_for(settings, None, group.source.pin)
    return [run.world for run in group.runs]


def by_live_axes(
    runner: Runner, group: ScenarioGroup, progress: Progress, for_mutation: bool
) -> list[ScenarioGroup]:
    """Split off the scenarios that pass only with some axes live, and run them so."""
    worlds = all_worlds(runner.settings, group)
    plans, rest = [], set(group.scenarios)
    for live, names in needed_live_axes(runner, group).items():
        rest.difference_update(names)
        first, *others = (one for name, one in group.scenarios.items() if name in names)
        source = replace(source_for(group, names), live=live)
        own = [world.leaving_live(live) for world in worlds]
        plans.append(_Plan(source, first, own, group.inputs, (*others,)))
    kept = [only(group, rest)] if rest or group.whole else []
    return kept + _run_plans(runner, plans, progress, for_mutation)


def with_runs(suite: ScenarioGroup, runs: list[WorldRun]) -> ScenarioGroup:
    """Return a selection of tests with its runs in all worlds, which may collect other tests."""
    split_off = suite.runs[0].calls.keys() - suite.scenarios.keys()
    scenarios = _collected_tests(runs, suite.scenarios)
    whole = _without_own_worlds(replace(suite, scenarios=scenarios, runs=runs))
    return only(whole, scenarios.keys() - split_off)


def _has_own_worlds(test: Description) -> bool:
    return bool(test["pin"] or test["runs"])


def _without_own_worlds(suite: ScenarioGroup) -> ScenarioGroup:
    return only(suite, {name for name, one in suite.scenarios.items() if not _has_own_worlds(one)})


def only(group: ScenarioGroup, names: Container[str]) -> ScenarioGroup:
    """Return the group with only the named scenarios."""
    return replace(
        group,
        scenarios={
            name: description for name, description in group.scenarios.items() if name in names
        },
    )


def _by_seed(runner: Runner, group: ScenarioGroup, progress: Progress) -> list[ScenarioGroup]:
    """Split a suite by the seeds that its tests were recorded with, and run each other seed."""
    settings = runner.settings
    if not group.whole or settings.seed is not None:
        return [group]
    names: dict[int, set[str]] = {settings.default_seed: set()}
    for name, description in group.scenarios.items():
        seed = _default_seed(settings, group.source.full_name(name))
        unused = description["seed"] is not None
        names.setdefault(settings.default_seed if unused else seed, set()).add(name)
    worlds = [run.world for run in group.runs]
    plans = [_Plan(group.source, None, worlds, _inputs(settings, seed)) for seed in list(names)[1:]]
    groups = [group, *_run_plans(runner, plans, progress, for_mutation=False)]
    return [only(*pair) for pair in zip(groups, names.values(), strict=True)]


def _default_seed(settings: Settings, name: str) -> int:
    """Return the seed of a scenario's record, or else the configured one."""
    with suppress(DamagedRecord):  # `replay` reports it when it compares, and `record` replaces it.
        if record := RecordStore(settings.replays_folder).read(name):
            return record.seed
    return settings.default_seed


def _inputs(settings: Settings, seed: int) -> ScenarioInputs:
    return ScenarioInputs(default_seed=seed, samples_large_values=settings.samples_large_values)


def _plans(runner: Runner, sources: Sequence[ScenarioSource], axes: Sequence[str]) -> list[_Plan]:
    """Return a plan for each declared scenario, each command and each selection of tests."""
    settings = runner.settings
    declaring = [source for source in sources if source.kind not in ("test", "command")]
    plain = worlds_for(settings, settings.min_runs, ())[0]
    loads = dict(zip(declaring, runner.describe(declaring, plain), strict=True))
    plans = []
    for source in sources:
        if source.kind == "test":
            plans.append(
                _Plan(
                    source,
                    None,
                    worlds_for(settings, None, source.pin),
                    _inputs(settings, settings.default_seed),
                )
            )
            continue
        loaded = loads[source].loaded if source in loads else None
        # What does not load here is still run in every world, to see whether it ever does.
        names = [source.label] if source.kind == "command" else source.arguments or ["*"]
        described = (loaded and loaded["scenarios"]) or [describe(name, None) for name in names]
        plans += [_plan(settings, source, description, axes) for description in described]
    return plans


def _plan(
    settings: Settings, source: ScenarioSource, description: Description, axes: Sequence[str]
) -> _Plan:
    """Return the plan of one scenario that runs alone."""
    pin = [*source.pin, *description["pin"]]
    check_axes(pin, axes)
    name = source.full_name(description["name"])
    example = description.get("simplest_example")
    inputs = replace(
        _inputs(settings, _default_seed(settings, name)),
        examples=() if example is None else (example,),
        action_sequences=description.get("action_sequences"),
    )
    return _Plan(source, description, worlds_for(settings, description["runs"], pin), inputs)


def _run_plans(
    runner: Runner, plans: list[_Plan], progress: Progress, for_mutation: bool
) -> list[ScenarioGroup]:
    """Run all the plans side by side, and return the group of each."""
    jobs = []
    for plan in plans:
        names = tuple(plan.described) or None
        request = ReplayRequest(inputs=plan.inputs)
        watch = plan.source.kind != "test" and plan.worlds[0].varies("state")
        first = replace(request, watches_state=watch)
        jobs += [
            Job(plan.source, world, names, request if index else first)
            for index, world in enumerate(plan.worlds)
        ]
    if jobs:
        progress.stage("Replaying", len(jobs))
    finished = iter(zip(jobs, runner.run(jobs, progress.advance), strict=True))
    groups = []
    for plan in plans:
        own, runs = zip(*(next(finished) for _ in plan.worlds), strict=True)
        if not for_mutation and runner.settings.jobs > 1 and _may_differ_by_folder(plan, runs):
            runs = tuple(runner.run_in_turn(own))
        scenarios = plan.described or _collected_tests(runs, {})
        group = ScenarioGroup(
            plan.source, scenarios, [*runs], plan.inputs, plan.description is None
        )
        groups.append(without_open_orders(runner, group))
    return groups


def _may_differ_by_folder(plan: _Plan, runs: Sequence[WorldRun]) -> bool:
    """Return True if tests differ although `path` is not varied.

    Runs that are side by side get different temporary folders, which may be the only reason.
    """
    if plan.source.kind != "test" or plan.worlds[0].varies("path"):
        return False
    hashes = [{name: calls[0]["hash"] for name, calls in run.calls.items()} for run in runs]
    return any(other != hashes[0] for other in hashes)


def _collected_tests(
    runs: Sequence[WorldRun], known: dict[str, Description]
) -> dict[str, Description]:
    """Return the tests in the order that they ran. To save memory, they are taken off the runs."""
    for run in runs:
        if run.loaded:
            known = {test["name"]: test for test in run.loaded["scenarios"]} | known
            run.loaded["scenarios"] = []
    return {name: known[name] for run in runs for name in run.calls if name in known}
