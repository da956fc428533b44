"""Reads what a run of a mutant showed, and turns it into a verdict with its evidence."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from mregtest.engine.workspace import Workspace
from mregtest.model.comparison.divergence import event_divergence, first_divergence
from mregtest.model.requests import ANYTHING, OUTCOME_ONLY, Step
from mregtest.model.results import RunResult
from mregtest.model.trace import trace_hash
from mregtest.model.verdicts import Flagged, TimedOut
from mregtest.mutation.baseline import WorldBaseline

_PASSED = b'["outcome","passed"]\n'
_REFUSED_WRITE = "refused write"
_EXCEPTION_NAME = re.compile(r"^(?:E\s+)?([A-Za-z_][\w.]*(?:Error|Exception|Exit|Warning))\b", re.M)

How = Literal["trace", "assertion", "exception"]


@dataclass(frozen=True)
class Finding:
    """The first sign that a run was not the baseline's."""

    position: int  # Among the steps that were asked for; -1 is loading.
    step: Step
    limit: str | None = None
    event: int = 0
    actual: bytes | None = None  # The event that differed.
    digest: str | None = None  # Or the whole trace, of a scenario that is not a test.


def finding_in(
    execution: RunResult, steps: Sequence[Step], world_baseline: WorldBaseline
) -> Finding | None:
    """Return the first sign that the run was not the baseline's, if there is one."""
    first = next((step for step in steps if step.expected != ANYTHING), steps[0])
    finding = _difference_in(execution, steps, first, world_baseline)
    for position, path in sorted(execution.refused.items()):
        at = min(position, len(steps) - 1)
        step = steps[at] if at >= 0 else first
        if step.expected != ANYTHING and (finding is None or at <= finding.position):
            event = finding.event if finding and finding.position == at else 0
            line = json.dumps([_REFUSED_WRITE, path], separators=(",", ":")).encode() + b"\n"
            return Finding(at, step, event=event, actual=line)
    return finding


def _difference_in(
    execution: RunResult, steps: Sequence[Step], first: Step, world_baseline: WorldBaseline
) -> Finding | None:
    problems = execution.loaded["problems"] if execution.loaded else {}
    if fresh := [
        problems[where] for where in sorted(problems.keys() - world_baseline.load_problems)
    ]:
        names = _EXCEPTION_NAME.findall(fresh[0]) or _EXCEPTION_NAME.findall(execution.log)
        line = json.dumps(["exception", {"at import": names[-1] if names else "an error"}])
        if not execution.limit:
            return Finding(-1, first, actual=line.encode() + b"\n")
    if found := execution.difference:
        at, actual = found["position"], found["actual"]
        step = steps[at] if at < len(steps) else Step(found["name"], OUTCOME_ONLY)
        line_bytes = None if actual is None else actual.encode(errors="surrogatepass")
        return Finding(at, step, event=found["event"], actual=line_bytes)
    if execution.limit or execution.died:
        at = min(execution.position, len(steps) - 1)
        step = steps[at] if at >= 0 else first
        return Finding(at, step, execution.limit, actual=execution.ending_trace)
    for at, (result, step) in enumerate(zip(execution.results, steps, strict=False)):
        if result["hash"] != step.expected:
            return Finding(at, step, digest=result["hash"])
    return None


def verdict_of(
    finding: Finding, world_baseline: WorldBaseline, workspace: Workspace, *, keep_traces: bool
) -> Flagged | TimedOut:
    name = world_baseline.suite.source.full_name(finding.step.name)
    world, expected = world_baseline.world, finding.step.expected
    if finding.limit:
        where = "importing it" if finding.position < 0 else name
        return TimedOut(
            f"{where} ran past its {finding.limit.removesuffix('s')} limit in world {world}."
        )
    assert expected is not None
    if not world_baseline.suite.is_tests:
        digest = finding.digest or workspace.store_trace(finding.actual or b"")
        divergence = first_divergence(
            workspace.trace_lines(expected), workspace.trace_lines(digest), run=world.index
        )
        assert divergence is not None
        was, now = (
            next(islice(workspace.trace_lines(it), divergence.event, None), None)
            for it in (expected, digest)
        )
        return Flagged(_how(was, now), name, str(world), expected, digest, divergence)
    lines = [_PASSED] if expected in (OUTCOME_ONLY, ANYTHING) else workspace.trace_lines(expected)
    prefix = list(islice(lines, finding.event + 1))
    was = prefix[finding.event] if finding.event < len(prefix) else None
    digest_of = workspace.store_trace if keep_traces else trace_hash
    return Flagged(
        _how(was, finding.actual),
        name,
        str(world),
        digest_of(b"".join(prefix)),
        digest_of(b"".join([*prefix[: finding.event], finding.actual or b""])),
        event_divergence(was, finding.actual, run=world.index, event=finding.event),
    )


def _how(expected: bytes | None, actual: bytes | None) -> How:
    if actual is None:
        return "trace"
    if actual.startswith(b'["outcome",') and b"failed" in actual:
        return "assertion" if b'"AssertionError"' in actual else "exception"
    for opening in (b'["raise",', b'["exception",'):
        if actual.startswith(opening) and not (expected or b"").startswith(opening):
            return "assertion" if b'"AssertionError"' in actual[:200] else "exception"
    stopped = (b'["exit",', b'["%s",' % _REFUSED_WRITE.encode())
    return "exception" if actual.startswith(stopped) else "trace"
