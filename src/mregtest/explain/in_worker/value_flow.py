"""Notes the values that go into and come out of each statement, for comparing two runs.

A value is noted as a letter for its kind (path, scalar or text, container), `!` if it holds
the text that the trace differs by, and a checksum.
"""

import os
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from inspect import CO_VARARGS, CO_VARKEYWORDS
from io import BytesIO, StringIO
from pathlib import PurePath
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from mregtest.explain.in_worker.experiment_context import ExperimentContext
from mregtest.explain.in_worker.frames import portable, stack_of, trace_all_threads
from mregtest.explain.in_worker.statements import Statement, statements_of
from mregtest.explain.in_worker.value_summaries import checksum, summarize
from mregtest.interpreter.builtin_namespace import wrap_builtin
from mregtest.interpreter.library_files import is_library, is_suspect
from mregtest.trace.encoding.raw import SCALARS, attributes_of
from mregtest.worker.protocol.experiments import ValueFollowing
from mregtest.worker.protocol.requests import PlannedCall
from mregtest.worlds.axis_context import imports_under_way

_MOST_VISITS = 40  # Of one statement in one call.
_MOST_CALLS = 20  # From one visit.
_PARTS_OF_A_STATEMENT = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_CODE = (type, ModuleType, FunctionType, MethodType)
_ABSENT = object()
# Their reports and options differ between runs, and pass nothing on to a test.
_PYTEST_PLUGIN = re.compile(r"-packages[/\\](?:xdist|[^/\\]*pytest|.*pytest_?plugin)")


@dataclass
class _Visit:
    """One execution of a statement, with the values that it has read so far."""

    statement: Statement
    noted: bool  # False once the statement has run too often.
    since: int  # How many executions had been noted when it began.
    inputs: dict[str, str] = field(default_factory=dict)
    calls: int = 0
    route: int = 0  # The checksum of its stack.


def _look_up(frame: FrameType, name: tuple[str, ...]) -> object:
    """Return the value of a dotted name in a frame, without running the user's code."""
    value = frame.f_locals.get(name[0], _ABSENT)
    if value is _ABSENT:
        value = frame.f_globals.get(name[0], _ABSENT)
    for part in name[1:]:
        own = attributes_of(value)
        value = own.get(part, _ABSENT)
    return value


