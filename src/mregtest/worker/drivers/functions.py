"""The driver for function scenarios, and for adapters that are run as scenarios."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any, NoReturn

from mregtest._errors import UsageError, nearest
from mregtest._scenario import OPTIONS_ATTRIBUTE, Run, ScenarioOptions
from mregtest.trace.encoding import Encoder, Unencodable
from mregtest.trace.recording.recorder import Recording
from mregtest.worker import features
from mregtest.worker.drivers.call_context import call_context, redacted_result, redacted_trace
from mregtest.worker.drivers.error_summary import failure_text, summary
from mregtest.worker.drivers.inputs import example_at, simplest_example, value_of
from mregtest.worker.drivers.load_report import end_loading, report_loading
from mregtest.worker.drivers.path_masks import canonical_paths
from mregtest.worker.drivers.scenario_module import import_target
from mregtest.worker.drivers.watched_modules import Memoised, find_leak
from mregtest.worker.protocol.descriptions import describe
from mregtest.worker.protocol.examples import Example
from mregtest.worker.protocol.requests import DescribeRequest, PlannedCall, TrialRequest
from mregtest.worker.protocol.results import CallResult, Description
from mregtest.worker.session import ControllerDone, OutOfSteps, Session

Scenario = Callable[..., Any]
Emit = Callable[[str, object], None]

ADAPTER_MEMBERS = ("actions", "apply", "snapshot", "reset")


def drive(session: Session) -> NoReturn:
    """Import the scenarios, run the calls of the request, and end the process."""
    target = session.boot.target
    scenarios: dict[str, Scenario] = {}
    problems, usage = {}, None
    if not session.boot.audited:
        session.serve_forks_at("cold")
    try:
        module = import_target(target)
    except (ControllerDone, OutOfSteps):
        raise
    except BaseException as error:
        problems[target] = summary(error)
        if isinstance(error, ModuleNotFoundError) and f"{target}.".startswith(f"{error.name}."):
            usage = f"there is no module {target!r}. Write a scenario as FILE.py:NAME."
    else:
        try:
            scenarios = _find_scenarios(module, session.boot.arguments)
        except UsageError as error:
            usage = f"{target}: {error}"
    descriptions = [_describe(session, name, function) for name, function in scenarios.items()]
    session.serve_forks_at("cold")
    loaded = end_loading(session, descriptions, problems, usage)
    session.serve_forks_at("warm")
    report_loading(session, loaded)
    if not problems:
        for position, call in enumerate(session.request.plan or ()):
            result = _ScenarioCall(session, scenarios[call.name], position).run(position, call)
            if session.stopping:
                break
            session.channel.send("result", result)
    session.finish()


def options_of(function: object) -> ScenarioOptions:
    """Return the options that `@mregtest.scenario` gave a function, or the defaults."""
    options: ScenarioOptions = getattr(function, OPTIONS_ATTRIBUTE, None) or ScenarioOptions()
    return options


def _describe(session: Session, name: str, function: Scenario) -> Description:
    """Return the description of a scenario, with its drawn inputs if the request is for that.

    Inputs are drawn once, here, so that every world and every mutant gets the same ones.
    """
    options = options_of(function)
    description = describe(name, options)
    if isinstance(session.request, DescribeRequest):
        with suppress(UsageError):  # Its runs will fail in the same way, and say why.
            if is_adapter(function):
                return _describe_adapter(session, name, function, function)
            description["bare"] = not _takes_run(function)
            if options.inputs is not None:
                description["simplest_example"] = simplest_example(session, options)
    return description


def _describe_adapter(
    session: Session, name: str, scenario: Scenario, factory: Scenario
) -> Description:
    """Return the description of an adapter, with newly drawn action sequences."""
    drawn = features.conformance().draw(session, factory)
    description = describe(name, options_of(scenario))
    return {
        **description,
        "kind": "adapter",
        "bare": True,
        "inputs": False,
        "action_sequences": drawn,
    }


def _find_scenarios(module: ModuleType, names: list[str]) -> dict[str, Scenario]:
    """Return the scenarios with these names, or all the marked ones if no name is given."""
    functions: dict[str, Scenario] = {
        name: member
        for name, member in vars(module).items()
        if inspect.isfunction(member) or (inspect.isclass(member) and is_adapter(member))
    }
    if not names:
        marked = {
            name: function
            for name, function in functions.items()
            if hasattr(function, OPTIONS_ATTRIBUTE)
        }
        if not marked:
            raise UsageError("no function is marked @mregtest.scenario. Name one as FILE.py:NAME.")
        return marked
    found = {}
    for name in names:
        value: Any = module
        for part in name.split("."):
            value = getattr(value, part, None)
        if not callable(value):
            raise UsageError(f"there is no function or class {name!r}.{nearest(name, functions)}")
        if not is_adapter(value):
            _takes_run(value)
        found[name] = value
    return found


def _takes_run(function: Scenario) -> bool:
    """Return True if a scenario is called with a `Run`, and False if with no arguments."""
    signature = inspect.signature(function)
    optional = all(
        parameter.default is not parameter.empty for parameter in signature.parameters.values()
    )
    prefers_nothing = optional and "run" not in signature.parameters
    for arguments in ([], [None]) if prefers_nothing else ([None], []):
        try:
            signature.bind(*arguments)
        except TypeError:
            continue
        return bool(arguments)
    raise UsageError(f"a scenario takes nothing or one Run, not {signature}.")


def _discard(*_: object) -> None:
    pass


class _ScenarioCall:
    """One call of one scenario, and the trace that it leaves."""

    def __init__(self, session: Session, function: Scenario, position: int) -> None:
        self._session = session
        self._function = function
        self._options = options_of(function)
        self._inputs = session.request.inputs
        self._example: Example = example_at(session, self._options, position)
        self._seed = self._example.get("seed", session.seed_for(self._options))
        self._with_canonical_paths = canonical_paths(session.boot)
        self._recording = redacted_trace(self._options, Recording(session.boot.workspace))
        self._error_text: str | None = None  # Why the scenario gets the verdict `error`.
        self._encoder = Encoder(
            hook=session.encoding_hook,
            ignore=[*session.boot.ignore, *self._options.ignore],
        )

    def run(self, position: int, call: PlannedCall) -> CallResult:
        """Call the scenario, and return its outcome and the hash of its trace."""
        session = self._session
        session.meter.begin(position, call)
        outcome, detail, leak = "passed", "", None
        try:
            with call_context(session, self._options, self._emit):
                self._perform(call.name, self._emit, self._record)
        except MemoryError:
            session.stop_at_limit("memory")
        except (UsageError, Unencodable) as error:
            self._error_text = str(error)
        except BaseException as error:
            outcome, detail = "failed", failure_text(error)
            self._emit_exception(error)
        if session.settings.watches_state and self._options.watch and outcome == "passed":
            leak = self._find_leak(call)
        if self._error_text is not None:
            outcome, detail = "error", self._error_text
        if not session.boot.values or outcome == "error":
            self._recording.add(self._encoder.event("outcome", outcome))
        result = session.meter.result(call, self._recording.close(), outcome, detail, self._seed)
        unmatched = list(self._encoder.unmatched())
        return redacted_result(self._options, {**result, "unmatched": unmatched, "leak": leak})

    def _perform(self, name: str, emit: Emit, record: Callable[[bytes], None]) -> None:
        """Call a function, or run the action sequences of an adapter.

        `emit` takes an event to encode, and `record` takes lines that are encoded already.
        """
        if self._inputs.action_sequences is not None:
            features.conformance().play(self._session, self._function, self._encoder, record)
        elif self._inputs.sequences_to_draw or is_adapter(self._function):
            self._send_adapter(name, self._function)
        elif _takes_run(self._function):
            clock = self._session.runtime.installed_world.clock
            run = Run(seed=self._seed, clock=clock, input=self._input(), sink=emit)
            emit("result", awaited(self._function(run)))
        elif is_adapter(result := awaited(self._function())):
            self._send_adapter(name, lambda: result)
        else:
            emit("result", result)

    def _input(self) -> object:
        if self._options.inputs is None:
            return None
        if "value" not in self._example:
            self._example = simplest_example(self._session, self._options)
        return value_of(self._example)

    def _send_adapter(self, name: str, factory: Scenario) -> None:
        """Tell the controller that the scenario is an adapter, and send it action sequences.

        Only the first world draws them. The controller then starts again with those sequences.
        """
        if self._session.boot.world.index == 0:
            description = _describe_adapter(self._session, name, self._function, factory)
            self._session.channel.send("note", {"adapter": description})

    def _record(self, lines: bytes) -> None:
        if self._session.boot.values:
            self._recording.add(self._with_canonical_paths(lines))

    def _emit(self, name: str, payload: object) -> None:
        if not self._session.boot.values:
            return
        try:
            self._record(self._encoder.event(name, payload))
        except (UsageError, Unencodable) as error:
            # The scenario may swallow the exception, and must still get the verdict `error`.
            self._error_text = str(error)
            raise

    def _emit_exception(self, error: BaseException) -> None:
        """Trace the exception that ended the call, or only its type if it cannot be encoded."""
        error_text = self._error_text
        try:
            self._emit("exception", error)
        except Unencodable:
            self._error_text = error_text
            self._emit("exception", {"type": type(error).__qualname__})

    def _find_leak(self, call: PlannedCall) -> str | None:
        """Call the scenario again, and describe any state that its watched modules keep."""

        def call_again() -> None:
            self._session.runtime.installed_world.begin(call.name)
            with call_context(self._session, self._options, _discard):
                self._perform(call.name, _discard, _discard)

        entry = getattr(inspect.unwrap(self._function), "__code__", None)
        try:
            leak = find_leak(self._options.watch, call_again, entry)
        except UsageError as error:
            self._error_text = str(error)
            return None
        except Memoised as found:
            leak = str(found)
        except Exception as error:
            leak = f"a later call raised {summary(error)}."
        if leak and isinstance(self._session.request, TrialRequest):
            self._emit("state-leak", leak)  # A mutant is judged by its hash alone.
        return leak


def awaited(value: object) -> Any:
    """Return the result of a coroutine, or the value itself if it is not one."""
    if inspect.iscoroutine(value):
        import asyncio  # It is slow to import.

        return asyncio.run(value)
    return value


def is_adapter(thing: object) -> bool:
    """Return True if an object or class has the members of an adapter.

    A class may lack one of them, since its `__init__` may set it.
    """
    missing = sum(inspect.getattr_static(thing, name, None) is None for name in ADAPTER_MEMBERS)
    return missing <= inspect.isclass(thing)
