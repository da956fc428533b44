"""What `mregtest operators` prints."""

from mregtest_mutators import classic, determinism
from support import REPOSITORY

BUILT_IN = [*determinism.mregtest_operators(), *classic.mregtest_operators()]


def test_the_catalogue_page_is_current(project):
    page = project.run("operators", "--markdown", expect=0).output
    assert page == (REPOSITORY / "docs/operators.md").read_text(encoding="utf-8")


def test_operators_are_listed_and_shown(project):
    listed = project.run("operators", expect=0).output
    assert all(operator.summary in listed for operator in BUILT_IN)
    assert "+ list(names)" in project.run("operators", "drop-sort", expect=0).output
