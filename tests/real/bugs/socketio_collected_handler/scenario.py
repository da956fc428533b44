"""A handler of a client's event waits for a price while the server does other work."""

import asyncio
import weakref

import socketio


async def serve():
    server = socketio.AsyncServer(async_mode="asgi")
    asked = weakref.WeakSet()
    quotes = []

    @server.on("quote")
    async def quote(sid, article):
        price = asyncio.get_running_loop().create_future()
        asked.add(price)
        quotes.append((article, await price))

    # These two calls stand in for the transport, so that no socket is needed.
    await server.manager.connect("client", "/")
    await server._handle_eio_message("client", '2["quote","rope"]')
    await asyncio.sleep(0)
    stock = [{"shelf": [number]} for number in range(150)]
    for price in list(asked):
        price.set_result(len(stock))
    for _ in range(3):
        await asyncio.sleep(0)
    return quotes


def scenario():
    return asyncio.run(serve())
