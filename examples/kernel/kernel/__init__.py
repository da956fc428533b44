"""An execution kernel that moves valves for whoever holds a current token."""

import copy
import threading
from collections.abc import Callable
from dataclasses import dataclass

from kernel.capsules import Authority, Capsule
from kernel.errors import ActuatorFailed, PreconditionFailed, StaleToken

CAPACITY = 10  # Of all valves together.


@dataclass(frozen=True)
class Token:
    generation: int


class Kernel:
    def __init__(self, authority: Authority) -> None:
        self.authority = authority
        self.generation = 0
        self.epoch = 0
        self.valves: dict[str, int] = {}
        self.moves = 0
        self._lock = threading.Lock()

    def grant(self) -> Token:
        return Token(self.generation)

    def revoke(self) -> None:
        """Every token granted so far is refused from now on."""
        self.generation += 1

    def claim(self, epoch: int, announce: Callable[[], None]) -> bool:
        """Of all who saw this epoch, exactly one moves it on."""
        with self._lock:
            if epoch != self.epoch:
                return False
            announce()
            self.epoch = epoch + 1
            return True

    def move(self, token: Token, valve: str, flow: int, actuator: Callable[[], None]) -> None:
        if token.generation != self.generation:
            raise StaleToken(f"generation {token.generation} is over")
        if sum(self.valves.values()) - self.valves.get(valve, 0) + flow > CAPACITY:
            raise PreconditionFailed(f"{flow} through {valve} is over capacity")
        saved = copy.copy(self.valves), self.moves
        self.valves[valve] = flow
        self.moves += 1
        try:
            actuator()
        except OSError as error:
            self.rollback(*saved)
            raise ActuatorFailed(valve) from error

    def rollback(self, valves: dict[str, int], moves: int) -> None:
        self.valves, self.moves = valves, moves

    def export(self) -> Capsule:
        return self.authority.seal(self.valves)

    def restore(self, capsule: Capsule) -> None:
        """Tokens were granted against the state that this replaces, so they end with it."""
        self.valves = self.authority.open(capsule)
        self.revoke()

    def snapshot(self) -> dict[str, object]:
        return {
            "generation": self.generation,
            "epoch": self.epoch,
            "valves": self.valves.copy(),
            "moves": self.moves,
        }
