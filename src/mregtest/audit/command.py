"""The `audit` command: the stability check and the mutants, compared with earlier audits."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Protocol

from mregtest._errors import UsageError
from mregtest.audit.budget import (
    STALLED_WARNING,
    has_no_new_verdict,
    judge_until,
    most_urgent_first,
)
from mregtest.audit.gate_findings import with_gate_failures
from mregtest.audit.history import History
from mregtest.audit.stability_check import (
    check_stability,
    requiring_acceptance,
    with_causes,
    with_stability,
)
from mregtest.audit.tests_to_replay import replay_changed_tests, replay_share
from mregtest.gate.check import check_gate
from mregtest.gate.coverage import with_gate_summary
from mregtest.gate.lock_file import read_lock
from mregtest.judge.config import MutationConfig
from mregtest.judge.decisions import Decisions
from mregtest.judge.judging import Judging, RunnerFor, open_judging, same_runner
from mregtest.mutate.accepted import read_accepted
from mregtest.mutate.lookup import remember_mutants
from mregtest.mutate.report import as_interrupted, build_report
from mregtest.mutate.search import search_misses
from mregtest.mutate.selection import Selection, find_mutants
from mregtest.project.git import checkout_of
from mregtest.project.settings import Settings
from mregtest.reports.schema import Report, with_warnings
from mregtest.reports.scoring import scored, scored_audit

Traces = Callable[[str], Path]  # Returns the file of the trace that has this hash.


class Evidence(Protocol):
    """Keeps an audit's report with the traces that it rests on."""

    @property
    def files(self) -> Sequence[str]:
        """The files that it writes or needs, which make no checkout dirty."""

    def checked(
        self, report: Report, traces: Traces, unchecked: Sequence[str]
    ) -> tuple[Report, list[str]]:
        """Return the report, failed if it falls short, and why. `unchecked` are earlier misses."""

    def write(
        self, report: Report, traces: Traces, obstacles: list[str], config: MutationConfig
    ) -> str:
        """Store the evidence, and return a line that tells the user of it."""


@dataclass(frozen=True)
class AuditResult:
    """The report of an audit or a merge."""

    report: Report
    failures: Sequence[str] = ()  # What could not be stored, and why.
    packet_line: str = ""  # It tells of the packet, if one was written.


def audit(
    config: MutationConfig,
    argv: Sequence[str],
    packet: Evidence | None,
    runner_for: RunnerFor = same_runner,
) -> AuditResult:
    """Run an audit, add it to the history, and write its packet if one was asked for."""
    started, fresh_seed = monotonic(), _fresh_world_seed(config.settings)
    accepted = read_accepted(config.settings)
    history = History(config.settings.state_folder)
    settings = replace(accepted.held_in(config.settings), fresh_world_seed=fresh_seed)
    config = replace(config, settings=settings, keeps_traces=packet is not None)
    own_files = [*settings.outputs.values(), *(packet.files if packet else ())]
    checkout = checkout_of(settings.root, apart_from=own_files)
    lock = read_lock(settings)
    selection = find_mutants(config)
    # One shard is enough to prove the gate, and a pull request needs only what it changed.
    proves_all = settings.since is None and (settings.shard or (1,))[0] == 1
    checked_gate = check_gate(settings, lock, proves_all=proves_all) if lock else None

    # A packet vouches for every test, whichever code has changed.
    is_whole = settings.since is None or packet is not None
    # The workers stay to the end, because their workspace holds the traces for the packet.
    with open_judging(config, selection.mutants, runner_for, is_thorough=is_whole) as judging:
        baseline = judging.baseline
        with config.timed("baseline"):
            (replay_share if is_whole else replay_changed_tests)(config, baseline)
        checked_scenarios = check_stability(config, baseline)
        decisions, unrun, late = Decisions(), 0, False
        try:
            if baseline.refusal() is None:
                late = settings.budget is not None and monotonic() > started + settings.budget
                decisions = _judge_in_budget(judging, selection, history, started)
                unrun = len(selection.mutants) - len(decisions.verdicts)
            report = build_report("audit", config, selection, baseline, decisions)
            report = with_gate_summary(report, settings)
            report = with_stability(report, checked_scenarios, config, baseline)
            report = with_causes(report, config, baseline, accepted)
            report = selection.with_accepted(report, accepted, settings.root, baseline)
            report = requiring_acceptance(report)
            if lock and checked_gate:
                report = with_gate_failures(report, checked_gate, judging, lock)
        except KeyboardInterrupt:
            return AuditResult(_interrupted_report(judging, selection))

        report = history.with_what_was_known(report)
        stalled = bool(unrun) and (late or has_no_new_verdict(report))
        if stalled:
            report = with_warnings(report, [STALLED_WARNING])
        report = scored_audit(report, stalled=stalled)

        report, unchecked = history.described(report, checkout, fresh_seed, unrun, stalled=stalled)
        traces = judging.pool.workspace.trace_path
        report, obstacles = packet.checked(report, traces, unchecked) if packet else (report, [])
        timings = report["timings"] | {"total": round(monotonic() - started, 3)}
        report = report | {"argv": list(argv), "timings": timings}

        # A disk that filled up during the night must not cost the user the report as well.
        remember_mutants(config.cache, report, config, judged=True)
        failures, line = [], ""
        try:
            report = _add_to_history(config, history, report)
        except UsageError as error:
            failures.append(f"this audit was not kept in the history: {error}")
        try:
            line = packet.write(report, traces, obstacles, config) if packet else ""
        except UsageError as error:
            failures.append(f"the packet was not written: {error}")
        return AuditResult(report, failures, line)


def _fresh_world_seed(settings: Settings) -> int:
    """Return the seed of the worlds that an audit adds: the user's, or else a random one."""
    if settings.fresh_world_seed == settings.world_seed:
        raise UsageError("--fresh-world-seed equals the seed of the fixed worlds. Choose another.")
    if settings.fresh_world_seed is not None:
        return settings.fresh_world_seed
    return abs(settings.world_seed) + 1 + secrets.randbelow(10**9)


def _judge_in_budget(
    judging: Judging, selection: Selection, history: History, started: float
) -> Decisions:
    """Judge all the mutants, or as many as `--budget` allows, and then run `--search`."""
    budget = judging.config.settings.budget
    if budget is None:
        decisions = judging.judge(selection.mutants)
    else:
        mutants = most_urgent_first(judging.config, selection, history)
        decisions = judge_until(started + budget, mutants, judging.judge)
    if budget is None or monotonic() < started + budget:
        search_misses(judging, decisions)
    return decisions


def _interrupted_report(judging: Judging, selection: Selection) -> Report:
    """Return what was judged before Ctrl-C. It is no audit, so the history does not get it."""
    config, decisions = judging.config, judging.decisions_so_far(selection.mutants)
    report = build_report("mutate", config, selection, judging.baseline, decisions)
    accepted = read_accepted(config.settings)
    report = selection.with_accepted(report, accepted, config.settings.root, None)
    report = as_interrupted(scored(with_gate_summary(report, config.settings)))
    remember_mutants(config.cache, report, config, judged=True)
    return report


def _add_to_history(config: MutationConfig, history: History, report: Report) -> Report:
    if config.settings.shard:
        config.progress.note("A shard is not kept in the history until `mregtest merge`.")
        return report
    return history.add(report)
