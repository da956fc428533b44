import json

import click
import pytest
from click.testing import CliRunner

from mregtest._errors import UsageError
from mregtest.cassettes.outcomes import CassetteReport
from mregtest.cassettes.output import as_json
from mregtest.cli.outputs import check_outputs, json_option, report_options, write_outputs
from mregtest.project.report_formats import REPORT_FORMATS
from mregtest.reports.reading import read_report
from reports.builders import every_verdict, hostile, mutant, report


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "written",
    [every_verdict(), hostile(), report([], []), report([mutant(None)], [], sources={})],
    ids=["every verdict", "hostile", "empty", "list"],
)
def test_each_option_writes_its_file(written, tmp_path):
    @click.command()
    @json_option
    @report_options
    def command(**outputs):
        check_outputs(outputs)
        write_outputs(written, outputs)

    arguments = [f"--{name}=new/folder/{name}" for name in REPORT_FORMATS]
    assert CliRunner().invoke(command, arguments, catch_exceptions=False).exit_code == 0
    files = {path.name: path.read_text("utf-8") for path in (tmp_path / "new/folder").iterdir()}
    assert sorted(files) == sorted(REPORT_FORMATS)
    assert all("mregtest" in text for name, text in files.items() if name != "json")
    assert json.loads(files["json"]) == written


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ({"html": "."}, "is a folder"),
        ({"html": "plain/report.html"}, "plain"),
        ({"json": "scenarios.py"}, "Python source"),
        ({"json": "/project/--runs"}, "needs a file name"),
        ({"json": "replays/accepted.json"}, "would be lost"),
        ({"json": "out", "sarif": "./out"}, "both name"),
    ],
)
def test_a_bad_place_is_refused_before_the_work(outputs, cause, tmp_path):
    (tmp_path / "plain").write_text("kept")
    with pytest.raises(UsageError, match=cause):
        check_outputs(outputs)
    assert [path.name for path in tmp_path.iterdir()] == ["plain"]


def test_one_failed_file_does_not_cost_the_others(tmp_path):
    (tmp_path / "plain").touch()
    with pytest.raises(UsageError, match="cannot write"):
        write_outputs(report(), {"json": "plain/report.json", "junit": "junit.xml", "html": None})
    assert (tmp_path / "junit.xml").exists()


def test_the_json_of_another_command_is_told_from_a_damaged_report(tmp_path):
    (tmp_path / "c.json").write_text(as_json(CassetteReport([]), "cassettes check"))
    with pytest.raises(UsageError, match="output of `mregtest cassettes check`"):
        read_report(tmp_path / "c.json")
