"""Cuts the mutants into small shards, and takes back the shard of a worker that was lost."""

import math
import threading
from collections import Counter, deque
from collections.abc import Sequence

from mregtest.model.mutant import Mutant

# Each shard starts its worlds anew, which favours large ones, but a kill loses those under way.
_SMALLEST_SHARD = 4
_LARGEST_SHARD_PER_THREAD = 100
_MOST_LOSSES = 3


class ShardQueue:
    """The mutants that wait for a worker. Any thread may call it."""

    def __init__(self, mutants: Sequence[Mutant]) -> None:
        self._waiting = deque(mutants)
        self._losses: Counter[str] = Counter()
        self._changed = threading.Condition()
        self._is_closed = False

    def take(self, threads: int, cluster_threads: int) -> list[Mutant]:
        """Return the next shard for a worker with `threads`, or none once the queue is closed.

        While the queue is empty this waits, since another worker's shard may yet come back.
        Shards shrink towards the end, so that the workers finish together.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            if self._is_closed:
                return []
            fair_share = len(self._waiting) * threads / max(threads, cluster_threads)
            size = min(math.ceil(fair_share / 2), _LARGEST_SHARD_PER_THREAD * threads)
            size = min(max(size, _SMALLEST_SHARD), len(self._waiting))
            return [self._waiting.popleft() for _ in range(size)]

    def put_back(self, shard: Sequence[Mutant]) -> list[Mutant]:
        """Queue a lost worker's mutants again, and return those that were lost too often for that.

        Such a mutant may be what kills the workers.
        """
        given_up = []
        with self._changed:
            for mutant in shard:
                self._losses[mutant.id] += 1
                if self._losses[mutant.id] < _MOST_LOSSES:
                    self._waiting.append(mutant)
                else:
                    given_up.append(mutant)
            self._changed.notify_all()
        return given_up

    def close(self) -> None:
        """Hand out no more shards, and wake every thread that waits for one."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
