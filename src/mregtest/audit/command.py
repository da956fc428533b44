"""The `audit` command: the stability check and the mutants, compared with earlier audits."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic

from mregtest.audit.archive import Rejected
from mregtest.audit.budget import (
    STALLED_WARNING,
    has_no_new_verdict,
    judge_until,
    most_urgent_first,
)
from mregtest.audit.changed_tests import replay_changed_tests
from mregtest.audit.history import History, unchecked_warning
from mregtest.audit.packet import (
    PacketRequest,
    WrittenPacket,
    sealing_obstacles,
    warn_if_unsealed,
    write_packet,
)
from mregtest.audit.provenance import Recipe, provenance_of
from mregtest.audit.stability import (
    add_causes,
    add_gate_failures,
    add_stability,
    check_stability,
    require_acceptance,
)
from mregtest.engine.pool import WorkerPool
from mregtest.gate.check import check_gate
from mregtest.model.errors import UsageError
from mregtest.model.mutation.decision import Decisions
from mregtest.model.report import Report
from mregtest.model.scoring import score_audit
from mregtest.model.settings import Settings
from mregtest.mutation.accepted import read_accepted
from mregtest.mutation.baseline import BaselineRuns
from mregtest.mutation.config import MutationConfig, open_pool
from mregtest.mutation.judging import JudgeMutants, judge_mutants
from mregtest.mutation.lookup import remember_mutants
from mregtest.mutation.report import build_report
from mregtest.mutation.search import search_misses
from mregtest.mutation.selection import Selection, find_mutants
from mregtest.project.gate_lock import read_lock
from mregtest.project.git import checkout_of


@dataclass
class AuditResult:
    """The report of an audit or a merge, and what became of its packet."""

    report: Report
    packet: WrittenPacket | None = None
    failures: list[str] = field(default_factory=list)  # What could not be stored, and why.


def audit(
    config: MutationConfig,
    argv: Sequence[str],
    recipe: Recipe,
    packet: PacketRequest | None,
    judge: JudgeMutants = judge_mutants,
) -> AuditResult:
    """Run an audit, add it to the history, and write its packet if one was asked for.

    `judge` is replaced when the mutants are to run on a cluster.
    """
    started, fresh_seed = monotonic(), _fresh_world_seed(config.settings)
    settings = replace(config.settings, fresh_world_seed=fresh_seed)
    config = replace(config, settings=settings, keeps_traces=packet is not None)
    accepted, history = read_accepted(settings), History(config.store)
    own_files = [*settings.outputs.values(), *(packet.files if packet else ())]
    checkout = checkout_of(settings.root, apart_from=own_files)
    lock = read_lock(settings)
    selection = find_mutants(config)
    checked_gate = check_gate(settings, lock) if lock else None

    # The pool stays open to the end, because its workspace holds the traces for the packet.
    with open_pool(config) as pool:
        # A packet vouches for every test, whichever code has changed.
        runs = BaselineRuns(pool, config, full=settings.since is None or packet is not None)
        replay_changed_tests(config, runs)
        checked_scenarios = check_stability(pool, config, runs.baseline)
        decisions, unrun, late = Decisions(), 0, False
        if runs.baseline.refusal is None:
            late = settings.budget is not None and monotonic() > started + settings.budget
            decisions = _judge_in_budget(pool, config, runs, selection, history, started, judge)
            unrun = len(selection.mutants) - len(decisions.verdicts)

        baseline = runs.baseline
        report = build_report("audit", config, selection, baseline, decisions)
        add_stability(report, checked_scenarios, config, baseline)
        selection.apply_accepted(report, accepted, settings.root)
        require_acceptance(report)
        add_causes(pool, config, baseline, report)
        if checked_gate is not None:
            add_gate_failures(report, checked_gate)
        history.add_what_was_known(report)
        stalled = bool(unrun) and (late or has_no_new_verdict(report))
        report["warnings"] += [STALLED_WARNING] * stalled
        score_audit(report, stalled=stalled)

        unchecked = history.describe(report, checkout, fresh_seed, unrun, stalled=stalled)
        if not settings.shard:
            report["warnings"] += unchecked_warning(unchecked)
        traces = pool.workspace.trace_path
        obstacles = sealing_obstacles(report, traces, unchecked) if packet else []
        warn_if_unsealed(report, packet, obstacles)
        report["argv"] = list(argv)
        report["timings"]["total"] = round(monotonic() - started, 3)

        # A disk that filled up during the night must not cost the user the report as well.
        remember_mutants(config.store, report, judged=True)
        result = AuditResult(report)
        try:
            _add_to_history(config, history, report)
        except UsageError as error:
            result.failures.append(f"this audit was not kept in the history: {error}")
        try:
            if packet:
                provenance = provenance_of(report, config, recipe)
                result.packet = write_packet(packet, report, provenance, traces, obstacles)
        except (UsageError, Rejected) as error:
            result.failures.append(f"the packet was not written: {error}")
        return result


def _fresh_world_seed(settings: Settings) -> int:
    """Return the seed of the worlds that an audit adds: the user's, or else a random one."""
    if settings.fresh_world_seed == settings.world_seed:
        raise UsageError("--fresh-world-seed equals the seed of the fixed worlds. Choose another.")
    if settings.fresh_world_seed is not None:
        return settings.fresh_world_seed
    return abs(settings.world_seed) + 1 + secrets.randbelow(10**9)


def _judge_in_budget(
    pool: WorkerPool,
    config: MutationConfig,
    runs: BaselineRuns,
    selection: Selection,
    history: History,
    started: float,
    judge: JudgeMutants,
) -> Decisions:
    """Judge all the mutants, or as many as `--budget` allows, and then run `--search`."""
    budget = config.settings.budget
    if budget is None:
        decisions = judge(pool, config, runs, selection.mutants)
    else:
        mutants = most_urgent_first(config, selection, history)
        decisions = judge_until(started + budget, mutants, partial(judge, pool, config, runs))
    if budget is None or monotonic() < started + budget:
        search_misses(pool, config, runs.baseline, selection.mutants, decisions)
    return decisions


def _add_to_history(config: MutationConfig, history: History, report: Report) -> None:
    if config.settings.shard:
        config.progress.note("A shard is not kept in the history until `mregtest merge`.")
    else:
        history.add(report)
