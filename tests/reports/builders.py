"""Reports with every field filled, for the formats to draw."""

import difflib
import hashlib

from mregtest.reports.schema import summarise

SOURCE = '''\
def admit(load):
    """Keep the load within the window."""
    label = "😀"; window = min(load, 40)
    return sorted({window, len(label)})
'''
HOSTILE = "</script><img src=x onerror=document.title='run'><!-- [red]x[/] \x1b[2J\u202e ]]> ``` |"


def digest(text):
    return hashlib.sha256(str(text).encode()).hexdigest()


def divergence(**fields):
    return {
        "run": 2,
        "event": 17,
        "field": "ack.window",
        "expected": "40",
        "actual": "41",
        **fields,
    }


def mutant(verdict, original="min(load, 40)", replacement="load", *, source=SOURCE, **fields):
    start = source.index(original)
    line, column = source.count("\n", 0, start) + 1, start - source.rfind("\n", 0, start) - 1
    path = fields.get("path", "pkg/link.py")
    mutated = source.replace(original, replacement, 1)
    sides = [text.splitlines(keepends=True) for text in (source, mutated)]
    flagged = {
        "how": "trace",
        "by": "scenarios.py:acks",
        "world": "1:2",
        "baseline_hash": digest("baseline"),
        "hash": digest("mutant"),
        "divergence": divergence(),
    }
    return {
        "id": digest((verdict, original, replacement, path))[:12],
        "operator": "drop-clamp",
        "path": path,
        "line": line,
        "end_line": line,
        "column": column,
        "end_column": column + len(original),
        "function": "admit",
        "original": original,
        "replacement": replacement,
        "diff": "".join(difflib.unified_diff(*sides, f"a/{path}", f"b/{path}")),
        "verdict": verdict,
        "reason": "no scenario takes `load` above 40" if verdict == "inert" else None,
        **(flagged if verdict == "flagged" else dict.fromkeys(flagged)),
        **fields,
    }


def scenario(name="scenarios.py:acks", verdict="stable", pattern="AAAA", **fields):
    return {
        "name": name,
        "kind": "test" if "::" in name else "function",
        "verdict": verdict,
        "hashes": [digest(letter) for letter in pattern],
        "worlds": [f"1:{index}" for index in range(len(pattern))],
        "causes": [],
        "divergence": None,
        "sites": [],
        "patch": None,
        "reason": None,
        "reproduce": None,
        "trust": None,
        "seed": 0,
        "ignore": [],
        "pin": [],
        "missing_axes": [],
        "cassette": None,
        **fields,
    }


def unstable(name="scenarios.py:order", **fields):
    evidence = {
        "causes": ["hash-order"],
        "divergence": divergence(),
        "reproduce": f"mregtest replay {name} --world 1:2",
    }
    return scenario(name, "unstable", "AABC", **{**evidence, **fields})


def audit(*, new=(), fixed=(), unrun=0, scores=(100.0, 50.0, 75.0)):
    trend = [
        {
            "id": index,
            "time": f"2026-03-{index:02}T02:00:00Z",
            "commit": digest(index)[:40],
            "score": score,
            "caught": 3,
            "missed": 1,
            "passed": score == 100,
        }
        for index, score in enumerate(scores, 1)
    ]
    keys = ("id", "operator", "path", "line")
    return {
        **{key: trend[-1][key] for key in ("id", "time", "commit", "passed")},
        "dirty": False,
        "fresh_world_seed": 77,
        "new": [{key: entry[key] for key in keys} for entry in new],
        "fixed": [{key: entry[key] for key in keys} for entry in fixed],
        "unrun": unrun,
        "trend": trend,
    }


def report(mutants=(), scenarios=None, *, command="mutate", fail_under=None, **fields):
    return {
        "format": 1,
        "version": "1.2.3",
        "command": command,
        "argv": [command],
        "exit_code": 1,
        "settings": {
            "packages": ["pkg"],
            "runs": 4,
            "seed": None,
            "world_seed": 1,
            "oracle": "trace",
            "isolation": "fork",
            "pin": [],
            "live": [],
            "plugins": [],
            "since": None,
            "fail_under": fail_under,
        },
        "few_runs": False,
        "warnings": [],
        "summary": summarise(mutants),
        "scenarios": [scenario()] if scenarios is None else scenarios,
        "mutants": list(mutants),
        "checks": [],
        "operators": {entry["operator"]: "A bound is removed." for entry in mutants},
        "sources": {entry["path"]: SOURCE for entry in mutants},
        "stale_accepted": [],
        "timings": {"total": 1.5},
        "work": {"run": len(mutants)},
        **fields,
    }


def every_verdict():
    """An audit with each verdict, and with what only a later release would write."""
    verdicts = ["flagged", "timeout", "survived", "inert", "unreached", "ignored", "error", None]
    mutants = [mutant(verdict) for verdict in verdicts]
    mutants.append(mutant("quarantined", "sorted", "list", operator="drop-sort", later=[1]))
    scenarios = [
        scenario(),
        unstable(),
        unstable("tests/test_link.py::test_clock", trust="world", causes=["clock"]),
        scenario("scenarios.py:later", "postponed", "", later=True),
    ]
    history = audit(new=[mutants[3]], fixed=[mutants[0]], unrun=1)
    return report(mutants, scenarios, command="audit", audit=history, later={})


def hostile():
    """Markup and control characters wherever a project's own text can appear."""
    source = f"{SOURCE}# {HOSTILE}\n"
    values = divergence(field=HOSTILE, expected=HOSTILE, actual=f"\ud800{HOSTILE}")
    path = "pkg/<b>a 'b'|\x1b.py"
    named = {"source": source, "path": path, "function": HOSTILE, "operator": HOSTILE}
    mutants = [
        mutant("survived", replacement=HOSTILE, reason=f"{HOSTILE} `{HOSTILE}`", **named),
        mutant("flagged", divergence=values, by=HOSTILE, **named),
    ]
    return report(
        mutants,
        [unstable(HOSTILE, divergence=values, reason=HOSTILE)],
        sources={path: source},
        warnings=[HOSTILE],
        argv=[HOSTILE],
        checks=[{"name": "atomicity", "passed": False, "reason": HOSTILE, "actions": [HOSTILE]}],
        audit=audit(new=mutants[:1]),
    )
