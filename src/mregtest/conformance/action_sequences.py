"""Runs one action sequence on a new adapter, for its trace and for the conformance checks.

asyncio is slow to import, so it is imported only when a coroutine has to be run.
"""

import copy
import inspect
import typing
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from json import loads
from types import UnionType
from typing import TYPE_CHECKING, Any, NamedTuple

from mregtest._errors import UsageError
from mregtest.conformance.faults import CheckFault
from mregtest.conformance.in_place_changes import modified_in_place
from mregtest.trace.encoding import Encoder, Unencodable
from mregtest.trace.tree import Tree, dumps
from mregtest.worker.drivers.error_summary import summary
from mregtest.worker.drivers.inputs import value_of
from mregtest.worker.protocol.examples import Example

if TYPE_CHECKING:
    import asyncio

_CHANGE = "{field} went from {old} to {new}."


class _State(NamedTuple):
    """One snapshot of an adapter."""

    value: object
    line: bytes  # The encoding of the value at the moment of the snapshot.


class SequenceRun:
    """Applies actions to an adapter, resets it twice, and traces each state and result.

    The empty methods at the end are hooks, in which `CheckedSequenceRun` makes its checks.
    """

    def __init__(self, adapter: Any, encoder: Encoder, record: Callable[[bytes], None]) -> None:
        self._adapter = adapter
        self._encoder = encoder
        self._record = record
        self._current_check = "result-contract"  # An exception now would fail this check.
        self._cleanup = ExitStack()

    def run(self, actions: Sequence[Example]) -> None:
        with self._cleanup:
            self._run_actions(actions)

    @cached_property
    def _loop(self) -> "asyncio.Runner":
        """The event loop of the whole sequence, since a task or a connection may outlive a call."""
        import asyncio

        return self._cleanup.enter_context(asyncio.Runner())

    def _awaited(self, value: object) -> Any:
        return self._loop.run(value) if inspect.iscoroutine(value) else value

    def _run_actions(self, actions: Sequence[Example]) -> None:
        states = [self._state()]
        self._record(states[0].line)
        for action in actions:
            states.append(self._step(states[-1], action))
        self._current_check = "snapshot-isolation"
        self._look_for_aliases(states)
        self._current_check = "reset-idempotent"
        for times in ("one reset", "two resets"):
            self._awaited(self._adapter.reset())
            state = self._state()
            self._record(state.line)
            self._after_reset(times, states[0], state)

    def _state(self) -> _State:
        value = self._awaited(self._adapter.snapshot())
        return _State(value, self._encoder.event("state", value))

    def _step(self, before: _State, action: Example) -> _State:
        """Apply one action, and return the state after it. An exception is a rejection."""
        self._record(self._encoder.event("action", action["shown"]))
        self._before_action(before, action)
        value, rejection = value_of(action), None
        try:
            result = self._awaited(self._adapter.apply(value))
        except MemoryError:
            raise
        except Exception as error:
            rejection = error
            details = {"error": type(error).__qualname__, "message": str(error)}
            self._record(self._encoder.event("rejected", details))
        else:
            self._applied(result)
        after = self._state()
        self._record(after.line)
        self._after_action(before, after, rejection)
        return after

    def _applied(self, result: object) -> None:
        self._record(self._encoder.event("applied", result))

    def _look_for_aliases(self, states: list[_State]) -> None:
        """Call `_aliased` if a snapshot shares a mutable part with the system."""
        for state in states:
            if (now := self._encoder.event("state", state.value)) != state.line:
                self._aliased("later actions changed a snapshot", state.line, now)
                return
        last = self._state()
        with modified_in_place(last.value):
            try:
                now = self._state().line
            except Exception as error:
                now = self._encoder.event("state", {"snapshot() raised": type(error).__name__})
        # A state that changes by itself would not change back once the modifications are undone.
        if now != last.line and states[-1].line == last.line == self._state().line:
            self._aliased("changing a snapshot changed the system", last.line, now)

    def _aliased(self, how: str, was: bytes, now: bytes) -> None:
        self._record(self._encoder.event("aliased", how) + now)

    def _before_action(self, before: _State, action: Example) -> None:
        pass

    def _after_action(self, before: _State, after: _State, rejection: Exception | None) -> None:
        pass

    def _after_reset(self, times: str, fresh: _State, state: _State) -> None:
        pass


