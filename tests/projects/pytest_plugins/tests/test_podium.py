import asyncio
import datetime

import podium
import pytest
from freezegun import freeze_time
from hypothesis import given, settings
from hypothesis import strategies as st


def test_plain(worker_id):
    assert podium.ranked([3, 1, 2])


@pytest.mark.asyncio
async def test_asyncio():
    await asyncio.sleep(3600)
    assert await podium.ranked_later([3, 1, 2])


@freeze_time("1999-12-31")
def test_freezegun():
    assert podium.ranked_today([3, 1, 2], datetime.date.today())[0] == 1999


@settings(max_examples=20)
@given(st.lists(st.integers(), min_size=3, unique=True))
def test_hypothesis(scores):
    assert len(podium.ranked_anything(scores)) == len(scores)


def test_benchmark(benchmark):
    assert benchmark(podium.ranked_quickly, [3, 1, 2])
