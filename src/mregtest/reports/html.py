"""Formats a report as one HTML page that works offline.

The overview is plain HTML. The scripts in `page/` draw the long lists from embedded data.
"""

import base64
import hashlib
import json
import math
import shlex
from importlib import resources
from itertools import pairwise
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mregtest._shortening import first_names
from mregtest.reports import findings, result_line
from mregtest.reports.diagnosis import scenario_diagnosis
from mregtest.reports.misses import misses, next_step, suggestion
from mregtest.reports.schema import MISSED, MUTANT_VERDICTS, Report, ScenarioEntry, TrendEntry
from mregtest.reports.text import printable

_STYLES = ("page.css", "mutants.css")
_SCRIPTS = ("dom.js", "address.js", "source.js", "mutants.js", "worlds.js", "page.js")
_UNRUN = "unrun"
_SNIPPET_WIDTH = 22
_LONGEST_TREND = 60
# The plot area inside the trend's 520 by 150 view box.
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 506, 12, 124


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("mregtest.reports", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters.update(
        percent=findings.percent, first_names=first_names, number="{:,}".format
    )
    style = _assets(_STYLES)
    script = f'"use strict";\n{_assets(_SCRIPTS)}'
    data = json.dumps(_data(report), separators=(",", ":")).replace("<", "\\u003c")
    return environment.get_template("page.html").render(
        report=report,
        findings=findings,
        result_line=result_line,
        diagnosis=scenario_diagnosis,
        command=shlex.join(["mregtest", *report["argv"]]),
        verdicts=_verdict_counts(report),
        missed=MISSED,
        trend=_trend(report["audit"]["trend"] if "audit" in report else []),
        style=Markup(style),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=Markup(data),
    )


def _assets(names: tuple[str, ...]) -> str:
    """Return the text of these files of `page/`, joined."""
    folder = resources.files("mregtest.reports") / "page"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def _verdict_counts(report: Report) -> dict[str, int]:
    """Return how many mutants have each verdict, leaving out verdicts that none has."""
    counts = dict.fromkeys(MUTANT_VERDICTS, 0)
    for mutant in report["mutants"]:
        verdict = mutant["verdict"] or _UNRUN
        counts[verdict] = counts.get(verdict, 0) + 1
    return {verdict: count for verdict, count in counts.items() if count}


def _data(report: Report) -> dict[str, Any]:
    """Return the data that the page's scripts draw."""
    new = {miss["id"] for miss in report["audit"]["new"]} if "audit" in report else set()
    failing = {entry["name"] for entry in findings.failing_scenarios(report)}
    excused = findings.excused(report)
    ranks = {mutant["id"]: rank for rank, mutant in enumerate(misses(report))}
    mutants = [
        {
            **{name: value for name, value in mutant.items() if value is not None},
            "verdict": mutant["verdict"] or _UNRUN,
            "reason": findings.verdict_sentence(mutant),
            "step": next_step(mutant),
            "suggestion": suggestion(mutant),
            "brief": " \u2192 ".join(findings.brief_change(mutant, _SNIPPET_WIDTH)),
            "missed": mutant["verdict"] in MISSED,
            "new": mutant["id"] in new,
        }
        for mutant in sorted(report["mutants"], key=lambda one: ranks.get(one["id"], len(ranks)))
    ]
    scenarios = [
        {
            "name": entry["name"],
            "verdict": "accepted"
            if entry["name"] in excused
            else entry["verdict"] or findings.NOT_REPLAYED,
            "accepted": entry.get("accepted"),
            "worlds": entry["worlds"],
            "hashes": [digest[:16] for digest in entry["hashes"]],
            "causes": entry["causes"] or (entry["pin"] if entry["name"] in excused else []),
            "trust": findings.REDUCED_TRUST.get(entry["trust"] or ""),
            "fails": entry["name"] in failing,
            "diagnosis": None if _has_nothing_to_show(entry) else scenario_diagnosis(entry),
        }
        for entry in report["scenarios"]
    ]
    return {
        "mutants": mutants,
        "scenarios": scenarios,
        "sources": report["sources"],
        "operators": report["operators"],
    }


def _has_nothing_to_show(entry: ScenarioEntry) -> bool:
    return entry["verdict"] == "stable" or not (entry["verdict"] or entry["reason"])


def _trend(audits: list[TrendEntry]) -> dict[str, Any] | None:
    """Return the coordinates for the chart of recent audit scores, or None if there is no score."""
    scored = [(audit, audit["score"]) for audit in audits if audit["score"] is not None]
    scored = scored[-_LONGEST_TREND:]
    if not scored:
        return None
    floor = min(80, 20 * math.floor(min(score for _, score in scored) / 20))

    def height(score: float) -> float:
        return round(_BOTTOM - (score - floor) / (100 - floor) * (_BOTTOM - _TOP), 1)

    def across(index: int) -> float:
        share = index / (len(scored) - 1) if len(scored) > 1 else 0.5
        return round(_LEFT + share * (_RIGHT - _LEFT), 1)

    return {
        "left": _LEFT,
        "right": _RIGHT,
        "ticks": [(score, height(score)) for score in (floor, (floor + 100) // 2, 100)],
        "accepting": {
            now["id"]: more
            for (before, _), (now, _) in pairwise(scored)
            if "accepted" in before and (more := now.get("accepted", 0) - before["accepted"]) > 0
        },
        "points": [
            (across(index), height(score), audit) for index, (audit, score) in enumerate(scored)
        ],
    }
