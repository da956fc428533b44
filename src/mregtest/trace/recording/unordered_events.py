"""Collects the events of a test's other threads, whose order is left open."""

from _thread import allocate_lock
from collections.abc import Container, Iterator

from mregtest.trace.encoding.digests import Digests
from mregtest.trace.lines import group_of
from mregtest.trace.private_names import without_private_names

_WHOLE_BYTES = 1 << 18  # Of one group.
_DIGEST_BITS = 256


class EveryGroup:
    """A container of all groups, for a trace that leaves the events of other threads out."""

    def __contains__(self, group: object) -> bool:
        return True


class _Group:
    """The events of one kind from one function."""

    def __init__(self, opening: bytes) -> None:
        self.opening = opening  # How each of its lines starts.
        self.lines: list[bytes] = []
        self.count = self.size = 0
        self.total = 0  # The sum of the digests of its folded lines, which no order changes.


class UnorderedEvents:
    """Gives the same lines for the same events, in whichever order they came."""

    def __init__(self, digests: Digests, left_out: Container[bytes]) -> None:
        self._digests = digests
        self._left_out = left_out
        self._groups: dict[bytes, _Group] = {}
        self._lock = allocate_lock()

    def __bool__(self) -> bool:
        return bool(self._groups)

    def add(self, line: bytes) -> None:
        name = group_of(line)
        if name is None or name in self._left_out:
            return
        with self._lock:
            group = self._groups.get(name) or self._groups.setdefault(name, _Group(name))
            group.lines.append(line)
            group.count += 1
            group.size += len(line)
            if group.size > _WHOLE_BYTES and not self._digests.folder:
                self._fold(group)

    def lines(self) -> Iterator[bytes]:
        """Yield the events sorted. A digest stands for those of a large group."""
        with self._lock:
            groups = [self._groups[name] for name in sorted(self._groups)]
            for group in groups:
                group.lines.sort(key=without_private_names)
                if group.size <= _WHOLE_BYTES:
                    yield from group.lines
                    continue
                content = b"".join(group.lines)
                self._fold(group)
                digest = f"{group.total % (1 << _DIGEST_BITS):064x}"
                self._digests.keep(digest, content)
                fold = f'{{"$events":{group.count},"$digest":"{digest}"}}'
                yield b"%s:%s}]\n" % (group.opening, fold.encode())

    def _fold(self, group: _Group) -> None:
        group.total += sum(map(self._digests.number_of_json, group.lines))
        group.lines.clear()
