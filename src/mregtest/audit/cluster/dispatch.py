"""Hands batches of mutants to the workers of a cluster, as they come and go."""

import math
import pickle
import queue
import threading
from collections import Counter, deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any

from mregtest.audit.cluster.dask_agent import inventory
from mregtest.audit.cluster.dask_client import Cluster, Line
from mregtest.audit.cluster.project_archive import pack, shipped_distributions
from mregtest.audit.cluster.transcript import Failure, Transcript, disagreement, expectations
from mregtest.model.errors import UsageError
from mregtest.model.mutant import Mutant
from mregtest.model.mutation.baseline import Baseline
from mregtest.mutation.config import MutationConfig

_DEPUTY = "mregtest.audit.cluster.deputy"
# Each batch starts its worlds anew, which favours large ones; a kill loses those in flight.
_SMALLEST_BATCH = 4
_LARGEST_BATCH_PER_THREAD = 100
_MOST_LOSSES = 3
_SECONDS_WITHOUT_WORKERS = 30
_POLL_SECONDS = 0.25
_IGNORED_FILES = (
    "Files that git ignores are not sent; name any that it needs under `ship` in [tool.mregtest]."
)

Batch = list[Mutant]


class _Refused(Exception):
    pass


class Dispatch:
    """One thread talks to each worker. Results are handed over on the caller's thread."""

    def __init__(
        self,
        cluster: Cluster,
        config: MutationConfig,
        baseline: Baseline,
        mutants: Sequence[Mutant],
    ) -> None:
        archive = pack(config)
        self._cluster = cluster
        self._note = config.progress.note
        self._keep_traces = config.keeps_traces
        self._parcel = pickle.dumps(archive)
        self._shipped = shipped_distributions(archive)
        self._inventory = inventory()
        self._expectations = expectations(baseline)
        self._waiting = deque(mutants)
        self._change = threading.Condition()
        self._losses: Counter[str] = Counter()
        self._results: queue.SimpleQueue[tuple[Batch, Transcript]] = queue.SimpleQueue()
        self._threads: dict[str, threading.Thread] = {}
        self._dropped: set[str] = set()
        self._left = len(mutants)

    def results(self) -> Generator[tuple[Batch, Transcript]]:
        """Each mutant comes back once. Close the iterator to clear the workers."""
        attended = monotonic()
        try:
            while self._left:
                present = self._enlist()
                with suppress(queue.Empty):
                    batch, transcript = self._results.get(timeout=_POLL_SECONDS)
                    self._left -= len(batch)
                    yield batch, transcript
                    continue
                if any(address not in self._dropped for address in present):
                    attended = monotonic()
                elif present or monotonic() - attended > _SECONDS_WITHOUT_WORKERS:
                    self._give_up_unless_changed(present)
        finally:
            with self._change:
                self._cluster.closing.set()
                self._change.notify_all()
            deadline = monotonic() + _SECONDS_WITHOUT_WORKERS
            for thread in self._threads.values():
                if self._cluster.is_connected:
                    thread.join(max(0, deadline - monotonic()))

    def _enlist(self) -> list[str]:
        present = self._cluster.roll_call()
        for address in self._dropped.difference(present):
            self._threads.pop(address, None)  # A new worker may come to have that address.
        for address in present:
            if address not in self._threads:
                self._dropped.discard(address)
                line = Line(self._cluster, address)
                self._threads[address] = threading.Thread(
                    target=self._serve, args=(line,), daemon=True
                )
                self._threads[address].start()
        return present

    def _give_up_unless_changed(self, present: list[str]) -> None:
        if self._results.empty() and self._cluster.roll_call() == present:
            address = self._cluster.address
            raise UsageError(
                f"the Dask scheduler at {address} has no usable worker. Start one with "
                f"`dask worker {address}`, with the same Python and packages as here, then run "
                "again to resume."
            )

    def _serve(self, line: Line) -> None:
        try:
            self._admit(line)
            while batch := self._take(line):
                try:
                    self._results.put((batch, _ask(line, (batch, self._keep_traces))))
                except BaseException:
                    self._give_back(batch)
                    raise
        except _Refused as refusal:
            self._drop(line, f"Refused worker {line.name}: {str(refusal).rstrip('.')}.")
        except Exception as error:  # Whatever broke, the other workers can go on.
            self._drop(line, f"Lost worker {line.name}: {str(error).rstrip('.') or repr(error)}.")
        finally:
            line.close()

    def _admit(self, line: Line) -> None:
        try:
            theirs = line.inventory()
        except (ImportError, AttributeError) as error:
            raise _Refused(f"it lacks this version of mregtest ({error})") from error
        if differences := self._inventory.differences(theirs, self._shipped):
            raise _Refused(differences)
        line.open(_DEPUTY, self._parcel)
        try:
            if found := disagreement(self._expectations, _ask(line, line.threads)):
                raise _Refused(found)
        except _Refused as refusal:
            raise _Refused(f"{str(refusal).rstrip('.')}. {_IGNORED_FILES}") from refusal

    def _drop(self, line: Line, why: str) -> None:
        if self._cluster.is_connected and not self._cluster.closing.is_set():
            self._note(why)
        self._dropped.add(line.address)

    def _take(self, line: Line) -> Batch:
        """Batches shrink towards the end, so that the workers finish together."""
        with self._change:
            self._change.wait_for(lambda: self._waiting or self._cluster.closing.is_set())
            if self._cluster.closing.is_set():
                return []
            threads = max(line.threads, sum(self._cluster.threads.values()))
            share = math.ceil(len(self._waiting) * line.threads / (2 * threads))
            size = max(_SMALLEST_BATCH, min(share, _LARGEST_BATCH_PER_THREAD * line.threads))
            return [self._waiting.popleft() for _ in range(min(size, len(self._waiting)))]

    def _give_back(self, batch: Batch) -> None:
        """A mutant that keeps taking workers down comes back with no outcome."""
        with self._change:
            self._losses.update(mutant.id for mutant in batch)
            if spent := [it for it in batch if self._losses[it.id] >= _MOST_LOSSES]:
                self._results.put((spent, Transcript()))
            self._waiting.extend(it for it in batch if it not in spent)
            self._change.notify_all()


def _ask(line: Line, question: object) -> Any:
    answer = pickle.loads(line.ask(pickle.dumps(question)))
    if isinstance(answer, Failure):
        raise _Refused(answer.reason)
    return answer
