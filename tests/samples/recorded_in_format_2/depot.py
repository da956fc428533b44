"""Code whose traces differ between formats 2 and 3."""

import asyncio


class Crate:
    def __init__(self, weight):
        self.weight = min(weight, 40)
        self._seal = "b"
        self.label = "fragile"
        self._lid = "a"


def packed(weight):
    return Crate(weight)


async def _weighed(name):
    return len(name)


async def weigh_all(names):
    return await asyncio.gather(*map(_weighed, names))
