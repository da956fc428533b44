"""Notes whether a run reaches any of the lines that a patch changes."""

from functools import cache
from os.path import realpath
from types import FrameType

from mregtest.explain.in_worker.experiment_context import ExperimentContext
from mregtest.explain.in_worker.frames import Tracer, portable, trace_all_threads
from mregtest.worker.protocol.experiments import LineReach


def install(context: ExperimentContext, method: LineReach) -> None:
    """Trace this process, and write one "reached" note when it runs one of the lines."""
    reached = False

    @cache
    def lines_of(filename: str) -> list[int]:
        return method.lines.get(portable(realpath(filename)), [])

    def trace(frame: FrameType, event: str, argument: object) -> Tracer | None:
        nonlocal reached
        lines = lines_of(frame.f_code.co_filename)
        if event == "line" and frame.f_lineno in lines and not reached:
            reached = True
            context.note("reached")
        return trace if lines else None

    context.before_call.append(lambda call: trace_all_threads(trace))
    trace_all_threads(trace)
