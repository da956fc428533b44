"""Formats a report as a Markdown summary for a CI job page.

Long lists are cut short, because GitHub refuses a summary of more than 1 MiB.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from mregtest.reports import findings, result_line
from mregtest.reports.diagnosis import scenario_diagnosis
from mregtest.reports.findings import CHECK_RESULTS, counted, percent, place
from mregtest.reports.misses import locks_phrase, misses, suggestion, unshared_locks
from mregtest.reports.schema import CheckEntry, MissEntry, MutantEntry, Report, ScenarioEntry
from mregtest.reports.text import printable

_T = TypeVar("_T")

_MOST_ENTRIES = 40
_LONGEST_BLOCK = 1500
_LONGEST_LINE = 300


def render(report: Report) -> str:
    return "\n\n".join(_blocks(report)) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    """Yield the paragraphs of the summary."""
    yield f"## mregtest {_text(result_line.outcome(report))}"
    yield f"**{_prose(result_line.result_sentence(report))}**"
    new = set()
    if sentence := result_line.audit_sentence(report):
        new = {miss["id"] for miss in report["audit"]["new"]}
        yield _text(sentence)
    groups = findings.by_cause(findings.failing_scenarios(report))
    yield from _section("Failing scenarios", groups, _scenarios, "\n\n")
    sentences = findings.replayed_sentence(report), findings.accepted_sentence(report)
    yield from map(_text, filter(None, sentences))
    if "audit" in report:
        yield from _section("New misses", report["audit"]["new"], _change)
        yield from _section("Fixed", report["audit"]["fixed"], _change)
    yield from _section("Checks", report["checks"], _check, "\n\n")
    if report["mutants"]:
        yield _operators(report)
    classes = unshared_locks(report)
    apart = {lock["id"] for locks in classes for lock in locks}
    missed = [mutant for mutant in misses(report) if mutant["id"] not in apart]
    missed.sort(key=lambda mutant: mutant["id"] not in new)
    yield from _section("Missed mutants", missed, _mutant, "\n\n")
    yield from _section("Classes that need a test with threads or tasks", classes, _locks)
    yield from _section("Errors", findings.having(report, "error"), _mutant, "\n\n")
    yield from _section(
        "Caught, but not guarded by the gate",
        findings.unguarded(report),
        lambda one: f"{_change(one)} {_prose(findings.why_unguarded(report, one) or '')}".rstrip(),
    )
    for trust, tests in findings.less_trusted(report).items():
        title = f"Tests {findings.REDUCED_TRUST[trust]}"
        yield from _section(title, tests, lambda test: f"- {_code(test['name'])}")
    remarks = findings.remarks_on_stable(report)
    yield from _section("Stable, with remarks", remarks, lambda text: f"- {_prose(text)}")
    yield from _section("Warnings", findings.notices(report), lambda text: f"- {_prose(text)}")


def _section(
    title: str, entries: Sequence[_T], draw: Callable[[_T], str], between: str = "\n"
) -> Iterator[str]:
    """Yield a heading and the first entries, or nothing if there are no entries."""
    if entries:
        yield f"### {title} ({len(entries):,})"
        yield between.join(map(draw, entries[:_MOST_ENTRIES]))
    if len(entries) > _MOST_ENTRIES:
        yield f"And {len(entries) - _MOST_ENTRIES:,} more, in the HTML and JSON reports."


def _operators(report: Report) -> str:
    """Return the table of scores by operator."""
    rows = [
        f"| {_text(name)} | {total:,} | {summary['caught']:,} | {summary['missed']:,} "
        f"| {percent(summary['score'])} |"
        for name, total, summary in findings.tallies(report["mutants"], "operator")
    ]
    head = ["| Operator | Mutants | Caught | Missed | Score |", "|---|--:|--:|--:|--:|"]
    return "\n".join(head + rows)


def _change(miss: MissEntry | MutantEntry) -> str:
    """Return the list item for a miss that is new or fixed."""
    return f"- {_code(place(miss))} {_text(miss['operator'])} {_code(miss['id'])}"


def _scenarios(group: list[ScenarioEntry]) -> str:
    """Return the first of some scenarios that have one cause, and the count of the rest."""
    rest = f"\n\n{_text(findings.same_cause_sentence(group))}" if len(group) > 1 else ""
    return _fenced(scenario_diagnosis(group[0]), "text") + rest


def _check(check: CheckEntry) -> str:
    line = f"**{CHECK_RESULTS[check['passed']]}** {_code(check['name'])}"
    if check["reason"]:
        line += f": {_prose(check['reason'])}"
    if check["actions"]:
        line += "\n\n" + _fenced("\n".join(check["actions"]), "text")
    return line


def _locks(locks: list[MutantEntry]) -> str:
    """Return the list item for the missed lock mutants of one class."""
    line = f"- {_prose(locks_phrase(locks))}, such as {_code(locks[0]['id'])}."
    return f"{line} {_prose(suggestion(locks[0]) or '')}".rstrip()


def _mutant(mutant: MutantEntry) -> str:
    sentences = filter(None, (findings.verdict_sentence(mutant), suggestion(mutant)))
    return (
        f"**{mutant['verdict']}** {_code(place(mutant))} {_text(mutant['operator'])} "
        f"{_code(mutant['id'])}: {' '.join(map(_prose, sentences))}\n\n"
        + _fenced(mutant["diff"], "diff")
    )


def _one_line(text: str) -> str:
    text = printable(text).replace("\n", " ")
    return text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE] + "..."


def _text(text: str) -> str:
    """Escape text so that none of it is read as Markdown or HTML."""
    escaped = re.sub(r"[\\`*_\[\]|~#!$@]", r"\\\g<0>", _one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _prose(text: str) -> str:
    """Escape a sentence in which backticks mark code."""
    pieces = findings.code_pieces(_one_line(text))
    return "".join(_code(piece) if is_code else _text(piece) for piece, is_code in pieces)


def _code(text: str) -> str:
    """Return text as an inline code span."""
    text = _one_line(text)
    ticks = _more_backticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _fenced(text: str, language: str) -> str:
    """Return text as a fenced code block, cut short if it is long."""
    text = printable(text).removesuffix("\n")
    if len(text) > _LONGEST_BLOCK:
        rest = counted(len(text) - _LONGEST_BLOCK, "more character")
        text = f"{text[:_LONGEST_BLOCK]}\n... {rest} in the HTML and JSON reports"
    fence = _more_backticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _more_backticks(text: str, least: int) -> str:
    """Return a run of at least `least` backticks that is longer than any in `text`."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
