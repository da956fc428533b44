"""Formats a report as JUnit XML, with one test case for each scenario, check and mutant."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from mregtest.reports import findings, result_line
from mregtest.reports.diagnosis import mutant_diagnosis, scenario_diagnosis
from mregtest.reports.schema import CAUGHT, MISSED, CheckEntry, MutantEntry, Report, ScenarioEntry
from mregtest.reports.text import printable

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report) -> str:
    failing = {entry["name"] for entry in findings.failing_scenarios(report)}
    suites = defaultdict(list)
    for entry in report["scenarios"]:
        suites["scenarios"].append(_scenario(entry, entry["name"] in failing))
    for check in report["checks"]:
        suites["checks"].append(_check(check))
    for mutant in report["mutants"]:
        suites[mutant["path"]].append(_mutant(mutant))
    root = Element("testsuites", name="mregtest")
    for name, cases in suites.items():
        suite = SubElement(root, "testsuite", name=printable(name))
        for case in cases:
            case.set("classname", printable(name))
            suite.append(case)
        _count(suite)
    _count(root)
    if (sentence := result_line.gate_sentence(report)) and (
        first := root.find("testsuite")
    ) is not None:
        SubElement(first, "system-out").text = sentence
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _scenario(entry: ScenarioEntry, fails: bool) -> Element:
    case = Element("testcase", name=printable(entry["name"]))
    verdict = entry["verdict"] or findings.NOT_REPLAYED
    if fails:
        tag = "error" if verdict == "error" else "failure"
        _add(case, tag, verdict, entry["reason"] or verdict, scenario_diagnosis(entry))
    elif verdict != "stable":
        trust = findings.REDUCED_TRUST.get(entry["trust"] or "")
        message = ": ".join(filter(None, (trust, entry["reason"])))
        _add(case, "skipped", verdict, message or verdict)
    elif entry["reason"] or entry.get("unvaried"):
        SubElement(case, "system-out").text = printable(scenario_diagnosis(entry))
    return case


def _check(check: CheckEntry) -> Element:
    case = Element("testcase", name=printable(check["name"]))
    if not check["passed"]:
        tag = "skipped" if check["passed"] is None else "failure"
        _add(case, tag, "check", check["reason"] or "", "\n".join(check["actions"]))
    return case


def _mutant(mutant: MutantEntry) -> Element:
    # The name holds no line number, so that a CI server can follow the case across edits.
    name = printable(f"{mutant['operator']} in {mutant['function']} [{mutant['id']}]")
    case = Element("testcase", name=name, file=printable(mutant["path"]), line=str(mutant["line"]))
    verdict, sentence = mutant["verdict"] or "unrun", findings.verdict_sentence(mutant)
    if verdict in (*MISSED, "error") or mutant.get("known_miss"):
        tag = "error" if verdict == "error" else "failure"
        _add(case, tag, verdict, sentence, mutant_diagnosis(mutant))
    elif verdict not in CAUGHT:
        _add(case, "skipped", verdict, sentence)
    return case


def _add(case: Element, tag: str, kind: str, message: str, text: str = "") -> None:
    """Give a test case a `failure`, `error` or `skipped` element."""
    SubElement(case, tag, type=printable(kind), message=printable(message)).text = printable(text)


def _count(suite: Element) -> None:
    """Set a suite's totals from the test cases in it."""
    for attribute, tag in {"tests": "testcase", **_COUNTED}.items():
        suite.set(attribute, str(sum(1 for _ in suite.iter(tag))))
