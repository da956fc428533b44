"""Where two texts, two byte strings or two archives differ. Each answer describes both sides."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, AnyStr

from mregtest.trace.secrets.redaction import redacted_bytes
from mregtest.trace.secrets.secret_names import REDACTED

HIDDEN_DIFFERENCE = REDACTED, f"{REDACTED} (another value)"
MAX_UNPACKED = 64 * 2**20  # Bytes, for each side and each level of nesting.
MAX_MEMBERS = 20_000
MAX_NESTING = 3

_SHORT = 60
_AROUND = 30


@dataclass(frozen=True)
class Member:
    """One file of an archive. `facts` holds its time, mode and other metadata."""

    name: str
    facts: dict[str, object]
    content: bytes


def first_difference(old: AnyStr, new: AnyStr) -> int:
    """Return the offset of the first difference. Large blocks are compared first, for speed."""
    start = 0
    for size in (65536, 256, 1):
        while start < len(old) and old[start : start + size] == new[start : start + size]:
            start += size
    return min(start, len(old), len(new))


def _around(content: AnyStr, offset: int, start: int, reach: int) -> str:
    """Return the content from `start` to a little after `offset`, with dots where it is cut."""
    end = offset + reach
    before, after = "..." if start > 0 else "", "..." if end < len(content) else ""
    return f"{before}{content[start:end]!r}{after}"


def text_difference(old: str, new: str) -> tuple[str, str]:
    """Describe each text at the first place where the two differ."""
    if all(len(text) <= _SHORT and "\n" not in text for text in (old, new)):
        return repr(old), repr(new)
    offset = first_difference(old, new)
    line_start = old.rfind("\n", 0, offset) + 1
    line = old.count("\n", 0, offset) + 1

    def describe(text: str) -> str:
        start = max(line_start, offset - _AROUND)
        rest = text[offset : offset + _AROUND]
        end = offset + (rest.find("\n") + 1 or len(rest))
        shown = f"{'...' if start > line_start else ''}{text[start:end]!r}"
        if offset == len(text):
            shown += " and no more"
        elif end < len(text) and text[end - 1] != "\n":
            shown += "..."
        return f"line {line}, column {offset - line_start + 1}: {shown}"

    return describe(old), describe(new)


def bytes_difference(old: bytes, new: bytes, nesting: int = 0) -> tuple[str, str]:
    """Describe each byte string at its first difference, looking inside archives and text."""
    if nesting < MAX_NESTING and (inside := _archive_difference(old, new, nesting)):
        return inside
    old, new = redacted_bytes(old), redacted_bytes(new)  # A digest or an archive hid them so far.
    if old == new:
        return HIDDEN_DIFFERENCE
    offset = first_difference(old, new)
    left, right = as_text(old), as_text(new)
    if left is not None and right is not None and (nesting or b"\n" in old[:offset]):
        sides = text_difference(left, right)
        return sides if nesting else _prefixed(f"offset {offset}, ", sides)
    start = max(offset - 8, 0)
    return _prefixed(
        f"offset {offset}: ", (_around(old, offset, start, 16), _around(new, offset, start, 16))
    )


def as_text(data: bytes) -> str | None:
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def _prefixed(prefix: str, sides: tuple[str, str]) -> tuple[str, str]:
    return prefix + sides[0], prefix + sides[1]


def _unpacked(data: bytes) -> tuple[str, list[Member]]:
    """Return the format and the members of an archive, or none of either for other data."""
    for kind, offset, magic, unpack in _FORMATS:
        if data.startswith(magic, offset):
            try:
                return kind, unpack(data)
            except Exception:  # Each library has its own ways to refuse a damaged archive.
                break
    return "", []


def archive_members(data: bytes) -> list[Member]:
    return _unpacked(data)[1]


def _archive_difference(old: bytes, new: bytes, nesting: int) -> tuple[str, str] | None:
    """Describe how two archives differ, or return None if they are not of one known format."""
    (kind, left), (other, right) = _unpacked(old), _unpacked(new)
    return _member_difference(kind, left, right, nesting) if kind and kind == other else None


def _member_difference(
    kind: str, old: list[Member], new: list[Member], nesting: int
) -> tuple[str, str] | None:
    """Describe the first difference in the members' names, order, metadata or content."""
    old_names, new_names = ([member.name for member in side] for side in (old, new))
    if unshared := set(old_names) ^ set(new_names):
        name = min(unshared)
        sides = ("present", "missing") if name in old_names else ("missing", "present")
        return _prefixed(f"{kind} member {name!r}: ", sides)
    if len(old) != len(new):
        return _prefixed(f"{kind} with ", (f"{len(old)} members", f"{len(new)} members"))
    for position, (left, right) in enumerate(zip(old, new, strict=True), 1):
        if left.name != right.name:
            names = repr(left.name), repr(right.name)
            return _prefixed(f"{kind} member order: number {position} is ", names)
    for left, right in zip(old, new, strict=True):
        where = f"{kind} member {left.name!r}" if left.name else kind
        for fact, value in left.facts.items():
            if value != right.facts[fact]:
                return _prefixed(f"{where}, {fact}: ", (str(value), str(right.facts[fact])))
        if left.content != right.content:
            inside = bytes_difference(left.content, right.content, nesting + 1)
            return _prefixed(f"{where}, content: ", inside)
    return None


