"""A finding names the part of `host` that matters, and `explain` the lines behind it."""

import pytest

SCENARIOS = """
    import os, shutil, tempfile
    from mregtest import scenario

    @scenario
    def permissions():
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "note")
            open(path, "wb").close()
            return os.stat(path).st_mode

    @scenario
    def width():
        return shutil.get_terminal_size().columns

    @scenario
    def colour():
        return "FORCE_COLOR" in os.environ or "NO_COLOR" in os.environ
    """


@pytest.mark.thorough
def test_the_part_and_its_lines_are_named(project):
    found = project.write({"s.py": SCENARIOS}).run("explain", "s.py", "--runs", 2).scenarios
    for name, part, lines in [
        ("permissions", "umask", [9, 8]),
        ("width", "terminal size", [13]),
        ("colour", "colour variables", [17]),
    ]:
        assert found[name]["causes"] == ["host"]
        assert f"depends on the {part}." in found[name]["reason"]
        assert [site["line"] for site in found[name]["sites"]] == lines
