import select
from pathlib import Path

import podium
import pytest


@pytest.fixture
def claim():
    path = Path("claimed")
    path.touch(exist_ok=False)
    select.poll().poll(50)  # A wait in real time.
    yield
    path.unlink()


def test_all(claim):
    assert podium.first([2, 1]) and podium.second([2, 1]) and podium.third([2, 1])
