"""Reads and writes the zip file of a packet.

A packet may come from anyone, so reading checks every entry and unpacks nothing to disk.
"""

import hashlib
import re
import stat
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO, NamedTuple

from blake3 import blake3

from mregtest._errors import MregtestError

PACKET_FORMAT = 1
REPORT, PROVENANCE, PAGE = "report.json", "provenance.json", "index.html"
MANIFEST, SEAL = "SHA256SUMS", "seal.dsse.json"

_CHUNK = 1 << 20
_LARGEST_SEAL = 256 << 20
_LARGEST_MEMBER = 1 << 30
_LARGEST_PACKET = 16 << 30
# A higher compression ratio is taken for a zip bomb. Real packets stay far below it.
_HIGHEST_RATIO = 400


class Rejected(MregtestError):
    """A packet does not verify. The message completes "the packet does not verify: ..."."""

    exit_code = 1


class Digests(NamedTuple):
    """The two hashes and the size of one member of a packet."""

    sha256: str
    blake3: str
    size: int


def trace_member(digest: str) -> str:
    """Return the name in a packet of the trace that has this hash."""
    return f"traces/{digest}.jsonl"


def diff_member(mutant: str) -> str:
    """Return the name in a packet of the diff of the mutant that has this id."""
    return f"diffs/{mutant}.diff"


def encoded(text: str) -> bytes:
    """Return `text` as UTF-8, with escapes for what UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace")


def chunks_of(stream: BinaryIO) -> Iterator[bytes]:
    return iter(partial(stream.read, _CHUNK), b"")


def digests_of(chunks: Iterable[bytes]) -> Digests:
    sha256_hash = hashlib.sha256()
    blake3_hash = blake3()
    size = 0
    for chunk in chunks:
        sha256_hash.update(chunk)
        blake3_hash.update(chunk)
        size += len(chunk)
    return Digests(sha256_hash.hexdigest(), blake3_hash.hexdigest(), size)


def manifest_of(members: Mapping[str, Digests]) -> bytes:
    """Return the manifest of these members, in the format of `sha256sum`."""
    listed = sorted(members.keys() - {MANIFEST, SEAL})
    return encoded("".join(f"{members[name].sha256}  {name}\n" for name in listed))


def check_sizes(entries: Sequence[zipfile.ZipInfo]) -> None:
    """Raise Rejected if a member, or all of them together, would unpack to too many bytes."""
    for entry in entries:
        largest = _LARGEST_SEAL if entry.filename == SEAL else _LARGEST_MEMBER
        if entry.file_size > min(largest, max(_CHUNK, entry.compress_size * _HIGHEST_RATIO)):
            raise Rejected(
                f"the member {entry.filename!r} is too large: its size is {entry.file_size:,} "
                f"bytes, packed in {entry.compress_size:,}"
            )
    total = sum(entry.file_size for entry in entries)
    if total > _LARGEST_PACKET:
        raise Rejected(f"it is too large: the size of its members is {total:,} bytes")


class Writer:
    """Writes the members of a packet, and keeps the digests of each in `members`."""

    def __init__(self, stream: BinaryIO) -> None:
        self.zip = zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        self.members: dict[str, Digests] = {}

    def add(self, name: str, chunks: Iterable[bytes], *, large: bool = False) -> None:
        """Write one member. `large` must be set if it may pass the 2 GiB limit of plain zip."""

        def written() -> Iterator[bytes]:
            with self.zip.open(name, "w", force_zip64=large) as member:
                for chunk in chunks:
                    member.write(chunk)
                    yield chunk

        self.members[name] = digests_of(written())
        self.zip.getinfo(name).external_attr = (stat.S_IFREG | 0o644) << 16

    def close(self) -> None:
        self.zip.close()


class Reader:
    """Reads the members of a packet. `sizes` has the declared size of each, by name."""

    def __init__(self, stream: BinaryIO) -> None:
        with _reject_errors("it is not a zip file, or a damaged one"):
            self._zip = zipfile.ZipFile(stream)
        entries = self._zip.infolist()
        self._entries: dict[str, zipfile.ZipInfo] = {}
        for entry in entries:
            _check_entry(entry)
            if entry.filename in self._entries:
                raise Rejected(f"the member {entry.filename!r} is in it twice")
            self._entries[entry.filename] = entry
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
        """Yield the content of a member. zipfile reads no more than its declared size."""
        damaged = f"the member {name!r} is damaged, or was changed"
        with _reject_errors(damaged), self._zip.open(self._entries[name]) as member:
            yield from iter(partial(member.read, _CHUNK), b"")


def _check_entry(entry: zipfile.ZipInfo) -> None:
    """Raise Rejected unless the entry is a plain file or folder that is safe to unpack."""
    name = entry.orig_filename
    parts = name.removesuffix("/").split("/")
    has_unsafe_character = re.search(r"[\\:\x00-\x1f]", name) is not None
    has_unsafe_part = any(part in ("", ".", "..") for part in parts)
    if name != entry.filename or has_unsafe_character or has_unsafe_part:
        raise Rejected(f"the member {name!r} has an unsafe path, which could escape its folder")
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise Rejected(f"the member {name!r} is a link or a device, not a plain file")
    # With any other compression method, one read by zipfile can take unlimited memory.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Rejected(f"the member {name!r} is compressed in a way that packets never are")


@contextmanager
def _reject_errors(meaning: str) -> Iterator[None]:
    """Turn any error in the block into Rejected, with `meaning` as its message."""
    try:
        yield
    except Exception as error:  # zipfile and zlib raise many unrelated types.
        raise Rejected(f"{meaning} ({error})") from error
