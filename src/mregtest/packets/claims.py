"""Derives what an audit establishes, and checks that against its evidence.

Sealing and `verify` both use these functions, so they cannot disagree.
"""

import io
from collections.abc import Callable
from functools import lru_cache
from typing import TypedDict

from mregtest.audit.stability_check import fixed_runs
from mregtest.packets.archive import Rejected
from mregtest.project.settings import ENOUGH_RUNS
from mregtest.reports.schema import MISSED, MutantEntry, Report, ScenarioEntry, summarise
from mregtest.reports.scoring import blocks_audit
from mregtest.trace.comparison.divergence import first_divergence
from mregtest.trace.lines import trace_hash

# The trace of a passing test that varies, as the evidence that it fails under a mutant.
_OUTCOME_ALONE = b'["outcome","passed"]\n'


class StableClaim(TypedDict):
    """The claim that a scenario gave one hash in all of these worlds."""

    scenario: str
    hash: str
    worlds: list[str]


class FlaggedClaim(TypedDict):
    """The claim that a mutant changed the trace of a scenario in one world."""

    mutant: str
    by: str | None
    world: str | None
    baseline_hash: str | None
    hash: str | None


class Claims(TypedDict):
    """All that a seal signs. The last three fields are lists of mutant ids."""

    stable: list[StableClaim]
    flagged: list[FlaggedClaim]
    timeout: list[str]
    accepted: list[str]
    unrun: list[str]


def claims_of(report: Report) -> Claims:
    mutants = report["mutants"]
    return {
        "stable": [
            {"scenario": entry["name"], "hash": entry["hashes"][0], "worlds": entry["worlds"]}
            for entry in stable_scenarios(report)
        ],
        "flagged": [
            {
                "mutant": mutant["id"],
                "by": mutant["by"],
                "world": mutant["world"],
                "baseline_hash": mutant["baseline_hash"],
                "hash": mutant["hash"],
            }
            for mutant in flagged_mutants(report)
        ],
        "timeout": [mutant["id"] for mutant in mutants if mutant["verdict"] == "timeout"],
        "accepted": [mutant["id"] for mutant in mutants if "accepted" in mutant],
        "unrun": [mutant["id"] for mutant in mutants if mutant["verdict"] is None],
    }


def stable_scenarios(report: Report) -> list[ScenarioEntry]:
    return [
        entry for entry in report["scenarios"] if entry["verdict"] == "stable" and entry["hashes"]
    ]


def flagged_mutants(report: Report) -> list[MutantEntry]:
    return [mutant for mutant in report["mutants"] if mutant["verdict"] == "flagged"]


def unmet_conditions(report: Report) -> list[str]:
    """Return the reasons why this audit may not be sealed, if there are any."""
    stable = stable_scenarios(report)
    summary = summarise(report["mutants"])
    blocking = filter(blocks_audit, report["scenarios"])
    unmet = [f"{scenario['name']} is {scenario['verdict']}" for scenario in blocking]
    if stable:
        runs = min(fixed_runs(report, scenario) for scenario in stable)
        if runs < ENOUGH_RUNS:
            unmet.append(f"a seal needs at least {ENOUGH_RUNS} runs, and the baseline has {runs}")
    else:
        unmet.append("no scenario is stable")
    if not summary["verdicts"]["flagged"]:
        unmet.append("no mutant was flagged")
    for verdicts, what in ((MISSED, "misses that are not accepted"), (["error"], "errors")):
        count = sum(summary["verdicts"][verdict] for verdict in verdicts)
        if count:
            unmet.append(f"it has {what} ({count})")
    if not unmet and not ("audit" in report and report["audit"]["passed"]):
        unmet.append("the audit failed")
    return unmet


def check_evidence(report: Report, read_trace: Callable[[str], bytes]) -> None:
    """Raise Rejected unless the traces support each stable and each flagged verdict."""

    @lru_cache(maxsize=4)
    def trace(digest: str) -> bytes:
        content = read_trace(digest)
        if trace_hash(content) != digest:
            raise Rejected(f"the trace {digest} does not have that hash")
        return content

    counted = summarise(report["mutants"])
    if any(
        report["summary"].get(name) != counted.get(name) for name in ("caught", "missed", "score")
    ):
        raise Rejected("the summary of its report does not follow from the verdicts")
    for scenario in stable_scenarios(report):
        if len(set(scenario["hashes"])) > 1:
            raise Rejected(f"{scenario['name']} is called stable, but its hashes differ")
        trace(scenario["hashes"][0])
    scenarios = {scenario["name"]: scenario for scenario in report["scenarios"]}
    by_trace = report["settings"]["oracle"] == "trace"
    # Mutants of one scenario share a baseline trace, so this order reads each trace once.
    for mutant in sorted(flagged_mutants(report), key=lambda mutant: mutant["by"] or ""):
        fault = _evidence_fault(mutant, scenarios.get(mutant["by"] or ""), trace, by_trace)
        if fault:
            raise Rejected(f"mutant {mutant['id']} is called flagged, but {fault}")


def _evidence_fault(
    mutant: MutantEntry,
    scenario: ScenarioEntry | None,
    trace: Callable[[str], bytes],
    by_trace: bool,
) -> str | None:
    """Return why the traces do not show that this mutant was flagged, or None if they do."""
    if not (scenario and mutant["baseline_hash"] and mutant["hash"] and mutant["divergence"]):
        return "it names no scenario or traces"
    before, after = trace(mutant["baseline_hash"]), trace(mutant["hash"])
    found = first_divergence(io.BytesIO(before), io.BytesIO(after), run=0)
    if found is None:
        return "its traces do not differ"
    is_test = scenario["kind"] == "test"
    if is_test and before == _OUTCOME_ALONE:
        return None
    if found.event != mutant["divergence"]["event"]:
        return f"its traces first differ at event {found.event}, not where the report says"
    # Only a stable scenario can be checked further. For a test that varies, the report holds
    # only the trace of its last call in each world.
    if by_trace and scenario["verdict"] == "stable" and scenario["trust"] == "trace":
        if is_test and mutant.get("apart"):
            return None
        whole = trace(scenario["hashes"][0]) if scenario["hashes"] else b""
        matches = whole.startswith(before) if is_test else whole == before
        if not matches:
            return f"its baseline is not the trace of {scenario['name']}"
    return None
