"""`mregtest report` on a report that an earlier release wrote."""

from support import REPOSITORY


def test_a_stored_report_of_format_1_is_rendered_again(project):
    sample = REPOSITORY / "tests" / "samples" / "reports" / "mutate-1.json"
    project.run("report", sample, "--markdown", "summary.md", expect=0)
    assert "drop-clamp" in (project.root / "summary.md").read_text(encoding="utf-8")
