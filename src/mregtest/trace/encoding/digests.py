"""Digests, which stand in a trace for whatever is too large to be kept whole."""

from collections.abc import Callable, Iterable
from itertools import count
from os import remove, replace
from os.path import join

from blake3 import blake3

from mregtest.interpreter import audit_hook, real
from mregtest.trace.private_names import without_private_names

Filter = Callable[[bytes], bytes]

_MOST_BYTES_KEPT = 256 << 20


def _unchanged(data: bytes) -> bytes:
    return data


class Digests:
    """Hashes content as it comes, after the masks that would apply to it in a line of the trace.

    With a `folder`, each content is also stored there under its digest. The controller asks for
    that when it runs a test again to find where a difference lies.
    """

    def __init__(
        self, mask_data: Filter = _unchanged, mask_json: Filter = _unchanged, folder: str = ""
    ) -> None:
        self.mask_data = mask_data
        self._mask_json = mask_json
        self.folder = folder
        self._room = _MOST_BYTES_KEPT
        self._file_numbers = count()

    def of_numbers(self, blocks: Iterable[bytes]) -> str:
        """Return the digest of packed numbers, in which there is nothing to mask."""
        return self._digest(blocks, _unchanged)

    def of_data(self, blocks: Iterable[bytes]) -> str:
        """Return the digest of text or bytes."""
        return self._digest(map(self.mask_data, blocks), _unchanged)

    def of_json(self, blocks: Iterable[bytes]) -> str:
        """Return the digest of lines of encoded values. Each block holds whole lines."""
        return self._digest(map(self._mask_json, blocks), without_private_names)

    def number_of_json(self, line: bytes) -> int:
        """Return the digest of one line as a number, and store nothing."""
        return int.from_bytes(blake3(without_private_names(self._mask_json(line))).digest())

    def keep(self, digest: str, lines: bytes) -> None:
        """Store lines of JSON under a digest that was worked out in another way."""
        if self.folder and len(lines) <= self._room:
            self._room -= len(lines)
            with audit_hook.muted(), real.open(join(self.folder, digest), "wb") as file:
                file.write(self._mask_json(lines))

    def _digest(self, blocks: Iterable[bytes], as_hashed: Filter) -> str:
        hasher = blake3()
        if not self.folder:
            for block in blocks:
                hasher.update(as_hashed(block))
            return hasher.hexdigest()
        path = join(self.folder, f"partial-{real.getpid()}-{next(self._file_numbers)}")
        with audit_hook.muted(), real.open(path, "wb") as file:
            for block in blocks:
                hasher.update(as_hashed(block))
                self._room -= len(block)
                if self._room >= 0:
                    file.write(block)
        with audit_hook.muted():
            if self._room >= 0:
                replace(path, join(self.folder, hasher.hexdigest()))
            else:
                remove(path)
        return hasher.hexdigest()
