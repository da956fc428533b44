"""Formats the report that every command prints."""

from collections import defaultdict

from mregtest._shortening import first_names
from mregtest.reports import findings, result_line
from mregtest.reports.diagnosis import draw_mutant, draw_scenario
from mregtest.reports.findings import counted, percent, place
from mregtest.reports.misses import (
    can_be_suggested,
    locks_phrase,
    miss_groups,
    misses,
    unshared_locks,
)
from mregtest.reports.schema import (
    MISSED,
    MUTANT_VERDICTS,
    MutantEntry,
    Report,
    ScenarioEntry,
    Summary,
)
from mregtest.reports.screen import Screen, verdict_style

_MOST_NAMED = 12  # More scenarios than this with nothing wrong are counted, not named.
_GROUPS_IN_FULL = 5
_SNIPPET_WIDTH = 48
_CHECK_STYLES = {True: "bold green", False: "bold red", None: "bold yellow"}


def render_report(report: Report, *, colour: bool) -> str:
    screen = Screen(colour=colour)
    if findings.only_lists(report):
        _draw_list(screen, report["mutants"])
    else:
        _draw_audit(screen, report)
        # An audit leads with what fails it. Elsewhere that is last, where the eye ends up.
        parts = (
            (_draw_failing, _draw_scenarios)
            if "audit" in report
            else (_draw_scenarios, _draw_failing)
        )
        for draw in parts:
            draw(screen, report)
        _draw_trust(screen, report)
        _draw_checks(screen, report)
        _draw_mutants(screen, report)
        _draw_unguarded(screen, report)
        _draw_operators(screen, report)
    screen.gap()
    for notice in findings.notices(report):
        screen.line(("warning: ", "bold yellow"), notice)
    screen.line(
        (result_line.result_sentence(report), "bold red" if report["exit_code"] else "bold green")
    )
    return str(screen)


def render_mutant(entry: MutantEntry, *, colour: bool) -> str:
    screen = Screen(colour=colour)
    draw_mutant(screen, entry)
    return str(screen)


def _draw_list(screen: Screen, mutants: list[MutantEntry]) -> None:
    """Add the table that `--list` prints."""
    rows = [
        [
            (mutant["id"], "cyan"),
            (place(mutant), ""),
            (mutant["operator"], "bold"),
            (
                "  ->  ".join(findings.brief_change(mutant, _SNIPPET_WIDTH))
                + (f"  (ignored: {mutant['reason']})" if mutant["verdict"] == "ignored" else ""),
                "",
            ),
        ]
        for mutant in mutants
    ]
    screen.table(rows, left=4)


def _draw_audit(screen: Screen, report: Report) -> None:
    """Add an audit's result, with its new and fixed misses."""
    if sentence := result_line.audit_sentence(report):
        screen.heading(sentence)
        audit = report["audit"]
        for label, entries in (("new  ", audit["new"]), ("fixed", audit["fixed"])):
            for miss in entries:
                screen.line(
                    (label, "green" if label == "fixed" else "red"),
                    (f"  {miss['id']}", "cyan"),
                    f"  {miss['operator']}  {place(miss)}",
                    indent=2,
                )


def _draw_scenarios(screen: Screen, report: Report) -> None:
    """Add the fully trusted scenarios, and a line on the accepted ones."""
    failing = findings.failing_scenarios(report)
    elsewhere = {entry["name"] for entry in failing}
    for entries in findings.less_trusted(report).values():
        elsewhere.update(entry["name"] for entry in entries)
    groups = defaultdict(list)
    for entry in report["scenarios"]:
        is_shown_elsewhere = entry["name"] in elsewhere or entry.get("accepted")
        if entry["verdict"] and not is_shown_elsewhere and not _is_quiet(entry):
            groups[entry["verdict"], entry["kind"] == "test"].append(entry)
    screen.gap()
    for (_, tests), entries in sorted(groups.items()):
        if tests and (report["mutants"] or len(entries) > _MOST_NAMED):
            _draw_tests_together(screen, entries)
        else:
            for entry in entries:
                draw_scenario(screen, entry, report["sources"])
    for sentence in (findings.replayed_sentence(report), findings.accepted_sentence(report)):
        if sentence:
            screen.line((sentence, "dim"))


