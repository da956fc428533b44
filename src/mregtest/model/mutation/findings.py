"""Reads what a run of a mutant showed, and turns that into a verdict with its evidence."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, Protocol

from mregtest.model.comparison.divergence import event_divergence, first_divergence
from mregtest.model.mutation.baseline import WorldBaseline
from mregtest.model.requests import ANYTHING, OUTCOME_ONLY, Step
from mregtest.model.results import RunResult
from mregtest.model.trace import event_line, trace_hash
from mregtest.model.verdicts import Flagged, TimedOut

_REFUSED_WRITE = "refused write"
_EXCEPTION_NAME = re.compile(r"^(?:E\s+)?([A-Za-z_][\w.]*(?:Error|Exception|Exit|Warning))\b", re.M)


class TraceStore(Protocol):
    """Traces by their hash."""

    def trace_lines(self, digest: str) -> Iterator[bytes]: ...

    def store_trace(self, trace: bytes) -> str: ...


@dataclass(frozen=True)
class Finding:
    """The first sign that a run was not the baseline's. It counts only once it is confirmed."""

    position: int  # Among the steps that were asked for. -1 is loading.
    step: Step
    limit: str | None = None
    event: int = 0
    actual: bytes | None = None  # The event that differed.
    digest: str | None = None  # Or the hash of the whole trace, for a scenario that is no test.


def finding_in(run: RunResult, steps: Sequence[Step], baseline: WorldBaseline) -> Finding | None:
    """Return the first sign that the run of these steps was not the baseline's, if there is one."""
    finding = _import_error_in(run, steps, baseline) or _difference_in(run, steps)
    for refused_at, path in sorted(run.refused.items()):
        position = min(refused_at, len(steps) - 1)
        step = _step_at(steps, position)
        if step.expected != ANYTHING and (finding is None or position <= finding.position):
            event = finding.event if finding and finding.position == position else 0
            return Finding(position, step, event=event, actual=event_line(_REFUSED_WRITE, path))
    return finding


def _step_at(steps: Sequence[Step], position: int) -> Step:
    """Return the step at a position. What happens while loading goes to the first trusted one."""
    if position >= 0:
        return steps[position]
    return next((step for step in steps if step.expected != ANYTHING), steps[0])


def _import_error_in(
    run: RunResult, steps: Sequence[Step], baseline: WorldBaseline
) -> Finding | None:
    problems = run.loaded["problems"] if run.loaded else {}
    new_problems = sorted(problems.keys() - baseline.load_problems)
    if not new_problems or run.limit:
        return None
    names = _EXCEPTION_NAME.findall(problems[new_problems[0]]) or _EXCEPTION_NAME.findall(run.log)
    line = json.dumps(["exception", {"at import": names[-1] if names else "an error"}])
    return Finding(-1, _step_at(steps, -1), actual=line.encode() + b"\n")


def _difference_in(run: RunResult, steps: Sequence[Step]) -> Finding | None:
    if difference := run.difference:
        position, actual = difference["position"], difference["actual"]
        # A position past the last step is that of a test which only the mutant brought about.
        step = steps[position] if position < len(steps) else Step(difference["name"], OUTCOME_ONLY)
        line = None if actual is None else actual.encode(errors="surrogatepass")
        return Finding(position, step, event=difference["event"], actual=line)
    if run.limit or run.died:
        position = min(run.position, len(steps) - 1)
        return Finding(position, _step_at(steps, position), run.limit, actual=run.ending_trace)
    for position, (result, step) in enumerate(zip(run.results, steps, strict=False)):
        if result["hash"] != step.expected:
            return Finding(position, step, digest=result["hash"])
    return None


def verdict_of(
    finding: Finding, baseline: WorldBaseline, traces: TraceStore, *, keeps_traces: bool
) -> Flagged | TimedOut:
    """Return the verdict of a confirmed finding. With `keeps_traces`, both traces are stored."""
    name = baseline.group.source.full_name(finding.step.name)
    world, expected = baseline.world, finding.step.expected
    if finding.limit:
        where = "importing it" if finding.position < 0 else name
        limit = finding.limit.removesuffix("s")
        return TimedOut(f"{where} ran past its {limit} limit in world {world}.")
    assert expected is not None
    if not baseline.group.is_tests:
        digest = finding.digest or traces.store_trace(finding.actual or b"")
        divergence = first_divergence(
            traces.trace_lines(expected), traces.trace_lines(digest), run=world.index
        )
        assert divergence is not None
        was = next(islice(traces.trace_lines(expected), divergence.event, None), None)
        now = next(islice(traces.trace_lines(digest), divergence.event, None), None)
        return Flagged(_how(was, now), name, str(world), expected, digest, divergence)

    # A test stops at its first event that differs, so both hashes cover the trace up to there.
    if expected in (OUTCOME_ONLY, ANYTHING):
        lines = [event_line("outcome", "passed")]
    else:
        lines = list(islice(traces.trace_lines(expected), finding.event + 1))
    was = lines[finding.event] if finding.event < len(lines) else None
    digest_of = traces.store_trace if keeps_traces else trace_hash
    return Flagged(
        _how(was, finding.actual),
        name,
        str(world),
        digest_of(b"".join(lines)),
        digest_of(b"".join([*lines[: finding.event], finding.actual or b""])),
        event_divergence(was, finding.actual, run=world.index, event=finding.event),
    )


def _how(
    expected: bytes | None, actual: bytes | None
) -> Literal["trace", "assertion", "exception"]:
    """Return how the mutant showed, going by the first event that differed."""
    if actual is None:
        return "trace"
    if actual.startswith(b'["outcome",') and b"failed" in actual:
        return "assertion" if b'"AssertionError"' in actual else "exception"
    for opening in (b'["raise",', b'["exception",'):
        if actual.startswith(opening) and not (expected or b"").startswith(opening):
            return "assertion" if b'"AssertionError"' in actual[:200] else "exception"
    stopped = (b'["exit",', b'["%s",' % _REFUSED_WRITE.encode())
    return "exception" if actual.startswith(stopped) else "trace"
