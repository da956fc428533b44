"""Outcomes of trials, each reused only while all that it rests on is unchanged."""

from dataclasses import asdict
from functools import cache
from typing import Any

from mregtest.model.trace import Divergence
from mregtest.model.verdicts import Errored, Flagged, TimedOut
from mregtest.mutation.baseline import Reference, Suite
from mregtest.mutation.fingerprints import Memory, digest
from mregtest.mutation.planning import Plan
from mregtest.mutation.trial import Outcome


class TrialCache:
    def __init__(self, memory: Memory, basis: str) -> None:
        self._memory = memory
        self._basis = basis
        self._reads_digest = cache(self._digest_reads)
        self._loading_digest = cache(self._digest_loading)
        self._step_digests = cache(self._digest_steps)

    def _digest_reads(self, suite: Suite) -> str:
        """Tests, config and data. The code under audit is followed function by function."""
        fingerprints = self._memory.fingerprints
        reads = [read for read in suite.reads if not fingerprints.is_audited(read)]
        return digest(suite.source, suite.group.request, fingerprints.of_all([*reads, "outline:"]))

    def _digest_loading(self, reference: Reference) -> str:
        ran = (f"code:{hit}" for hit in reference.load_hits if "::" in hit)
        loading = self._memory.fingerprints.of_all(ran)
        return digest(self._basis, self._reads_digest(reference.suite), reference.world, loading)

    def _digest_steps(self, reference: Reference) -> tuple[list[str], str]:
        each = [digest(step.name, step.expected) for step in reference.steps]
        return each, digest(each)

    def _key(self, plan: Plan) -> str:
        mutant, unit = plan.subject.mutant, plan.subject.place.unit
        each = self._step_digests(plan.reference)[0]
        return "trial:" + digest(
            self._loading_digest(plan.reference),
            (mutant.id, mutant.replacement, mutant.imports, mutant.axes),
            unit and self._memory.fingerprints.of(f"code:{unit.probe}"),
            "".join(each[at] for at in plan.likely),
            (plan.whole, plan.at_import),
        )

    def recall(self, plan: Plan) -> Outcome | None:
        stored = self._memory.recall(self._key(plan))
        if stored is None:
            return None
        every, fields, touched, rests_on = stored
        if every and every != self._step_digests(plan.reference)[1]:
            return None
        return Outcome(_verdict(fields), set(touched), set(rests_on))

    def remember(self, plan: Plan, outcome: Outcome) -> None:
        # A test that proved flaky may be sound next time, and may then catch the mutant.
        if isinstance(outcome.verdict, Errored) or outcome.set_aside:
            return
        fingerprints, known = self._memory.fingerprints, plan.reference.suite.reads
        reads = {it for it in outcome.rests_on - known if not fingerprints.is_audited(it)}
        every = outcome.ran_whole and self._step_digests(plan.reference)[1]
        fields = outcome.verdict and asdict(outcome.verdict)
        extra = [it for it in reads if not it.startswith("code:")]
        value = [every, fields, sorted(outcome.touched), extra]
        self._memory.remember(self._key(plan), reads, value)


def _verdict(fields: dict[str, Any] | None) -> Flagged | TimedOut | None:
    if fields is None:
        return None
    if "divergence" not in fields:
        return TimedOut(**fields)
    fields["divergence"] = Divergence(**fields["divergence"])
    return Flagged(**fields)
