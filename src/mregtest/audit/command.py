"""The `audit` command."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic

from mregtest.audit.archive import Rejected
from mregtest.audit.budget import by_urgency, judge_until
from mregtest.audit.history import History, unchecked_warning
from mregtest.audit.packet import Order, Written, sealing_obstacles, write_packet
from mregtest.audit.provenance import Recipe, provenance_of
from mregtest.audit.stability import (
    add_uncollected_files,
    apply_stability,
    check_stability,
    warn_of_few_runs,
)
from mregtest.engine.pool import WorkerPool
from mregtest.model.errors import UsageError
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.baseline import Baseline
from mregtest.model.mutation.decision import Decisions
from mregtest.model.report import Report
from mregtest.model.scoring import score_audit
from mregtest.model.settings import Settings
from mregtest.mutation.accepted import apply_accepted, read_accepted
from mregtest.mutation.baseline import run_baseline
from mregtest.mutation.command import JudgeMutants, judge_mutants
from mregtest.mutation.config import MutationConfig, open_pool
from mregtest.mutation.lookup import remember_mutants
from mregtest.mutation.report import build_report
from mregtest.mutation.search import search_misses
from mregtest.mutation.selection import Selection, find_mutants, in_changed_lines
from mregtest.project.files import shown_path
from mregtest.project.git import checkout_of
from mregtest.project.since import changed_lines


@dataclass
class Audited:
    report: Report
    packet: Written | None = None
    failures: list[str] = field(default_factory=list)  # What could not be stored, and why.


def audit(
    config: MutationConfig,
    argv: Sequence[str],
    recipe: Recipe,
    order: Order | None,
    judge: JudgeMutants = judge_mutants,
) -> Audited:
    started, seed = monotonic(), _fresh_seed(config.settings)
    settings = replace(config.settings, fresh_world_seed=seed)
    accepted, history = read_accepted(settings), History(config.store)
    ours = [*settings.outputs.values(), *(order.files if order else ())]
    checkout = checkout_of(settings.root, apart_from=ours)
    config = replace(config, settings=settings, keeps_traces=order is not None)
    selection = find_mutants(config)
    with open_pool(config) as pool:
        mutants, baseline = selection.mutants, run_baseline(pool, config)
        gated, judgement, unrun = check_stability(pool, config, baseline), Decisions(), 0
        if baseline.refusal is None:
            judgement = _judge(pool, config, baseline, selection, history, started, judge)
            unrun = len(mutants) - len(judgement.verdicts)
        report = build_report("audit", config, selection, baseline, judgement)
        apply_stability(report, gated)
        warn_of_few_runs(report)
        add_uncollected_files(report, config, baseline)
        apply_accepted(report, accepted, settings.root, selection.searched, selection.found_ids)
        score_audit(report)
        unchecked = [
            it for it in history.describe(report, checkout, seed, unrun) if it not in accepted
        ]
        if not settings.shard:
            report["warnings"] += unchecked_warning(unchecked)
        traces = pool.workspace.trace_path
        obstacles = sealing_obstacles(report, traces, unchecked) if order else []
        warn_if_unsealed(report, order, obstacles)
        report["argv"] = list(argv)
        report["timings"]["total"] = round(monotonic() - started, 3)
        remember_mutants(config.store, report, judged=True)
        return _stored(report, history, order, recipe, pool, config, obstacles)


def warn_if_unsealed(report: Report, order: Order | None, obstacles: Sequence[str]) -> None:
    """Fail the command, with the reasons, if a seal was asked for and cannot be given."""
    if order and order.key and obstacles:
        report["warnings"].append(f"The packet is not sealed: {'; '.join(obstacles)}.")
        report["exit_code"] = report["exit_code"] or 1


def _stored(
    report: Report,
    history: History,
    order: Order | None,
    recipe: Recipe,
    pool: WorkerPool,
    config: MutationConfig,
    obstacles: list[str],
) -> Audited:
    """A disk that filled up during the night must not cost the report as well."""
    audited = Audited(report)
    try:
        if config.settings.shard:
            config.progress.note("A shard is not kept in the history until `mregtest merge`.")
        else:
            history.add(report)
    except UsageError as error:
        audited.failures.append(f"this audit was not kept in the history: {error}")
    try:
        if order:
            provenance = provenance_of(report, config, recipe)
            traces = pool.workspace.trace_path
            audited.packet = write_packet(order, report, provenance, traces, obstacles)
    except (UsageError, Rejected) as error:
        audited.failures.append(f"the packet was not written: {error}")
    return audited


def _fresh_seed(settings: Settings) -> int:
    if settings.fresh_world_seed == settings.world_seed:
        raise UsageError("--fresh-world-seed equals the seed of the fixed worlds. Choose another.")
    if settings.fresh_world_seed is not None:
        return settings.fresh_world_seed
    return abs(settings.world_seed) + 1 + secrets.randbelow(10**9)


def _judge(
    pool: WorkerPool,
    config: MutationConfig,
    baseline: Baseline,
    selection: Selection,
    history: History,
    started: float,
    judge: JudgeMutants,
) -> Decisions:
    mutants = selection.mutants
    budget = config.settings.budget
    if budget is None:
        judgement = judge(pool, config, baseline, mutants)
    else:
        queue = _queue(config, selection, history)
        judgement = judge_until(started + budget, queue, partial(judge, pool, config, baseline))
    if budget is None or monotonic() < started + budget:
        search_misses(
            pool, config, baseline, [it for it in mutants if it.id in judgement.verdicts], judgement
        )
    return judgement


def _queue(config: MutationConfig, selection: Selection, history: History) -> list[Mutant]:
    mutants, root = selection.mutants, config.settings.root
    ledger = history.ledger(build_report("audit", config, selection, None, Decisions()))
    if not history.points():
        # With no audit to compare with, git may still know what was changed last.
        for ref in ("HEAD~", "HEAD"):
            with suppress(UsageError):
                lines = changed_lines(root, ref, config.files)
                changed = {shown_path(file, root): lines[file] for file in lines}
                for mutant in in_changed_lines(mutants, changed):
                    ledger[mutant.id] = ledger[mutant.id]._replace(changed=True)
                break
    return by_urgency(mutants, ledger)