def _is_quiet(entry: ScenarioEntry) -> bool:
    """Return True for an entry of the gate that holds as it did."""
    return "guards" in entry and not entry["reason"]


def _draw_failing(screen: Screen, report: Report) -> None:
    """Add each failing scenario in full, but only one of those that have the same cause."""
    for group in findings.by_cause(findings.failing_scenarios(report)):
        screen.gap()
        draw_scenario(screen, group[0], report["sources"])
        if len(group) > 1:
            screen.line((findings.same_cause_sentence(group), "yellow"), indent=2)


def _draw_unguarded(screen: Screen, report: Report) -> None:
    if mutants := findings.unguarded(report):
        screen.heading(f"{counted(len(mutants), 'caught mutant')} that the gate does not guard")
        for mutant in mutants[:_MOST_NAMED]:
            screen.line(
                (mutant["id"], "cyan"), f"  {mutant['operator']}  {place(mutant)}", indent=2
            )
            if reason := findings.why_unguarded(report, mutant):
                screen.line(reason, indent=4, hang=0)
        if len(mutants) > _MOST_NAMED:
            screen.line((f"and {len(mutants) - _MOST_NAMED:,} more", "dim"), indent=2)


def _draw_tests_together(screen: Screen, tests: list[ScenarioEntry]) -> None:
    """Add a count of tests that share a verdict, in place of a line for each."""
    verdict = tests[0]["verdict"] or findings.NOT_REPLAYED
    runs = sorted({len(entry["hashes"]) for entry in tests})
    span = f"{runs[0]} to " if len(runs) > 1 else ""
    screen.line(
        (verdict, f"bold {verdict_style(verdict)}"),
        (f"  {counted(len(tests), 'test')}", "bold"),
        (f"  {span}{counted(runs[-1], 'run')} each" if verdict == "stable" else "", "dim"),
    )
    if missing := sorted({axis for entry in tests for axis in entry["missing_axes"]}):
        screen.field("not varied", ", ".join(missing))
    for sentence, entries in findings.unvaried(tests).items():
        names = first_names([entry["name"] for entry in entries])
        screen.field("unvaried", (sentence, "yellow"), f", in {names}")
    if tried := [count for entry in tests if (count := entry.get("schedules"))]:
        screen.field("schedules", f"{sum(tried):,} more tried, on {counted(len(tried), 'test')}")
    if verdict != "skipped":
        _draw_by_reason(screen, [entry for entry in tests if entry["reason"]], most=_MOST_NAMED)


def _draw_trust(screen: Screen, report: Report) -> None:
    """Add the tests that are trusted less, by their level of trust."""
    for trust, entries in findings.less_trusted(report).items():
        screen.heading(f"{counted(len(entries), 'test')} {findings.REDUCED_TRUST[trust]}")
        _draw_by_reason(screen, entries, most=len(entries))


def _draw_by_reason(screen: Screen, tests: list[ScenarioEntry], *, most: int) -> None:
    """Add tests grouped by their reason, naming at most `most` for each."""
    groups = defaultdict(list)
    for entry in tests:
        groups[(entry["reason"] or "").partition("\n")[0]].append(entry)
    for reason, entries in groups.items():
        if reason:
            screen.line((reason, "yellow"), indent=2)
        for entry in entries[:most]:
            causes = f"  {', '.join(entry['causes'])}" if entry["causes"] else ""
            screen.line(entry["name"], (causes, "dim"), indent=4)
        if len(entries) > most:
            screen.line((f"and {len(entries) - most:,} more", "dim"), indent=4)


def _draw_checks(screen: Screen, report: Report) -> None:
    """Add the results of `conform`, with the actions that led to each failure."""
    screen.gap()
    for check in report["checks"]:
        result = findings.CHECK_RESULTS[check["passed"]]
        screen.line((f"{result:9}", _CHECK_STYLES[check["passed"]]), check["name"])
        if check["reason"]:
            screen.line(check["reason"], indent=9, hang=0)
        for number, action in enumerate(check["actions"], 1):
            screen.line((f"{number:2}. ", "dim"), action, indent=9, hang=4)


