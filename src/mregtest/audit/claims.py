"""What an audit establishes. Sealing and `verify` derive it from the evidence in the same way."""

import io
from collections.abc import Callable
from functools import lru_cache
from typing import TypedDict

from mregtest.audit.archive import Rejected
from mregtest.model.comparison.divergence import first_divergence
from mregtest.model.report import MISSED, MutantEntry, Report, ScenarioEntry, summarise
from mregtest.model.scoring import blocks_audit
from mregtest.model.settings import ENOUGH_RUNS
from mregtest.model.trace import trace_hash
from mregtest.mutation.accepted import is_accepted

_OUTCOME_ALONE = b'["outcome","passed"]\n'


class StableClaim(TypedDict):
    scenario: str
    hash: str
    worlds: list[str]


class FlaggedClaim(TypedDict):
    mutant: str
    by: str | None
    world: str | None
    baseline_hash: str | None
    hash: str | None


class Claims(TypedDict):
    stable: list[StableClaim]
    flagged: list[FlaggedClaim]
    timeout: list[str]
    accepted: list[str]
    unrun: list[str]


def claims_of(report: Report) -> Claims:
    mutants = report["mutants"]
    return {
        "stable": [
            {"scenario": it["name"], "hash": it["hashes"][0], "worlds": it["worlds"]}
            for it in stable_scenarios(report)
        ],
        "flagged": [
            {
                "mutant": it["id"],
                "by": it["by"],
                "world": it["world"],
                "baseline_hash": it["baseline_hash"],
                "hash": it["hash"],
            }
            for it in flagged_mutants(report)
        ],
        "timeout": [it["id"] for it in mutants if it["verdict"] == "timeout"],
        "accepted": [it["id"] for it in mutants if is_accepted(it)],
        "unrun": [it["id"] for it in mutants if it["verdict"] is None],
    }


def stable_scenarios(report: Report) -> list[ScenarioEntry]:
    return [it for it in report["scenarios"] if it["verdict"] == "stable" and it["hashes"]]


def flagged_mutants(report: Report) -> list[MutantEntry]:
    return [it for it in report["mutants"] if it["verdict"] == "flagged"]


def fixed_runs(report: Report, scenario: ScenarioEntry) -> int:
    """Fresh worlds differ from night to night, so they do not make up for too few runs."""
    prefix = f"{report['settings']['world_seed']}:"
    return len({world for world in scenario["worlds"] if world.startswith(prefix)})


def unmet_conditions(report: Report) -> list[str]:
    """Why this audit may not be sealed."""
    stable, summary = stable_scenarios(report), summarise(report["mutants"])
    unmet = [f"{it['name']} is {it['verdict']}" for it in report["scenarios"] if blocks_audit(it)]
    if not stable:
        unmet.append("no scenario is stable")
    elif (runs := min(fixed_runs(report, it) for it in stable)) < ENOUGH_RUNS:
        unmet.append(f"a seal needs at least {ENOUGH_RUNS} runs, and the baseline has {runs}")
    if not summary["verdicts"]["flagged"]:
        unmet.append("no mutant was flagged")
    for verdicts, what in ((MISSED, "misses that are not accepted"), (["error"], "errors")):
        if count := sum(summary["verdicts"][verdict] for verdict in verdicts):
            unmet.append(f"it has {what} ({count})")
    if not unmet and not ("audit" in report and report["audit"]["passed"]):
        unmet.append("the audit failed")
    return unmet


def check_evidence(report: Report, read_trace: Callable[[str], bytes]) -> None:
    """Raises Rejected unless the traces bear out each stable and each flagged verdict."""

    @lru_cache(maxsize=4)
    def trace(digest: str) -> bytes:
        if trace_hash(content := read_trace(digest)) != digest:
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
    for mutant in sorted(flagged_mutants(report), key=lambda it: it["by"] or ""):
        if fault := _flaw(mutant, scenarios.get(mutant["by"] or ""), trace, by_trace):
            raise Rejected(f"mutant {mutant['id']} is called flagged, but {fault}")


def _flaw(
    mutant: MutantEntry,
    scenario: ScenarioEntry | None,
    trace: Callable[[str], bytes],
    by_trace: bool,
) -> str | None:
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
    # Of a test that varies, the report has only the last call in each world.
    if by_trace and scenario["verdict"] == "stable" and scenario["trust"] == "trace":
        whole = trace(scenario["hashes"][0]) if scenario["hashes"] else b""
        if not (whole.startswith(before) if is_test else whole == before):
            return f"its baseline is not the trace of {scenario['name']}"
    return None
