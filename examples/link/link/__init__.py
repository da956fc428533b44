"""A sender with a sliding window, over a link that delays and sometimes loses packets."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Protocol

MAX_WINDOW = 8
LOSS_RATE = 0.02


class Clock(Protocol):
    def time(self) -> float: ...
    def sleep(self, seconds: float) -> None: ...


@dataclass(frozen=True)
class Step:
    window: int
    at: float


class Link:
    def __init__(self, *, clock: Clock, rng: Random) -> None:
        self.clock = clock
        self.rng = rng
        self.window = 1
        self.delivered = 0

    def on_ack(self, packets: int) -> None:
        self.delivered += packets
        self.window = min(self.window + packets, MAX_WINDOW)

    def on_loss(self) -> None:
        self.window -= self.window // 2

    def steps(self, count: int) -> Iterator[Step]:
        for _ in range(count):
            self.clock.sleep(self.rng.uniform(0.001, 0.005))
            if self.rng.random() < LOSS_RATE:
                self.on_loss()
            else:
                self.on_ack(self.rng.randint(1, self.window))
            yield Step(self.window, self.clock.time())
