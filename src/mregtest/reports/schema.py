"""The JSON report. Every other output format is drawn from it and from nothing else."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal, NotRequired, TypedDict

REPORT_FORMAT = 1

CAUGHT = ("flagged", "timeout")
MISSED = ("survived", "inert", "unreached")
MUTANT_VERDICTS = (*CAUGHT, *MISSED, "ignored", "error")
FAILING_SCENARIO_VERDICTS = ("unstable", "changed", "state-leak", "error")

# How far `mutate` relies on a scenario: one trace for all worlds, one for each world,
# its outcome and the fields that do not vary, or not at all.
Trust = Literal["trace", "world", "outcome", "left-out"]


# What catches a mutant: plain pytest, a failure or difference in some world, or a pinned field.
Guard = Literal["tests", "worlds", "hash"]


class DivergenceEntry(TypedDict):
    """The first place where two traces differ."""

    run: int
    event: int
    field: str
    expected: str
    actual: str


class FrameEntry(TypedDict):
    """One line of a source file."""

    path: str
    line: int


class SiteEntry(FrameEntry):
    """A line through which a difference enters a run, and the calls that led to it."""

    stack: list[FrameEntry]  # Innermost first.


class ScenarioEntry(TypedDict):
    """One scenario and its verdict."""

    name: str
    kind: str  # "function", "test", "command" or "adapter".
    verdict: str | None  # Null for a test that no mutant needed in every world.
    hashes: list[str]  # One for each run, in the order of `worlds`.
    worlds: list[str]  # "SEED:INDEX" of each run.
    causes: list[str]
    divergence: DivergenceEntry | None
    sites: list[SiteEntry]
    patch: str | None
    reason: str | None  # The verdict in a sentence, where it needs one.
    reproduce: str | None  # A command that shows a failure again.
    trust: Trust | None  # Null outside `mutate` and `audit`.
    seed: int
    ignore: list[str]
    pin: list[str]
    missing_axes: list[str]  # Axes that could not be varied for this scenario.
    unvaried: NotRequired[list[str]]  # Axes that it used in a way that its worlds did not vary.
    schedules: NotRequired[int]  # How many further schedules its threads were run under.
    flaky: NotRequired[bool]  # It passes in some worlds, and fails in others.
    apart: NotRequired[bool]  # It ran apart from its suite, where it has another trace.
    cassette: str | None
    # Why a failing test is accepted. An audit gives it as null to each that is not.
    accepted: NotRequired[str | None]
    guards: NotRequired[list[str]]  # For an entry of the gate: its mutants, as "OPERATOR in NAME".
    accept: NotRequired[str]  # The command that accepts such an entry's failure.


class FacedEntry(TypedDict):
    """What a missed mutant was tried on."""

    tests: int  # In the world in which they were most.
    worlds: int


class MutantEntry(TypedDict):
    """One mutant and its verdict."""

    id: str
    operator: str
    path: str
    line: int
    end_line: int
    column: int  # Code points from 0.
    end_column: int  # Exclusive.
    function: str
    original: str
    replacement: str
    diff: str
    verdict: str | None  # Null under --list, and for what a budget left unrun.
    how: str | None
    by: str | None
    world: str | None
    baseline_hash: str | None
    hash: str | None
    divergence: DivergenceEntry | None
    reason: str | None  # What to do about a miss; why it timed out, is ignored or is an error.
    apart: NotRequired[bool]  # `baseline_hash` is of a run of `by` after other tests than usual.
    faced: NotRequired[FacedEntry]
    nearest: NotRequired[str]  # For a miss, the scenario that comes closest to it.
    noise: NotRequired[str]  # For a miss that is seldom worth acting on, what alone it changes.
    needs_threads: NotRequired[bool]  # It is a miss whose object no two threads or tasks share.
    accepted: NotRequired[str]  # For a miss that is accepted, and so `ignored`: why.
    guard: NotRequired[Guard | None]  # From `gate update`.
    accepted_as: NotRequired[str]  # The id under which it is accepted.
    resembles: NotRequired[str]  # The id of an accepted miss that it may be.
    known_miss: NotRequired[bool]  # It was not judged, and was missed when it last was.


class CheckEntry(TypedDict):
    """The result of one conformance check."""

    name: str
    passed: bool | None
    reason: str | None
    actions: list[str]


class SettingsEntry(TypedDict):
    """The settings that bear on the verdicts."""

    packages: list[str]
    runs: int
    seed: int | None
    world_seed: int
    oracle: str
    isolation: str
    pin: list[str]
    live: list[str]
    plugins: list[str]
    since: str | None
    fail_under: float | None
    test_trace_format: NotRequired[int]  # 1 where it is absent.


class ShardEntry(TypedDict):
    """Which part of a sharded run a report covers."""

    index: int  # From 1.
    count: int
    plan: str  # A digest of all that the shards of one run must share.
    positions: list[int]  # Of this shard's mutants in the whole list.


class TrendEntry(TypedDict):
    """The totals of one audit in the history."""

    id: int
    time: str  # ISO 8601, UTC.
    commit: str | None
    score: float | None
    caught: int
    missed: int
    passed: bool
    accepted: NotRequired[int]  # The misses that are left out of the score.
    judged: NotRequired[int]  # Of `mutants`. A budget may leave the rest.
    mutants: NotRequired[int]


class MissEntry(TypedDict):
    """A mutant that is or was missed."""

    id: str
    operator: str
    path: str
    line: int


class AuditEntry(TypedDict):
    """How an audit compares with those before it."""

    id: int
    time: str
    commit: str | None
    dirty: bool | None
    passed: bool
    fresh_world_seed: int
    new: list[MissEntry]  # Missed now, and not when last checked.
    fixed: list[MissEntry]  # Missed when last checked, and caught now.
    unrun: int  # Left for a later audit by the budget.
    stalled: NotRequired[bool]  # The budget was too small to make progress.
    trend: list[TrendEntry]  # Oldest first, ending with this audit.


class GateSummary(TypedDict):
    """What the score rests on."""

    entries: int | None  # Null if there is no gate.
    unguarded: list[str]  # The caught mutants that neither it nor plain pytest is known to catch.
    reasons: NotRequired[
        dict[str, str]
    ]  # For those of them that it cannot guard: why, and what to do.
    proved: NotRequired[int]  # How many entries a check proved again.


class Summary(TypedDict):
    """The number of mutants with each verdict, and the score."""

    verdicts: dict[str, int]
    caught: int
    missed: int
    score: float | None  # Percent caught; null when nothing counts.


class Report(TypedDict):
    """All that one command found."""

    format: int
    version: str
    command: str
    argv: list[str]  # What followed `mregtest` on the command line.
    exit_code: int
    settings: SettingsEntry
    few_runs: bool
    warnings: list[str]
    summary: Summary
    scenarios: list[ScenarioEntry]
    mutants: list[MutantEntry]
    checks: list[CheckEntry]
    operators: dict[str, str]  # Name to description, for each operator that was used.
    sources: dict[str, str]  # Path to text, for each file that has a mutant.
    stale_accepted: list[str]  # Ids of accepted misses that are gone or are now caught.
    timings: dict[str, float]
    work: dict[str, int]  # Mutants that were "run", "cached" or "pruned".
    subfolder: NotRequired[str]  # The project root, from the top of its git repository.
    gate: NotRequired[GateSummary]
    shard: NotRequired[ShardEntry]
    audit: NotRequired[AuditEntry]


def summarise(mutants: Collection[MutantEntry]) -> Summary:
    counts = Counter(mutant["verdict"] for mutant in mutants)
    caught = sum(counts[verdict] for verdict in CAUGHT)
    missed = sum(counts[verdict] for verdict in MISSED)
    missed += sum(mutant.get("known_miss", False) for mutant in mutants)
    return {
        "verdicts": {verdict: counts[verdict] for verdict in MUTANT_VERDICTS},
        "caught": caught,
        "missed": missed,
        "score": 100 * caught / (caught + missed) if caught + missed else None,
    }


def with_warnings(report: Report, warnings: Iterable[str]) -> Report:
    """Return the report with those of these warnings that it lacks."""
    return report | {"warnings": [*dict.fromkeys([*report["warnings"], *warnings])]}


def with_remarks(scenario: ScenarioEntry, *sentences: str) -> ScenarioEntry:
    """Return the scenario with these sentences after its reason."""
    if not sentences:
        return scenario
    reason = [scenario["reason"].removesuffix(".") + "."] if scenario["reason"] else []
    return scenario | {"reason": " ".join([*reason, *sentences])}


def is_failing(scenario: ScenarioEntry) -> bool:
    return scenario["verdict"] in FAILING_SCENARIO_VERDICTS
