import json
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from mregtest.reports import junit, markdown, sarif, stryker
from mregtest.reports.text import printable
from reports.builders import HOSTILE, SOURCE, every_verdict, hostile, mutant, report, unstable
from support import REPOSITORY


@pytest.mark.parametrize("given", [every_verdict, hostile, report])
@pytest.mark.parametrize(
    ("module", "name"),
    [(sarif, "sarif-2.1.0-rtm.5.json"), (stryker, "mutation-testing-report-schema.json")],
)
def test_the_published_schema_accepts_it(module, name, given):
    schema = json.loads((REPOSITORY / "tests/samples/schemas" / name).read_bytes())
    validator = jsonschema.validators.validator_for(schema)(schema)
    validator.validate(json.loads(module.render(given())))
    assert not validator.is_valid({})


def sarif_run(given):
    (run,) = json.loads(sarif.render(given))["runs"]
    return run


def test_sarif_holds_failing_scenarios_and_misses():
    run = sarif_run(every_verdict())
    gate, *misses = run["results"]
    assert (gate["level"], gate["ruleId"]) == ("error", "mregtest/replay-gate")
    assert [(miss["properties"]["verdict"], miss["baselineState"]) for miss in misses] == [
        ("survived", "unchanged"),
        ("inert", "new"),
        ("unreached", "unchanged"),
    ]
    region = misses[0]["locations"][0]["physicalLocation"]["region"]
    line = SOURCE.splitlines()[region["startLine"] - 1]
    assert line[region["startColumn"] - 1 : region["endColumn"] - 1] == "min(load, 40)"
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    assert all(rules[result["ruleId"]]["help"]["text"] for result in run["results"])
    prints = dict.fromkeys(
        pair for one in run["results"] for pair in one["partialFingerprints"].items()
    )
    assert [name for name, _ in prints] == ["mregtestId/v1"] * 4
    (error,) = run["invocations"][0]["toolExecutionNotifications"]
    assert mutant("error")["id"] in error["message"]["text"]


def test_sarif_places_are_uris():
    paths = ["pkg/a b#é.py", "/opt/pkg/a.py", "C:/pkg/a.py"]
    scenarios = [unstable(), unstable("build", kind="command")]
    results = sarif_run(report([mutant("inert", path=path) for path in paths], scenarios))[
        "results"
    ]
    places = [result["locations"][0]["physicalLocation"] for result in results]
    assert [place["artifactLocation"]["uri"] for place in places] == [
        "scenarios.py",
        "pyproject.toml",
        "pkg/a%20b%23%C3%A9.py",
        "file:///opt/pkg/a.py",
        "file:///C:/pkg/a.py",
    ]


def test_sarif_paths_start_at_the_top_of_the_repository():
    mutants = [mutant("inert"), mutant("inert", path="/opt/a.py")]
    run = sarif_run({**report(mutants, [unstable()]), "subfolder": "services/my app"})
    places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    assert [place["artifactLocation"]["uri"] for place in places] == [
        "services/my%20app/scenarios.py",
        "services/my%20app/pkg/link.py",
        "file:///opt/a.py",
    ]


def test_sarif_that_is_too_long_keeps_failing_scenarios_and_new_misses(monkeypatch):
    monkeypatch.setattr(sarif, "_MOST_RESULTS", 2)
    run = sarif_run(every_verdict())
    gate, miss = run["results"]
    assert (gate["level"], miss["baselineState"]) == ("error", "new")
    notice = run["invocations"][0]["toolExecutionNotifications"][-1]
    assert "2 of 4 results" in notice["message"]["text"]


def test_sarif_code_is_neither_placeholder_nor_link():
    (result,) = sarif_run(report([mutant("inert", replacement="calls[0](1) or {0}")]))["results"]
    assert result["message"]["text"].endswith(r"calls\[0\](1) or {{0}}")


def test_stryker_statuses_and_columns():
    document = json.loads(stryker.render(every_verdict()))
    file = document["files"]["pkg/link.py"]
    statuses = "Killed Timeout Survived Survived NoCoverage Ignored RuntimeError Pending Ignored"
    assert " ".join(entry["status"] for entry in file["mutants"]) == statuses
    killed = file["mutants"][0]
    assert killed["killedBy"] == [document["testFiles"]["scenarios.py"]["tests"][0]["id"]]
    start, end = killed["location"]["start"], killed["location"]["end"]
    units = file["source"].splitlines()[start["line"] - 1].encode("utf-16-le")
    span = units[2 * (start["column"] - 1) : 2 * (end["column"] - 1)]
    assert span.decode("utf-16-le") == "min(load, 40)"


def test_junit_counts_misses_as_failures():
    root = ElementTree.fromstring(junit.render(every_verdict()))
    counts = {
        suite.get("name"): [
            int(suite.get(key)) for key in ("tests", "failures", "errors", "skipped")
        ]
        for suite in (root, *root)
    }
    assert counts == {
        "mregtest": [13, 4, 1, 5],
        "scenarios": [4, 1, 0, 2],
        "pkg/link.py": [9, 3, 1, 3],
    }
    assert mutant("inert")["diff"] in root.find(".//failure[@type='inert']").text


def test_junit_keeps_project_text_as_text():
    root = ElementTree.fromstring(junit.render(hostile()).encode())
    assert [printable(HOSTILE) in failure.text for failure in root.iter("failure")] == [True] * 3


def test_markdown_keeps_project_text_as_text():
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    blocks = parser.parse(markdown.render(hostile()))
    tokens = blocks + [child for block in blocks for child in block.children or ()]
    assert not {token.type for token in tokens} & {"html_block", "html_inline", "link_open"}
    cells = [blocks[at + 1] for at, block in enumerate(blocks) if block.type == "td_open"]
    texts = ["".join(child.content for child in cell.children) for cell in cells]
    assert texts == [printable(HOSTILE), "2", "1", "1", "50%"]
    (diff,) = [block.content for block in blocks if block.info == "diff"]
    assert diff == printable(hostile()["mutants"][0]["diff"])


def test_markdown_leads_with_new_misses():
    text = markdown.render(every_verdict())
    assert text.index("### New misses (1)") < text.index("### Fixed (1)") < text.index("| Operator")
    assert text.index("**inert**") < text.index("**survived**")


def test_markdown_fits_a_job_summary():
    long = "<é" * 2000
    text = markdown.render(report([mutant("survived", replacement=long, reason=long)] * 10_000))
    assert len(text.encode()) < 2**20
    assert "And 9,960 more" in text
