"""Threads call one function that a timer decorates. Nothing is sent."""

from concurrent.futures import ThreadPoolExecutor

import statsd


def scenario():
    packets = []
    client = statsd.StatsClient.__new__(statsd.StatsClient)
    client._prefix, client._send = None, packets.append
    square = client.timer("square")(lambda number: number**2)
    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(square, range(6))), len(packets)
