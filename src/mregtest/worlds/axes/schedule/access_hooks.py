"""Calls a listener before each access in the watched code, by tracing or by `sys.monitoring`."""

import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from mregtest.worlds.axes.schedule.accesses import Access, accesses_of

Listener = Callable[[Access, FrameType], None]

# The ids up to 2, and 5, are set aside for debuggers, coverage, profilers and optimisers.
_TOOL = 4


class AccessHooks:
    """Reports accesses from `start` until `stop`, in the files that `watches` accepts."""

    def __init__(self, watches: Callable[[str], bool], listener: Listener) -> None:
        self._watches = watches
        self._listener = listener
        # By the id of each code object, which is kept so that its id stays its own.
        self._tables: dict[int, tuple[dict[int, Access], CodeType]] = {}
        self._is_on = False

    def _table(self, code: CodeType) -> dict[int, Access]:
        if id(code) not in self._tables:
            is_watched = self._watches(code.co_filename) and code.co_name != "<module>"
            self._tables[id(code)] = accesses_of(code) if is_watched else {}, code
        return self._tables[id(code)][0]

    @staticmethod
    def _running_frames() -> list[FrameType]:
        frames = [sys._getframe()]
        while frames[-1].f_back is not None:
            frames.append(frames[-1].f_back)
        return frames

    if sys.version_info >= (3, 12):

        def start(self) -> None:
            """Report accesses from now on, also in the functions that this thread is in."""
            monitoring = sys.monitoring
            if not self._is_on:
                self._is_on = True
                if monitoring.get_tool(_TOOL) is None:
                    monitoring.use_tool_id(_TOOL, "mregtest")
                for event in (monitoring.events.PY_START, monitoring.events.PY_RESUME):
                    monitoring.register_callback(_TOOL, event, self._on_entry)
                monitoring.register_callback(
                    _TOOL, monitoring.events.INSTRUCTION, self._on_instruction
                )
                entries = monitoring.events.PY_START | monitoring.events.PY_RESUME
                monitoring.set_events(_TOOL, entries)
                monitoring.restart_events()
            for frame in self._running_frames():
                self._on_entry(frame.f_code, 0)

        def stop(self) -> None:
            if self._is_on:
                self._is_on = False
                sys.monitoring.set_events(_TOOL, 0)

        def _on_entry(self, code: CodeType, offset: int) -> object:
            if self._table(code):
                sys.monitoring.set_local_events(_TOOL, code, sys.monitoring.events.INSTRUCTION)
            return sys.monitoring.DISABLE

        def _on_instruction(self, code: CodeType, offset: int) -> object:
            access = self._table(code).get(offset)
            if access is None or not self._is_on:
                return sys.monitoring.DISABLE
            self._listener(access, sys._getframe(1))
            return None

    else:

        def start(self) -> None:
            """Report this thread's accesses from now on, unless something else traces it."""
            self._is_on = True
            if sys.gettrace() is None:
                sys.settrace(self._on_call)
                for frame in self._running_frames():
                    frame.f_trace = self._on_call(frame, "call", None)

        def stop(self) -> None:
            self._is_on = False
            if sys.gettrace() == self._on_call:
                sys.settrace(None)

        def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
            if not self._is_on:
                sys.settrace(None)
                return None
            table, listener = self._table(frame.f_code), self._listener
            if not table:
                return None

            def on_instruction(frame: FrameType, event: str, argument: object) -> Any:
                if event == "opcode" and (access := table.get(frame.f_lasti)):
                    listener(access, frame)
                return on_instruction if self._is_on else self.stop()

            frame.f_trace_lines, frame.f_trace_opcodes = False, True
            return on_instruction
