"""A plugin's axis reaches Python commands and children."""

import sys

import pytest

from mregtest.worlds.world import BUILT_IN_AXES

FILES = {
    "axis.py": """
        import decimal
        import mregtest

        def set_precision(digits):
            decimal.getcontext().prec = digits

        @mregtest.hookimpl
        def mregtest_axes():
            return [mregtest.Axis(name="precision", values=[28, 5], apply=set_precision)]
        """,
    "tools/third.py": "import decimal; print(decimal.Decimal(1) / 3)",
    "scenarios.py": """
        import subprocess, sys

        def isolated_child():
            return subprocess.check_output([sys.executable, "-IS", "tools/third.py"])
        """,
}
COMMAND = ["--", sys.executable, "tools/third.py"]
# With the built-in axes pinned, the search for the cause starts far fewer processes.
PINS = [f"--pin={axis}" for axis in BUILT_IN_AXES]


@pytest.mark.parametrize(
    "target",
    [
        [*PINS, *COMMAND],
        pytest.param(COMMAND, marks=pytest.mark.thorough),
        pytest.param(["scenarios.py:isolated_child"], marks=pytest.mark.thorough),
    ],
)
def test_python_varies_with_the_axis(project, target):
    project.write(FILES)
    result = project.run("replay", "--runs", 2, "--plugin", "axis.py", *target, expect=1)
    assert (result.scenario["verdict"], result.scenario["causes"]) == (
        "unstable",
        ["precision"],
    )
