from pathlib import Path

import podium
import pytest

from mregtest.interpreter import real


@pytest.fixture
def claim():
    path = Path("claimed")
    path.touch(exist_ok=False)
    real.sleep(0.05)
    yield
    path.unlink()


def test_all(claim):
    assert podium.first([2, 1]) and podium.second([2, 1]) and podium.third([2, 1])
