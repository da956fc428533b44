import json
import shutil
import sqlite3
import zipfile
from contextlib import closing

from mregtest.audit.history import History
from mregtest.audit.history_file import HistoryFile
from mregtest.packets.claims import unmet_conditions
from support import REPOSITORY, Project

SAMPLES = REPOSITORY / "tests/samples/evidence"


def judged(result):
    return [mutant["function"] for mutant in result.mutants if mutant["verdict"]]


def page_of(packet):
    return zipfile.Path(packet, "index.html").read_text(encoding="utf-8")


def test_three_audits_show_a_new_miss_and_then_its_fix(limits):
    limits.commit()
    clean = limits.run("audit", expect=0)
    limits.edit("scenarios.py", "cap(100)", "cap(10)")
    weakened = limits.run("audit", expect=1)
    limits.edit("scenarios.py", "cap(10)", "cap(99)")
    limits.commit()
    mended = limits.run("audit", expect=0)

    first, second, third = (result.report["audit"] for result in (clean, weakened, mended))
    (miss,) = second["new"]
    assert (miss["path"], miss["line"]) == ("limits/__init__.py", 2)
    assert weakened.output.index(f"new    {miss['id']}") < weakened.output.index("stable")
    assert (first["new"], second["fixed"], third["new"], third["fixed"]) == ([], [], [], [miss])
    assert [(point["missed"], point["passed"]) for point in third["trend"]] == [
        (0, True),
        (1, False),
        (0, True),
    ]
    assert [audit["dirty"] for audit in (first, second, third)] == [False, True, False]
    assert third["commit"] == limits.git("rev-parse", "HEAD").stdout.strip()
    assert len({audit["fresh_world_seed"] for audit in (first, second, third)}) == 3
    assert {"1:0", f"{third['fresh_world_seed']}:1"} <= set(mended.scenario["worlds"])

    limits.run("report", "2", "--json", "again.json", "--html", "again.html", expect=0)
    assert json.loads((limits.root / "again.json").read_text()) == weakened.report
    assert 'id="trend"' in (limits.root / "again.html").read_text(encoding="utf-8")
    assert "Audit 3 passed" in limits.run("report", expect=0).output
    assert len(limits.run("report", "--list", expect=0).output.splitlines()) == 3
    assert "no audit 4" in limits.run("report", "4", expect=2).output


def test_a_changed_or_unstable_scenario_fails_the_audit(limits):
    limits.run("record", expect=0)
    limits.edit("limits/__init__.py", "40", "41")
    changed = limits.run("audit", "--oracle", "assertions", "--fail-under", "0", expect=1)
    assert changed.scenario["verdict"] == "changed"
    assert changed.scenario["divergence"]["actual"] == "41"

    limits.edit("scenarios.py", "cap(100)", "__import__('time').time()")
    unstable = limits.run("audit", expect=1)
    assert (unstable.scenario["verdict"], unstable.scenario["causes"]) == ("unstable", ["clock"])
    assert judged(unstable) == []
    assert not unstable.report["audit"]["passed"]


def test_a_test_that_depends_on_the_world_fails_the_audit_until_it_is_accepted(limits):
    tests = """
        import time
        from limits import cap, floor, width

        def test_clamps():
            assert [cap(100), floor(0), width(50)] == [40, 2, 9]

        def test_prints_the_time():
            print(time.time())
    """
    limits.write({"tests/test_limits.py": tests, "conftest.py": ""})
    name = "tests/test_limits.py::test_prints_the_time"
    failed = limits.run("audit", "--scenario", "tests", expect=1)
    assert f"Audit 1 failed: {name} depends on the world" in failed.output
    limits.run("accept", name, "--reason", "it only logs", expect=0)
    shutil.rmtree(limits.root / ".mregtest")
    result = limits.run("audit", "--scenario", "tests", "--packet", "p.zip", expect=0)
    assert name not in result.output
    entry = result.scenarios["test_prints_the_time"]
    assert (entry["verdict"], entry["pin"], entry["accepted"]) == (
        "stable",
        ["clock"],
        "it only logs",
    )
    assert set(result.verdicts.values()) == {"flagged"}
    assert "a seal needs at least 10 runs, and the baseline has 1." in page_of(
        limits.root / "p.zip"
    )
    limits.edit("tests/test_limits.py", "time.time()", "time.time(), hash('a')")
    failed = limits.run("audit", "--scenario", "tests", expect=1)
    assert "accepted only for clock, and not for hash-order" in failed.output


def test_a_test_file_that_does_not_collect_fails_the_audit_of_a_project_in_a_subfolder(
    project, limits_files
):
    app = Project(project.root / "app").write(limits_files)
    app.write({"test_gate.py": "from limits import renamed_long_ago"})
    project.commit()
    targets = ["--scenario", "scenarios.py", "--scenario", "test_gate.py"]
    result = app.run("audit", *targets, "--sarif", "s.sarif", "--fail-under", "0", expect=1)
    assert "renamed_long_ago" in result.scenarios["test_gate.py"]["reason"]
    assert "test_gate.py is error" in unmet_conditions(result.report)
    (finding,) = json.loads((app.root / "s.sarif").read_text())["runs"][0]["results"]
    place = finding["locations"][0]["physicalLocation"]["artifactLocation"]
    assert place["uri"] == "app/test_gate.py"


def test_a_budget_takes_changed_code_first_and_the_history_keeps_no_secret(limits):
    def night(*options, env=None):
        return limits.run("audit", "--budget", "0.001", *options, env=env, expect=1)

    secret = "s3cr3t-Zq81xLm40PwK"
    first = night("--html", f"../{secret}.html", env={"SERVICE_TOKEN": secret})
    stored = History(limits.root / ".mregtest").report(1)
    assert "--html" in stored["argv"]
    assert secret not in json.dumps(stored)

    assert (judged(first), first.report["audit"]["unrun"]) == (["cap"], 2)
    assert "left 2 of 3" in first.output and "too small to make progress" in first.output
    limits.edit("limits/__init__.py", "2 * load", "3 * load")
    assert [judged(night()) for _ in range(2)] == [["width"], ["floor"]]


def test_the_sample_history_opens_and_a_newer_one_says_so(project):
    assert "no audits yet" in project.run("report", expect=2).output
    (project.root / ".mregtest").mkdir()
    with closing(sqlite3.connect(project.root / ".mregtest/mregtest.sqlite")) as store:
        store.executescript((SAMPLES / "history-1.sql").read_text())
        assert "Audit 1 passed" in project.run("report", expect=0).output
        store.executescript("UPDATE audits SET format = 2")
    assert "newer mregtest" in project.run("report", expect=2).output


def test_a_history_that_cannot_be_written_does_not_cost_the_report(limits):
    HistoryFile(limits.root / ".mregtest", print).execute(
        "CREATE TRIGGER no_room BEFORE INSERT ON audits BEGIN SELECT raise(FAIL, 'full'); END"
    )
    result = limits.run("audit", "--packet", "p.zip", expect=2)
    assert "not kept in the history" in result.output
    assert result.report["summary"]["caught"] == 3
    assert page_of(limits.root / "p.zip")
    assert "Leave it out" in limits.run("report", "--list", "--html", "x.html", expect=2).output
