"""Formats a report as SARIF 2.1.0, in the shape that GitHub code scanning accepts."""

import hashlib
import json
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any
from urllib.parse import quote

from mregtest.reports import findings, result_line
from mregtest.reports.diagnosis import scenario_diagnosis
from mregtest.reports.misses import misses, suggestion
from mregtest.reports.schema import MutantEntry, Report, ScenarioEntry
from mregtest.reports.text import printable

_Json = dict[str, Any]

_MOST_RESULTS = 25_000  # GitHub refuses a file that has more.
_REPLAY_RULE = "mregtest/replay-gate"
_REPLAY_SUMMARY = "A scenario does not replay to one hash."
_REPLAY_HELP = "Run `mregtest explain` on the scenario for the cause and the source line."
_MISS_HELP = (
    "No scenario noticed this change, so the same mistake could ship. Add a scenario that "
    "depends on the code, or keep the miss with `mregtest accept ID --reason TEXT`."
)


def render(report: Report) -> str:
    operators = sorted(
        {*report["operators"], *(mutant["operator"] for mutant in report["mutants"])}
    )
    rules = [
        _rule(name, report["operators"].get(name) or f"The operator {name}.", _MISS_HELP)
        for name in operators
    ]
    folder = report.get("subfolder", ".")
    results = [_miss(mutant, folder) for mutant in misses(report)]
    if "audit" in report:
        new = {miss["id"] for miss in report["audit"]["new"]}
        for result in results:
            result["baselineState"] = "new" if result["properties"]["id"] in new else "unchanged"
    if failing := findings.failing_scenarios(report):
        rules.append(_rule(_REPLAY_RULE, _REPLAY_SUMMARY, _REPLAY_HELP))
        results[:0] = [_failing_scenario(entry, folder) for entry in failing]
    invocation = _invocation(report, folder)
    if len(results) > _MOST_RESULTS:
        invocation["toolExecutionNotifications"].append(_cut_short(len(results)))
        # The sort is stable, so failing scenarios stay ahead of new misses.
        results.sort(key=lambda result: result.get("baselineState") == "unchanged")
        del results[_MOST_RESULTS:]
    run = {
        "tool": {"driver": {"name": "mregtest", "version": report["version"], "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "invocations": [invocation],
        "results": results,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(name: str, description: str, advice: str) -> _Json:
    return {
        "id": name,
        "shortDescription": _message(description.partition("\n")[0]),
        "fullDescription": _message(description),
        "help": _message(advice),
        "properties": {"tags": ["reliability", "testing"]},
    }


def _miss(mutant: MutantEntry, folder: str) -> _Json:
    """Return the result for a missed mutant."""
    advice = " ".join(filter(None, (findings.verdict_sentence(mutant), suggestion(mutant))))
    text = (
        f"Mutant {mutant['id']} was missed ({mutant['verdict']}): {advice}\n\n"
        f"Original: {mutant['original']}\nMutant: {mutant['replacement']}"
    )
    return {
        "ruleId": mutant["operator"],
        "level": "warning",
        "message": _message(text),
        "locations": [_span(mutant, folder)],
        "partialFingerprints": _fingerprint(mutant["id"]),
        "properties": {"id": mutant["id"], "verdict": mutant["verdict"], "diff": mutant["diff"]},
    }


def _failing_scenario(entry: ScenarioEntry, folder: str) -> _Json:
    """Return the result for a failing scenario, at the line of its cause if that is known."""
    # GitHub refuses the whole file if one result has no location, so the config is the default.
    is_test_file = entry["kind"] == "test" and entry["name"].endswith(".py")
    default_path = entry["name"] if is_test_file else "pyproject.toml"
    path, line = findings.scenario_file(entry) or default_path, 1
    if entry["sites"]:
        path, line = entry["sites"][0]["path"], entry["sites"][0]["line"]
    name = hashlib.sha256(printable(entry["name"]).encode()).hexdigest()[:16]
    return {
        "ruleId": _REPLAY_RULE,
        "level": "error",
        "message": _message(scenario_diagnosis(entry)),
        "locations": [_location(path, folder, {"startLine": line})],
        "partialFingerprints": _fingerprint(name),
    }


def _invocation(report: Report, folder: str) -> _Json:
    """Return the record of the command: its exit code, errors and warnings."""
    errors = [
        {
            "level": "error",
            "message": _message(f"Mutant {mutant['id']}: {findings.verdict_sentence(mutant)}"),
            "locations": [_span(mutant, folder)],
        }
        for mutant in findings.having(report, "error")
    ]
    warnings = [
        {"level": "warning", "message": _message(text)} for text in findings.notices(report)
    ]
    remarks = filter(None, [result_line.gate_sentence(report), *findings.remarks_on_stable(report)])
    notes = [{"level": "note", "message": _message(text)} for text in remarks]
    return {
        "executionSuccessful": report["exit_code"] in (0, 1),
        "exitCode": report["exit_code"],
        "toolExecutionNotifications": errors + warnings + notes,
    }


def _cut_short(total: int) -> _Json:
    """Return the warning that some results were left out."""
    text = (
        f"This file holds {_MOST_RESULTS:,} of {total:,} results, which is the most that GitHub "
        "accepts. The JSON and HTML reports hold all of them."
    )
    return {"level": "warning", "message": _message(text)}


def _span(mutant: MutantEntry, folder: str) -> _Json:
    """Return the location of a mutant. SARIF counts columns from 1."""
    region = {
        "startLine": mutant["line"],
        "startColumn": mutant["column"] + 1,
        "endLine": mutant["end_line"],
        "endColumn": mutant["end_column"] + 1,
    }
    return _location(mutant["path"], folder, region)


def _location(path: str, folder: str, region: _Json) -> _Json:
    """Return a SARIF location.

    `path` is relative to the project's root, and `folder` is that root relative to the top of the
    repository.
    """
    if PureWindowsPath(path).drive:
        artifact = {"uri": f"file:///{quote(path, safe='/:', errors='surrogateescape')}"}
    elif PurePosixPath(path).is_absolute():
        artifact = {"uri": f"file://{quote(path, errors='surrogateescape')}"}
    else:
        from_top = str(PurePosixPath(folder, path))
        artifact = {"uri": quote(from_top, errors="surrogateescape"), "uriBaseId": "%SRCROOT%"}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}}


def _fingerprint(identity: str) -> _Json:
    """Return the fingerprint that stays the same from one run to the next.

    GitHub's upload action adds `primaryLocationLineHash` from the source, and warns of any other
    value under that name.
    """
    return {"mregtestId/v1": identity}


def _message(text: str) -> _Json:
    """Return a SARIF message, escaped because `{0}` is a placeholder there and `[a](1)` a link."""
    text = printable(text).replace("{", "{{").replace("}", "}}")
    if "](" in text:
        text = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": text}
