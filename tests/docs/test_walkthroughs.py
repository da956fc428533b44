"""Pages that show commands with their output are true when followed from top to bottom."""

import pytest

from mregtest.testing import check_examples


@pytest.mark.parametrize(
    "name",
    [
        "tutorial",
        pytest.param("existing-tests", marks=pytest.mark.thorough),
        pytest.param("scenarios", marks=pytest.mark.thorough),
        "scan",
    ],
)
def test_a_reader_who_starts_in_an_empty_folder_sees_what_the_page_shows(project, read, name):
    assert read(f"docs/{name}.md").follow(project) > 0


def test_the_readme_shows_the_real_output_of_the_example(project, read):
    assert read("README.md").follow(project.copy("examples/link")) > 0


def test_the_operators_of_the_plugins_page_give_their_examples(project, read):
    listings = [
        body for _, body in read("docs/plugins.md").listings if "mregtest.operator(" in body
    ]
    check_examples(project.write({"manual.py": "\n".join(listings)}).root / "manual.py")
