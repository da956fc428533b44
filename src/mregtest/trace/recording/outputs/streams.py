"""Traces what the code under audit writes to a stream that it was handed."""

import io
import sys
from collections.abc import Iterable
from contextlib import suppress
from sys import _getframe
from typing import Any

from mregtest.interpreter.patching import AttributePatch, Function, assign
from mregtest.interpreter.pytest_names import PYTEST_PACKAGE
from mregtest.trace.encoding import raw
from mregtest.trace.recording.events import Events
from mregtest.trace.recording.outputs.written_files import FileWatcher

_STREAM_CLASSES = frozenset(
    {"_io._IOBase", "tempfile._TemporaryFileWrapper", "tempfile.SpooledTemporaryFile"}
)
_FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom, io.FileIO)


def is_stream(cls: type) -> bool:
    """Return True for the streams of `io` and `tempfile`, and for classes built on them."""
    return not _STREAM_CLASSES.isdisjoint(raw.ancestor_names(cls))


class StreamWatcher:
    """Puts a `write` that traces on each handed stream, until the test ends.

    A stream on a named file is left alone, and that file is traced. A patch would keep it open.
    """

    def __init__(self, events: Events, files: FileWatcher) -> None:
        self._events = events
        self._files = files
        self._watched: dict[int, list[AttributePatch]] = {}
        self._standard_streams = (id(None), id(None))

    def watch_standard_streams(self) -> None:
        """Watch what the test has put in the place of standard output and standard error."""
        if (id(sys.stdout), id(sys.stderr)) != self._standard_streams:
            self._standard_streams = id(sys.stdout), id(sys.stderr)
            for name, stream in (("stdout", sys.stdout), ("stderr", sys.stderr)):
                if is_stream(type(stream)) and stream not in (sys.__stdout__, sys.__stderr__):
                    self.watch(name, stream)

    def watch(self, name: str, stream: Any) -> None:
        """Trace a stream from now on. pytest's own are in the trace already, as printed output."""
        module = raw.module_name(type(stream))
        if id(stream) in self._watched or module.startswith(PYTEST_PACKAGE):
            return
        # The methods of a test's or the package's own class are traced as calls and results.
        if module.partition(".")[0] not in sys.stdlib_module_names and type(
            raw.class_attribute(type(stream), "write")
        ) is type(is_stream):
            return
        with suppress(OSError, ValueError, AttributeError), self._events.paused():
            if not stream.writable():
                return
            is_file = type(stream) in _FILES or module == "tempfile"
            if is_file and isinstance(path := getattr(stream, "name", None), str | bytes):
                self._files.watch_open_file(path, stream.tell())
            elif stream.seekable():
                self._watched[id(stream)] = self._patch(name, stream)

    def _patch(self, name: str, stream: Any) -> list[AttributePatch]:
        write = _TracedWrite(self._events, name, stream)
        patches = [assign(stream, "write", write)]
        if isinstance(stream, io.BytesIO):  # Other streams call their own `write` for each line.
            patches.append(assign(stream, "writelines", _TracedWriteLines(write)))
        return patches

    def end(self) -> None:
        for patches in self._watched.values():
            for patch in patches:
                patch.restore()
        self._watched.clear()
        self._standard_streams = (id(None), id(None))


class _TracedWrite:
    """The `write` of a watched stream. It is pickled and copied as the usual method."""

    def __init__(self, events: Events, name: str, stream: Any) -> None:
        self._events = events
        self._name = name
        self.stream = stream
        self._write: Function = stream.write

    def __call__(self, data: Any) -> Any:
        count = self._write(data)
        events = self._events
        trace = events.active_trace()
        if trace is not None and trace.traces_outputs and events.is_output(_getframe(1)):
            content = str.__str__(data) if isinstance(data, str) else bytes(data)
            with events.paused():
                trace.add_written(self._name, content, ordered=events.thread.is_main)
        return count

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.stream, "write")


class _TracedWriteLines:
    """The `writelines` of a watched `BytesIO`."""

    def __init__(self, write: _TracedWrite) -> None:
        self._write = write

    def __call__(self, lines: Iterable[Any]) -> None:
        for line in lines:
            self._write(line)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._write.stream, "writelines")