class CheckedSequenceRun(SequenceRun):
    """A `SequenceRun` that also makes each conformance check that needs only one world.

    Afterwards `ran` names the checks that were made, and `faults` has the first failure of each.
    """

    def __init__(self, adapter: Any, encoder: Encoder, record: Callable[[bytes], None]) -> None:
        super().__init__(adapter, encoder, record)
        self.faults: dict[str, CheckFault] = {}
        self.ran: set[str] = set()
        self._model = getattr(adapter, "model", None)
        self._predicted: _State | Exception | None = None

    def run(self, actions: Sequence[Example]) -> None:
        try:
            super().run(actions)
        except Unencodable as error:
            self._record_check(self._current_check, f"snapshot(): {error}")
        except (UsageError, MemoryError):
            raise
        except Exception as error:
            self._record_check(
                self._current_check, f"snapshot() or reset() raised {summary(error)}."
            )

    def _record_check(self, check: str, text: str | None = None, *states: bytes) -> None:
        """Note that a check was made. With `text` it failed, and `states` are what differed."""
        self.ran.add(check)
        if text is not None:
            fault: CheckFault = {"text": text}
            if states:
                fault["states"] = [line.decode() for line in states]
            self.faults.setdefault(check, fault)

    def _require_same(self, check: str, text: str, old: bytes, new: bytes) -> bool:
        """Fail a check unless two encoded states are equal, and return whether they are.

        The order of keys is ignored: a dict is the same after a key is removed and put back.
        """
        if old != new:
            old, new = (dumps(_unordered(loads(line))).encode() for line in (old, new))
        self._record_check(check, None if old == new else text, old, new)
        return old == new

    def _applied(self, result: object) -> None:
        wanted, fault = getattr(self._adapter, "result_type", None), None
        if wanted is not None and not _is_instance(result, wanted):
            name = wanted.__name__ if inspect.isclass(wanted) else wanted
            fault = f"apply returned {type(result).__name__}, and result_type is {name}."
        try:
            super()._applied(result)
        except Unencodable as error:
            fault = fault or str(error)
        self._record_check("result-contract", fault)

    def _look_for_aliases(self, states: list[_State]) -> None:
        self._record_check("snapshot-isolation")
        super()._look_for_aliases(states)

    def _aliased(self, how: str, was: bytes, now: bytes) -> None:
        self._record_check("snapshot-isolation", f"{how}: {_CHANGE}", was, now)

    def _before_action(self, before: _State, action: Example) -> None:
        """Ask the adapter's model, if it has one, what state the action should lead to."""
        if self._model is None:
            return
        state = before.value
        with suppress(Exception):  # A state that cannot be copied is usually read-only.
            state = copy.deepcopy(state)  # A model may change what it is given.
        try:
            value = self._awaited(self._model(state, value_of(action)))
            self._predicted = _State(value, self._encoder.event("state", value))
        except Exception as error:
            self._predicted = error

    def _after_action(self, before: _State, after: _State, rejection: Exception | None) -> None:
        """Check that a rejected action changed nothing, and that the model was right."""
        raised = ""
        if rejection is not None:
            raised = f"the last action raised {type(rejection).__name__}, and "
            if not self._require_same("atomicity", raised + _CHANGE, before.line, after.line):
                return  # One fault should fail one check, so the model is not compared.
        predicted = self._predicted
        if isinstance(predicted, Exception):
            fault = f"apply accepted the last action, and model raised {summary(predicted)}."
            self._record_check("model-alignment", fault if rejection is None else None)
        elif predicted is not None:
            line = after.line if _is_equal(predicted.value, after.value) else predicted.line
            text = raised + "{field} is {new}, where model predicts {old}."
            self._require_same("model-alignment", text, line, after.line)

    def _after_reset(self, times: str, fresh: _State, state: _State) -> None:
        text = f"after {times}, " + "{field} is {new}, where a fresh adapter has {old}."
        self._require_same("reset-idempotent", text, fresh.line, state.line)


def _is_equal(one: object, other: object) -> bool:
    try:
        return bool(one == other)
    except Exception:  # A comparison of arrays, for example, has no truth value.
        return False


def _unordered(tree: Tree) -> Tree:
    """Return an encoded value with the keys of each dict sorted, except in an OrderedDict."""
    if isinstance(tree, list):
        return [_unordered(item) for item in tree]
    if not isinstance(tree, dict) or tree.get("$object") == "OrderedDict":
        return tree
    if "$dict" in tree:
        return {"$dict": sorted(_unordered(tree["$dict"]), key=dumps)}
    return {key: _unordered(tree[key]) for key in sorted(tree)}


def _is_instance(value: object, wanted: Any) -> bool:
    """Return True if a value fits a type annotation. Of `list[int]`, only `list` is checked."""
    origin = typing.get_origin(wanted)
    if origin is typing.Annotated:
        return _is_instance(value, typing.get_args(wanted)[0])
    if isinstance(wanted, typing.NewType):
        return _is_instance(value, wanted.__supertype__)
    if type(origin or wanted).__name__ == "TypeAliasType":  # From a `type` statement.
        return _is_instance(value, wanted.__value__)
    if isinstance(wanted, tuple) or origin in (typing.Union, UnionType):
        return any(_is_instance(value, member) for member in typing.get_args(wanted) or wanted)
    if origin is typing.Literal:
        return value in typing.get_args(wanted)
    if wanted is None or wanted is Any:
        return wanted is Any or value is None
    try:
        return isinstance(value, dict if typing.is_typeddict(wanted) else origin or wanted)
    except TypeError:
        raise UsageError(
            f"result_type must be a type, or a union or tuple of types, not {wanted!r}."
        ) from None
