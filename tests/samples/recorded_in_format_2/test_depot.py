import asyncio

import depot


def test_packed():
    assert depot.packed(50).label


def test_weighed():
    assert asyncio.run(depot.weigh_all(["ab", "c"]))
