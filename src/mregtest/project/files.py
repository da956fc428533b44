"""Reads and writes the user's files."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mregtest._errors import UsageError


def shown_path(path: Path | str, root: Path) -> str:
    """Return a path as reports show it: relative to `root` if inside it, or else absolute."""
    path = Path(path)
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def read_text(path: Path) -> str:
    """Return the text of a config, record or report, whatever its BOM and line ends."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}, is not UTF-8. Save the file as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def check_format(found: object, supported: int, what: Path | str) -> None:
    """Raise `UsageError` unless `found` is a format version that this release can read."""
    if type(found) is int and found > supported:
        raise UsageError(
            f"{what} has format {found}, from a newer mregtest; this one reads up to "
            f"{supported}. Upgrade mregtest."
        )
    if type(found) is not int or found < 1:
        raise UsageError(
            f"{what} has no format version, so mregtest did not write it. Restore it, or check "
            "the path."
        )


@contextmanager
def replacing(path: Path, *, mode: int = 0o644) -> Iterator[BinaryIO]:
    """Yield a stream whose content replaces `path` when the block ends without an error.

    The replacement is atomic, so a kill or a full disk leaves the old file whole.
    """
    partial = None
    try:
        if path.exists() and not path.is_file():  # A device such as /dev/stdout cannot be replaced.
            with path.open("wb") as device:
                yield device
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        handle, partial = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        with os.fdopen(handle, "wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.chmod(partial, mode)
        os.replace(partial, target)
    except OSError as error:
        raise UsageError(
            f"cannot write {path}: {error.strerror}. Free some space or choose another place."
        ) from error
    finally:
        if partial is not None:
            with suppress(FileNotFoundError):
                os.unlink(partial)


def write_file(path: Path, content: str | bytes, *, mode: int = 0o644) -> None:
    """Write a file atomically. Text is written as UTF-8."""
    with replacing(path, mode=mode) as stream:
        stream.write(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )
