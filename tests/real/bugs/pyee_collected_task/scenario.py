"""A listener waits for its reply while the caller builds a small table."""

import asyncio
import weakref

from pyee.asyncio import AsyncIOEventEmitter

ROWS = 300


async def exchange():
    bus = AsyncIOEventEmitter()
    waiting = weakref.WeakValueDictionary()
    answered = []

    @bus.on("question")
    async def listener(number):
        reply = waiting[number] = asyncio.get_running_loop().create_future()
        answered.append((number, await reply))

    bus.emit("question", 1)
    await asyncio.sleep(0)
    table = [[row] for row in range(ROWS)]
    for reply in list(waiting.values()):
        reply.set_result(len(table))
    await asyncio.sleep(0)
    await asyncio.sleep(0)
    return answered


def scenario():
    return asyncio.run(exchange())
