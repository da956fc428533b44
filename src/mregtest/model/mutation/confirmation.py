"""What it takes for a finding to count against a mutant.

A finding may come from a flaky test, or from the way in which the mutant was loaded. So the same
steps are run under a control: a mutant that changes nothing, loaded in the same way.
"""

from collections.abc import Hashable, Sequence

from mregtest.model.mutant import Mutant
from mregtest.model.mutation.baseline import WorldBaseline
from mregtest.model.mutation.findings import Finding
from mregtest.model.requests import ANYTHING, OUTCOME_ONLY, Step

_CONTROLS_WHEN_UNSURE = 4
_WORLDS_THAT_SHOW_STABILITY = 5

_Trie = dict[Step, "_Trie"]


def can_count(finding: Finding) -> bool:
    """Return False for a finding in an untrusted test, which flags nothing even by hanging."""
    return finding.position < 0 or finding.step.expected != ANYTHING


def control_shakes(finding: Finding, baseline: WorldBaseline) -> Sequence[int]:
    """Return the shake of each control run that must be clean.

    One is enough for an outcome, or for a trace that was the same in many worlds. Any other trace
    may depend on the heap or the schedule, so it gets several.
    """
    group, world = baseline.group, baseline.world
    if not group.is_tests:
        return [1] if world.varies("address") and world.varies("schedule") else [0]
    trust = group.trust.get(finding.step.name)
    is_fully_trusted = trust is not None and trust.level == "trace"
    is_shown_stable = is_fully_trusted and len(group.worlds) >= _WORLDS_THAT_SHOW_STABILITY
    if finding.step.expected == OUTCOME_ONLY or is_shown_stable:
        return [1]
    return range(1, 1 + _CONTROLS_WHEN_UNSURE)


def needs_second_run(
    finding: Finding, mutant: Mutant, baseline: WorldBaseline, touched: set[str], *, died: bool
) -> bool:
    """Return True if the finding must repeat before the mutant counts as caught.

    A mutant that adds a race is exempt, because it fails only in some runs. So is a single world
    with nothing in it that could go differently.
    """
    adds_a_race = "schedule" in (mutant.axes or ()) and "schedule" in touched
    if finding.limit or adds_a_race:
        return False
    calls = baseline.run.calls.get(finding.step.name, ())
    is_risky = any(
        "schedule" in call["touched"] or call["python"] or call["shared"] for call in calls
    )
    return is_risky or died or bool(baseline.world.live) or len(baseline.group.worlds) > 1


def with_less_trust(steps: Sequence[Step], finding: Finding) -> list[Step]:
    """Return the steps with less expected of the one that failed its control.

    A trace gives way to the outcome, and the outcome to nothing. A test that ends its process or
    runs past a limit is left out.
    """
    step = finding.step
    if step.expected == ANYTHING or finding.limit:
        return [other for other in steps if other.name != step.name]
    relaxed = step._replace(expected=ANYTHING if step.expected == OUTCOME_ONLY else OUTCOME_ONLY)
    return [*steps[: finding.position], relaxed, *steps[finding.position + 1 :]]


class CleanControls:
    """The sequences of steps that a control run has passed, for each way of running them.

    Mutants of one function face the same tests first, so one control serves many of them.
    """

    def __init__(self) -> None:
        self._sequences: dict[Hashable, _Trie] = {}

    def add(self, conditions: Hashable, steps: Sequence[Step]) -> None:
        node = self._sequences.setdefault(conditions, {})
        for step in steps:
            node = node.setdefault(step, {})

    def cover(self, conditions: Hashable, steps: Sequence[Step]) -> bool:
        """Return True if a clean control under these conditions began with these steps."""
        node = self._sequences.get(conditions)
        for step in steps:
            if node is None:
                return False
            node = node.get(step)
        return node is not None