class _LimitedReader:
    """Reads streams until MAX_UNPACKED bytes are used up. The rest is not unpacked."""

    def __init__(self) -> None:
        self._left = MAX_UNPACKED

    def read(self, stream: IO[bytes] | io.BufferedIOBase | None) -> bytes:
        if stream is None:
            return b""
        with stream:
            content = stream.read(self._left)
        self._left -= len(content)
        return content


def _zip_members(data: bytes) -> list[Member]:
    import zipfile

    reader = _LimitedReader()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return [
            Member(
                info.filename,
                {
                    "time": "{}-{:02}-{:02} {:02}:{:02}:{:02}".format(*info.date_time),
                    "mode": oct(info.external_attr >> 16),
                    "compression": info.compress_type,
                    "extra field": info.extra[:_SHORT].hex(),
                },
                # zipfile puts no bound on one read of the other methods.
                reader.read(archive.open(info))
                if info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                else b"CRC %08x" % info.CRC,
            )
            for info in archive.infolist()[:MAX_MEMBERS]
        ]


def _tar_members(data: bytes) -> list[Member]:
    import tarfile

    reader = _LimitedReader()
    members: list[Member] = []
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        while len(members) < MAX_MEMBERS and (info := archive.next()):
            facts: dict[str, object] = {
                "time": info.mtime,
                "mode": oct(info.mode),
                "owner": f"{info.uname}:{info.gname} ({info.uid}:{info.gid})",
                "link": repr(info.linkname),
            }
            content = reader.read(archive.extractfile(info) if info.isfile() else None)
            members.append(Member(info.name, facts, content))
    return members


def _gzip_members(data: bytes) -> list[Member]:
    import gzip

    flags = data[3]
    name_at = 12 + int.from_bytes(data[10:12], "little") if flags & 4 else 10
    name = data[name_at : data.index(0, name_at)] if flags & 8 else b""
    facts = {"time": int.from_bytes(data[4:8], "little"), "file name": repr(name.decode("latin-1"))}
    return [Member("", facts, _LimitedReader().read(gzip.GzipFile(fileobj=io.BytesIO(data))))]


def _bzip2_members(data: bytes) -> list[Member]:
    import bz2

    return [Member("", {}, _LimitedReader().read(bz2.BZ2File(io.BytesIO(data))))]


def _xz_members(data: bytes) -> list[Member]:
    import lzma

    return [Member("", {}, lzma.LZMADecompressor().decompress(data, MAX_UNPACKED))]


_FORMATS: tuple[tuple[str, int, bytes, Callable[[bytes], list[Member]]], ...] = (
    ("zip", 0, b"PK", _zip_members),
    ("gzip", 0, b"\x1f\x8b", _gzip_members),
    ("tar", 257, b"ustar", _tar_members),
    ("bzip2", 0, b"BZh", _bzip2_members),
    ("xz", 0, b"\xfd7zXZ", _xz_members),
)
