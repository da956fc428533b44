"""Notes whether a run reaches any of the spec's "lines", which are listed by real path."""

from functools import cache
from os.path import realpath
from types import FrameType

from mregtest.runtime.diagnostics.context import Bench
from mregtest.runtime.diagnostics.frames import Tracer, portable, trace_all_threads


def install(bench: Bench) -> None:
    reached = False

    @cache
    def lines_of(filename: str) -> list[int]:
        lines: list[int] = bench.spec["lines"].get(portable(realpath(filename)), [])
        return lines

    def trace(frame: FrameType, event: str, argument: object) -> Tracer | None:
        nonlocal reached
        lines = lines_of(frame.f_code.co_filename)
        if event == "line" and frame.f_lineno in lines and not reached:
            reached = True
            bench.note("reached")
        return trace if lines else None

    bench.before_call.append(lambda step: trace_all_threads(trace))
    trace_all_threads(trace)
