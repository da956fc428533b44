import pytest

LIMITS = """
def cap(load):
    return min(load, 40)


def floor(load):
    return max(load, 2)


def width(load):
    doubled = 2 * load
    return min(doubled, 9)
"""
SCENARIOS = """
import mregtest
from limits import cap, floor, width


@mregtest.scenario()
def loads():
    return {"cap": cap(100), "rest": [floor(0), width(50)]}
"""
CONFIG = """
[tool.mregtest]
packages = ["limits"]
scenarios = ["scenarios.py"]
operators = ["drop-clamp"]
runs = 1
"""


@pytest.fixture(scope="session")
def limits_files():
    """Three clamps, and a scenario that makes each of them bind."""
    return {"limits/__init__.py": LIMITS, "scenarios.py": SCENARIOS, "pyproject.toml": CONFIG}


@pytest.fixture
def limits(project, limits_files):
    return project.write(limits_files)