def _draw_mutants(screen: Screen, report: Report) -> None:
    """Add a line for each timeout, the misses, and each error in full."""
    if timeouts := findings.having(report, "timeout"):
        screen.heading(f"{counted(len(timeouts), 'mutant')} caught by a limit")
        for mutant in timeouts:
            screen.line(
                (mutant["id"], "cyan"),
                f"  {mutant['operator']}  {place(mutant)}  ",
                (findings.verdict_sentence(mutant), "dim"),
                indent=2,
            )
    _draw_misses(screen, report)
    unknown = [
        mutant for mutant in report["mutants"] if mutant["verdict"] not in (*MUTANT_VERDICTS, None)
    ]
    for title, mutants in (
        ("in error", findings.having(report, "error")),
        ("with a verdict that this version does not know", unknown),
    ):
        if mutants:
            screen.heading(f"{counted(len(mutants), 'mutant')} {title}")
        for mutant in mutants:
            screen.gap()
            draw_mutant(screen, mutant)


def _draw_misses(screen: Screen, report: Report) -> None:
    """Add the first miss of the most important groups in full, and a line for each other miss.

    The lock mutants of a class that no test shares between threads get one line together.
    """
    if not (missed := misses(report)):
        return
    classes = unshared_locks(report)
    groups = miss_groups(report, apart={lock["id"] for locks in classes for lock in locks})
    screen.heading(f"{counted(len(missed), 'mutant')} missed")
    for first, *others in groups[:_GROUPS_IN_FULL]:
        screen.gap()
        draw_mutant(screen, first)
        if others:
            screen.line(("The same test may catch:", "dim"), indent=3)
        for mutant in others:
            _draw_miss_briefly(screen, mutant, indent=5)
    if rest := [mutant for group in groups[_GROUPS_IN_FULL:] for mutant in group]:
        screen.heading(f"{len(rest):,} more, in order. `mregtest show ID` gives each in full.")
    for mutant in rest:
        _draw_miss_briefly(screen, mutant, indent=2)
    if classes:
        screen.heading("These need a test that shares an object between threads or tasks:")
    for locks in classes:
        screen.line(f"{locks_phrase(locks)}, such as ", (locks[0]["id"], "cyan"), indent=2)
    in_full = {group[0]["id"] for group in groups[:_GROUPS_IN_FULL]}
    reached = {mutant["id"] for mutant in missed if can_be_suggested(mutant)}
    if reached - in_full:
        screen.gap()
        screen.line(
            f"`mregtest suggest` tries to write tests for {counted(len(reached), 'miss', 'misses')}"
            ", and `mregtest suggest ID` for one."
        )


def _draw_miss_briefly(screen: Screen, mutant: MutantEntry, *, indent: int) -> None:
    change = " -> ".join(findings.brief_change(mutant, _SNIPPET_WIDTH))
    screen.line(
        (f"{mutant['verdict'] or 'missed'}  ", verdict_style(mutant["verdict"])),
        (mutant["id"], "cyan"),
        f"  {mutant['operator']}  {place(mutant)}  ",
        (f"only {mutant['noise']}" if "noise" in mutant else change, "dim"),
        indent=indent,
    )


def _draw_operators(screen: Screen, report: Report) -> None:
    """Add the table of verdicts by operator."""
    if all(mutant["verdict"] is None for mutant in report["mutants"]):
        return
    overall = report["summary"]
    verdicts = [
        verdict
        for verdict in MUTANT_VERDICTS
        if verdict in ("flagged", *MISSED) or overall["verdicts"].get(verdict)
    ]

    def row(name: str, total: int, summary: Summary, style: str = "") -> list[tuple[str, str]]:
        numbers = [(summary["verdicts"].get(verdict, 0), verdict) for verdict in verdicts]
        return [
            (name, style),
            (f"{total:,}", style),
            *(
                (f"{count:,}", verdict_style(verdict) if count else "dim")
                for count, verdict in numbers
            ),
            (percent(summary["score"]), style),
        ]

    rows = [row(*tally) for tally in findings.tallies(report["mutants"], "operator")]
    if len(rows) > 1:
        rows.append(row("total", len(report["mutants"]), overall, "bold"))
    screen.gap()
    screen.table(
        [[(title, "bold") for title in ("operator", "mutants", *verdicts, "score")], *rows]
    )
