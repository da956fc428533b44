"""The zip file of a packet. Reading trusts nothing in it, and unpacks nothing to disk."""

import hashlib
import re
import stat
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO, NamedTuple

from blake3 import blake3

from mregtest.model.errors import MregtestError

PACKET_FORMAT = 1
REPORT, PROVENANCE, PAGE = "report.json", "provenance.json", "index.html"
MANIFEST, SEAL = "SHA256SUMS", "seal.dsse.json"

_CHUNK = 1 << 20
_LARGEST_SEAL = 256 << 20
_LARGEST_MEMBER = 1 << 30
_LARGEST_PACKET = 16 << 30
# The level of compression that packets are written with stays far below this.
_HIGHEST_RATIO = 400


class Rejected(MregtestError):
    """The packet does not verify. The message goes on from "the packet ... :"."""

    exit_code = 1


class Digests(NamedTuple):
    sha256: str
    blake3: str
    size: int


def trace_member(digest: str) -> str:
    return f"traces/{digest}.jsonl"


def diff_member(mutant: str) -> str:
    return f"diffs/{mutant}.diff"


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def chunks_of(stream: BinaryIO) -> Iterator[bytes]:
    return iter(partial(stream.read, _CHUNK), b"")


def digests_of(chunks: Iterable[bytes]) -> Digests:
    first, second, size = hashlib.sha256(), blake3(), 0
    for chunk in chunks:
        first.update(chunk)
        second.update(chunk)
        size += len(chunk)
    return Digests(first.hexdigest(), second.hexdigest(), size)


def manifest_of(members: Mapping[str, Digests]) -> bytes:
    listed = sorted(members.keys() - {MANIFEST, SEAL})
    return encoded("".join(f"{members[name].sha256}  {name}\n" for name in listed))


def check_sizes(entries: Sequence[zipfile.ZipInfo]) -> None:
    for entry in entries:
        largest = _LARGEST_SEAL if entry.filename == SEAL else _LARGEST_MEMBER
        if entry.file_size > min(largest, max(_CHUNK, entry.compress_size * _HIGHEST_RATIO)):
            raise Rejected(
                f"the member {entry.filename!r} is too large: its size is {entry.file_size:,} "
                f"bytes, packed in {entry.compress_size:,}"
            )
    if (total := sum(entry.file_size for entry in entries)) > _LARGEST_PACKET:
        raise Rejected(f"it is too large: the size of its members is {total:,} bytes")


class Writer:
    def __init__(self, stream: BinaryIO) -> None:
        self.zip = zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        self.members: dict[str, Digests] = {}

    def add(self, name: str, chunks: Iterable[bytes], *, large: bool = False) -> None:
        def written() -> Iterator[bytes]:
            with self.zip.open(name, "w", force_zip64=large) as member:
                for chunk in chunks:
                    member.write(chunk)
                    yield chunk

        self.members[name] = digests_of(written())
        self.zip.getinfo(name).external_attr = (stat.S_IFREG | 0o644) << 16


class Reader:
    def __init__(self, stream: BinaryIO) -> None:
        with _damage("it is not a zip file, or a damaged one"):
            self._zip = zipfile.ZipFile(stream)
        entries = self._zip.infolist()
        self._entries: dict[str, zipfile.ZipInfo] = {}
        for entry in entries:
            _check_entry(entry)
            if self._entries.setdefault(entry.filename, entry) is not entry:
                raise Rejected(f"the member {entry.filename!r} is in it twice")
        check_sizes(entries)
        if min((entry.header_offset for entry in entries), default=0) != 0:
            raise Rejected("something was added in front of its first member")
        # Zip tools add an entry for each folder when a packet is packed again.
        folders = {name.rpartition("/")[0] + "/" for name in self._entries if name[-1] != "/"}
        self.sizes = {
            name: entry.file_size
            for name, entry in self._entries.items()
            if entry.file_size or name not in folders
        }

    def chunks(self, name: str) -> Iterator[bytes]:
        """zipfile stops at the size that the entry declares."""
        damaged = f"the member {name!r} is damaged, or was changed"
        with _damage(damaged), self._zip.open(self._entries[name]) as member:
            yield from iter(partial(member.read, _CHUNK), b"")


def _check_entry(entry: zipfile.ZipInfo) -> None:
    name = entry.orig_filename
    parts = name.removesuffix("/").split("/")
    if name != entry.filename or re.search(r"[\\:\x00-\x1f]", name) or {"", ".", ".."} & {*parts}:
        raise Rejected(f"the member {name!r} has an unsafe path, which could escape its folder")
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise Rejected(f"the member {name!r} is a link or a device, not a plain file")
    # zipfile puts no bound on one read of the other methods.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Rejected(f"the member {name!r} is compressed in a way that packets never are")


@contextmanager
def _damage(meaning: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # zipfile and zlib have many ways to refuse.
        raise Rejected(f"{meaning} ({error})") from error
