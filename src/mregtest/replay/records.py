"""Stored hashes and traces. A record is one file, a JSON header and then its trace."""

import hashlib
import io
import json
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any

from mregtest._errors import MregtestError, UsageError
from mregtest.project.files import check_format, replacing
from mregtest.trace.lines import TEST_TRACE_FORMAT, TraceHasher

# The record of a function or a command has format 1. That of a test has its trace's format.
RECORD_FORMAT = TEST_TRACE_FORMAT
_SUFFIX = ".trace"
_CONFLICT_MARKERS = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")
_SLUG_LENGTH = 70


@dataclass(frozen=True)
class Record:
    """The header of a record: a scenario's hash, and the conditions under which it was made."""

    name: str
    hash: str
    seed: int
    packages: tuple[str, ...]
    platform: str
    machine: str
    python: str
    constants: dict[str, str] = field(default_factory=dict)
    ignore: tuple[str, ...] = ()
    pin: tuple[str, ...] = ()
    format: int = 1
    redacted_hash: str | None = None  # The hash of the file's trace, if redaction changed that.


class DamagedRecord(UsageError):
    """A record file that cannot be used. The message says how to replace it."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(
            f"the record {path} {fault}. Restore it from version control, or delete it and run "
            "`mregtest record` again."
        )


class RecordStore:
    """The records in one folder, with one file for each scenario."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, name: str) -> Path:
        """Return the file of a scenario's record, whether it exists or not.

        The first part of its name is for people. The digest keeps apart names that a file system
        would confuse.
        """
        slug = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-") or "scenario"
        if len(slug) > _SLUG_LENGTH:
            slug = f"{slug[: _SLUG_LENGTH // 2]}--{slug[-_SLUG_LENGTH // 2 :]}"
        digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:12]
        return self._folder / f"{slug}-{digest}{_SUFFIX}"

    def names(self) -> list[str]:
        """Return the names of the scenarios that have a record."""
        return sorted({_header(path).name for path in self._folder.glob(f"[!.]*{_SUFFIX}")})

    def read(self, name: str) -> Record | None:
        """Return the record, or None if there is none. Its trace is checked against its hash."""
        path = self.path(name)
        if not path.exists():
            return None
        record = _header(path)
        if record.name != name:
            raise DamagedRecord(path, f"is for {record.name!r}, not {name!r}")
        hasher = TraceHasher()
        for line in _events(path):
            hasher.update(line)
        if hasher.hexdigest() != (record.redacted_hash or record.hash):
            raise DamagedRecord(path, "has a trace that does not match its hash")
        return record

    def trace_lines(self, name: str) -> Iterator[bytes]:
        """Return the lines of a recorded trace.

        The whole trace is checked first, since the caller may stop at the first line that differs.
        """
        if self.read(name) is None:
            raise UsageError(f"there is no record of {name}. Run `mregtest record` first.")
        return _events(self.path(name))

    def write(self, record: Record, trace: Iterable[bytes]) -> None:
        """Store a record. It replaces a damaged one, but not one from a newer version."""
        with suppress(DamagedRecord):
            if self.read(record.name) == record:
                return
        fields = {name: value for name, value in asdict(record).items() if value is not None}
        header = json.dumps(fields, indent=2, sort_keys=True, ensure_ascii=False)
        hasher = TraceHasher()
        with replacing(self.path(record.name)) as stream:
            stream.write(header.encode(errors="backslashreplace") + b"\n")
            for line in trace:
                hasher.update(line)
                stream.write(line)
            if hasher.hexdigest() != (record.redacted_hash or record.hash):
                raise MregtestError(f"the trace of {record.name} does not match its hash.")


def _lines(path: Path) -> Generator[bytes]:
    """Yield each line as mregtest wrote it, whatever an editor or git has done to its ends."""
    try:
        with (
            path.open("rb") as stream,
            io.TextIOWrapper(stream, encoding=json.detect_encoding(stream.peek())) as text,
        ):
            for number, raw in enumerate(text, 1):
                line = raw.encode().strip()
                if line.startswith(_CONFLICT_MARKERS):
                    raise DamagedRecord(path, f"has a merge conflict at line {number}")
                if line:
                    yield line + b"\n"
    except UnicodeError as error:
        raise DamagedRecord(path, "is not UTF-8") from error
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check the file.") from error


def _is_header(line: bytes) -> bool:
    return not line.startswith(b'["')


def _events(path: Path) -> Iterator[bytes]:
    with closing(_lines(path)) as lines:
        yield from dropwhile(_is_header, lines)


def _header(path: Path) -> Record:
    """Read and check the header of a record file."""
    with closing(_lines(path)) as lines:
        text = "".join(line.decode() for line in takewhile(_is_header, lines))
    try:
        # A newer format may put anything after its header.
        fields, end = json.JSONDecoder().raw_decode(text)
        version = fields["format"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise DamagedRecord(path, "has no readable header") from None
    check_format(version, RECORD_FORMAT, f"the record {path}")
    if text[end:].strip():
        raise DamagedRecord(path, "has text that is neither header nor trace")

    def checked(name: str, kind: Any) -> Any:
        value: Any = fields.get(name)
        if type(value) is kind:
            parts = value.values() if kind is dict else value if kind is list else ()
            if all(type(part) is str for part in parts):
                return tuple(value) if kind is list else value
        raise DamagedRecord(path, f"has no valid {name!r} in its header")

    return Record(
        **{name: checked(name, str) for name in ("name", "hash", "platform", "machine", "python")},
        **{name: checked(name, list) for name in ("packages", "ignore", "pin")},
        format=version,
        seed=checked("seed", int),
        constants=checked("constants", dict),
        redacted_hash=checked("redacted_hash", str) if "redacted_hash" in fields else None,
    )
