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
from mregtest.model.errors import UsageError
from mregtest.model.mutant import Mutant
from mregtest.model.report import Report
from mregtest.model.scoring import score_audit
from mregtest.model.settings import Settings
from mregtest.mutation.accepted import apply_accepted, read_accepted
from mregtest.mutation.campaign import Campaign, campaign
from mregtest.mutation.command import chosen_mutants, judge, search_misses
from mregtest.mutation.config import MutationConfig
from mregtest.mutation.judging import Judgement
from mregtest.mutation.lookup import remember_mutants
from mregtest.mutation.selection import Selection
from mregtest.project.git import checkout_of


@dataclass
class Audited:
    report: Report
    packet: Written | None = None
    failures: list[str] = field(default_factory=list)  # What could not be stored, and why.


def audit(
    config: MutationConfig, argv: Sequence[str], recipe: Recipe, order: Order | None
) -> Audited:
    started, seed = monotonic(), _fresh_seed(config.settings)
    settings = replace(config.settings, fresh_world_seed=seed)
    accepted, history = read_accepted(settings), History(config.store)
    ours = [*settings.outputs.values(), *(order.files if order else ())]
    checkout = checkout_of(settings.root, apart_from=ours)
    selection = Selection(replace(config, settings=settings))
    with campaign(selection.config, keep_traces=order is not None) as stages:
        mutants, found = chosen_mutants(stages, selection), stages.discovery.mutants
        gated, judgement, unrun = check_stability(stages), Judgement(), 0
        if stages.baseline.refusal is None:
            judgement = _judge(stages, mutants, history, started)
            unrun = len(mutants) - len(judgement.verdicts)
        report = stages.report("audit", mutants, judgement)
        apply_stability(report, gated)
        warn_of_few_runs(report)
        add_uncollected_files(report, stages)
        selection.mark(report, found)
        apply_accepted(report, accepted, selection.config, {mutant.id for mutant in found})
        score_audit(report)
        unchecked = [
            it for it in history.describe(report, checkout, seed, unrun) if it not in accepted
        ]
        if not settings.shard:
            report["warnings"] += unchecked_warning(unchecked)
        traces = stages.runner.pool.workspace.trace_path
        obstacles = sealing_obstacles(report, traces, unchecked) if order else []
        warn_if_unsealed(report, order, obstacles)
        report["argv"] = list(argv)
        report["timings"]["total"] = round(monotonic() - started, 3)
        remember_mutants(config.store, report, judged=True)
        return _stored(report, history, order, recipe, stages, obstacles)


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
    stages: Campaign,
    obstacles: list[str],
) -> Audited:
    """A disk that filled up during the night must not cost the report as well."""
    audited = Audited(report)
    try:
        if stages.settings.shard:
            stages.config.progress.note(
                "A shard is not kept in the history until `mregtest merge`."
            )
        else:
            history.add(report)
    except UsageError as error:
        audited.failures.append(f"this audit was not kept in the history: {error}")
    try:
        if order:
            provenance = provenance_of(report, stages, recipe)
            traces = stages.runner.pool.workspace.trace_path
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


def _judge(stages: Campaign, mutants: list[Mutant], history: History, started: float) -> Judgement:
    budget = stages.settings.budget
    if budget is None:
        judgement = judge(stages, mutants)
    else:
        queue = _queue(stages, mutants, history)
        judgement = judge_until(started + budget, queue, partial(judge, stages))
    if budget is None or monotonic() < started + budget:
        search_misses(stages, [it for it in mutants if it.id in judgement.verdicts], judgement)
    return judgement


def _queue(stages: Campaign, mutants: list[Mutant], history: History) -> list[Mutant]:
    ledger = history.ledger(stages.listing("audit", mutants))
    if not history.points():
        # With no audit to compare with, git may still know what was changed last.
        for ref in ("HEAD~", "HEAD"):
            with suppress(UsageError):
                recent = replace(stages.settings, since=ref, shard=None)
                for mutant in Selection(replace(stages.config, settings=recent)).pick(mutants):
                    ledger[mutant.id] = ledger[mutant.id]._replace(changed=True)
                break
    return by_urgency(mutants, ledger)