class _ValueTracer:
    """A trace function that notes each execution of a statement, and each call from one."""

    def __init__(self, context: ExperimentContext, method: ValueFollowing) -> None:
        self._context = context
        self._scenario = method.scenario
        self._mark = method.mark
        self._scratch = context.boot.scratch, context.boot.canonical_scratch
        # In a container's summary a whole item follows `,` or `(`, so any other path is in text.
        self._path_within_text = re.compile(f"[^,(]{re.escape(self._scratch[1])}")
        self._visits: dict[FrameType, _Visit] = {}
        # A `with` or `finally` runs between a return statement and the return itself.
        self._returning: dict[FrameType, _Visit] = {}
        self._counts: Counter[tuple[str, int]] = Counter()
        self._executions = 0
        self._routes: set[int] = set()

    def before_call(self, call: PlannedCall) -> None:
        """Trace the coming call only if it is of the scenario that is being explained."""
        wanted = call.name == self._scenario
        trace_all_threads(None)
        if wanted:
            self._counts.clear()
            self._context.note("call")
            trace_all_threads(self.on_call)

    def _encoded(self, value: object) -> str:
        """Return a value as it is noted: its kind, its mark and its checksum."""
        kind = type(value)
        text = summarize(value).replace(*self._scratch)
        if issubclass(kind, PurePath) or (kind is str and os.path.isabs(text) and "\n" not in text):
            letter = "p"
        else:
            scalar = kind in SCALARS or kind in (StringIO, BytesIO)
            letter = "s" if scalar or self._path_within_text.search(text) else "c"
        marked = "!" if self._mark and self._mark in text else ""
        return f"{letter}{marked}{checksum(text)}"

    def _values(self, frame: FrameType, statement: Statement) -> dict[str, str]:
        """Return the present value of each variable that the statement mentions."""
        found = ((".".join(name), _look_up(frame, name)) for name in statement.mentioned)
        return {
            name: self._encoded(value)
            for name, value in found
            if value is not _ABSENT and value is not os.environ
            if not issubclass(type(value), _CODE)
        }

    def _caller(self, frame: FrameType) -> tuple[FrameType, _Visit] | None:
        """Return the frame and the visit that made this call, if that visit is noted."""
        caller = frame.f_back
        while caller is not None and caller.f_code.co_name in _PARTS_OF_A_STATEMENT:
            caller = caller.f_back
        visit = self._visits.get(caller) if caller else None
        return (caller, visit) if caller and visit and visit.noted else None

    def on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        """Note a call's arguments, and return the trace function for its frame, if it needs one."""
        code = frame.f_code
        if code.co_name in _PARTS_OF_A_STATEMENT:
            return None
        if (found := self._caller(frame)) and found[1].calls < _MOST_CALLS:
            caller, visit = found
            visit.calls += 1
            count = code.co_argcount + code.co_kwonlyargcount
            count += bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
            given = {
                name: self._encoded(frame.f_locals.get(name)) for name in code.co_varnames[:count]
            }
            if given and not code.co_filename.startswith("<frozen importlib"):
                self._note(caller, visit, code.co_name, given)
        file = code.co_filename
        is_irrelevant = is_library(file) and (imports_under_way or _PYTEST_PLUGIN.search(file))
        return self._on_event if is_suspect(file) and not is_irrelevant else None

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        """Handle a new line, a return or an exception in a traced frame."""
        visit = self._visits.get(frame)
        if event == "line":
            with self._context.installed_world.without_world():
                statement = statements_of(frame.f_code.co_filename).get(frame.f_lineno)
            if visit is None or visit.statement is not statement:
                if visit is not None and visit.statement.returns:
                    self._returning[frame] = visit
                self._leave(frame, {})
                self._enter(frame, statement)
        elif event == "return":
            returning = self._returning.pop(frame, visit)
            result = {"<result>": self._encoded(argument)} if returning and returning.noted else {}
            self._leave(frame, result if returning is visit else {})
            if result and returning and returning is not visit:
                self._note(frame, replace(returning, since=self._executions), "<return>", result)
            if result and (found := self._caller(frame)):
                found[1].inputs[f"<result {found[1].calls}>"] = result["<result>"]
        elif visit is not None and visit.noted and argument[0] is not StopIteration:
            self._note(frame, visit, "<raise>", {"<error>": self._encoded(argument[1])})
        return self._on_event

    def _enter(self, frame: FrameType, statement: Statement | None) -> None:
        """Begin a visit, and note the stack that led to it if that is new."""
        if statement is None:
            return
        place = (frame.f_code.co_filename, statement.line)
        # Another thread may raise the shared count before this method ends.
        count = self._counts[place] = self._counts[place] + 1
        visit = self._visits[frame] = _Visit(statement, count <= _MOST_VISITS, self._executions)
        if visit.noted:
            before = self._values(frame, statement)
            read = {".".join(name) for name in statement.read}
            visit.inputs = {name: value for name, value in before.items() if name in read}
            stack = [(portable(place[0]), place[1]), *stack_of(frame)[1:]]
            visit.route = checksum(ascii(stack))
            if visit.route not in self._routes:
                self._routes.add(visit.route)
                self._context.note("route", route=visit.route, stack=stack)

    def _leave(self, frame: FrameType, result: dict[str, str]) -> None:
        """End the frame's visit, and note the values that it left."""
        visit = self._visits.pop(frame, None)
        if visit is not None and visit.noted:
            self._note(frame, visit, "", {**self._values(frame, visit.statement), **result})

    def _note(self, frame: FrameType, visit: _Visit, part: str, outputs: dict[str, str]) -> None:
        """Note an execution. `part` names the function that it calls, or is empty at its end."""
        self._executions += 1
        self._context.note(
            "execution",
            number=self._executions,
            since=visit.since,
            route=visit.route,
            place=(portable(frame.f_code.co_filename), visit.statement.line, part),
            inputs=visit.inputs,
            outputs=outputs,
        )


def install(context: ExperimentContext, method: ValueFollowing) -> None:
    """Start noting values in this process."""
    tracer = _ValueTracer(context, method)
    # A trace function sees only the arguments of Python functions, so `print` becomes one.
    wrap_builtin("print", lambda usual: lambda *values, **options: usual(*values, **options))
    context.before_call.append(tracer.before_call)
    trace_all_threads(tracer.on_call)
