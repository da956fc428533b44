"""Runs function scenarios, and adapters as scenarios."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any, NoReturn

from mregtest._scenario import OPTIONS_ATTRIBUTE, Run, ScenarioOptions
from mregtest.model.errors import SourceChangedError, UsageError, nearest
from mregtest.model.examples import ActionSequences, Example, SequenceResult
from mregtest.model.requests import DescribeRequest, Step, TrialRequest
from mregtest.model.results import Description, StepResult
from mregtest.model.trace import trace_hash
from mregtest.runtime.cassettes.errors import Memoised
from mregtest.runtime.descriptions import describe
from mregtest.runtime.drivers.action_sequences import CheckedSequenceRun, SequenceRun, awaited
from mregtest.runtime.drivers.adapters import (
    SEQUENCES_IN_A_SCENARIO,
    build,
    draw_sequences,
    is_adapter,
)
from mregtest.runtime.drivers.call_context import (
    call_context,
    failure_text,
    redacted_result,
    redacted_trace,
)
from mregtest.runtime.drivers.error_summary import summary
from mregtest.runtime.drivers.inputs import drawing_examples, example_at, simplest_example, value_of
from mregtest.runtime.drivers.load_report import end_loading, report_loading
from mregtest.runtime.drivers.scenario_module import import_target
from mregtest.runtime.drivers.state_leaks import find_leak
from mregtest.runtime.encoding import Encoder, Unencodable
from mregtest.runtime.session import ControllerDone, OutOfSteps, Session
from mregtest.runtime.tracing.recorder import Recording, canonical_paths

Scenario = Callable[..., Any]
Emit = Callable[[str, object], None]


def drive(session: Session) -> NoReturn:
    target = session.boot.target
    scenarios: dict[str, Scenario] = {}
    problems, usage = {}, None
    if not session.boot.audited:
        session.serve_forks_at("cold")
    try:
        module = import_target(target)
    except (ControllerDone, OutOfSteps, SourceChangedError):
        raise
    except BaseException as error:
        problems[target] = summary(error)
        if isinstance(error, ModuleNotFoundError) and f"{target}.".startswith(f"{error.name}."):
            usage = f"there is no module {target!r}. Write a scenario as FILE.py:NAME."
    else:
        try:
            scenarios = _find(module, session.boot.arguments)
        except UsageError as error:
            usage = f"{target}: {error}"
    descriptions = [_describe(session, name, it) for name, it in scenarios.items()]
    session.serve_forks_at("cold")
    loaded = end_loading(session, descriptions, problems, usage)
    session.serve_forks_at("warm")
    report_loading(session, loaded)
    if not problems:
        for position, step in enumerate(session.request.steps or ()):
            session.channel.send(
                "result", _Call(session, scenarios[step.name], position).run(position, step)
            )
            if session.stopping:
                break
    session.finish()


def options_of(function: object) -> ScenarioOptions:
    options: ScenarioOptions = getattr(function, OPTIONS_ATTRIBUTE, None) or ScenarioOptions()
    return options


def _describe(session: Session, name: str, function: Scenario) -> Description:
    """What is drawn here is handed to every world and every mutant, so all get the same."""
    options = options_of(function)
    description = describe(name, options)
    if isinstance(session.request, DescribeRequest):
        with suppress(UsageError):  # Its runs will fail in the same way, and say why.
            if is_adapter(function):
                return _describe_adapter(session, name, function, build(function))
            description["bare"] = not _takes_run(function)
            if options.inputs is not None:
                description["simplest_example"] = simplest_example(session, options)
    return description


def _describe_adapter(session: Session, name: str, factory: Scenario, adapter: Any) -> Description:
    count = session.request.inputs.sequences_to_draw or SEQUENCES_IN_A_SCENARIO
    with drawing_examples(session):
        drawn = draw_sequences(adapter, count)
    description = describe(name, options_of(factory))
    return {
        **description,
        "kind": "adapter",
        "bare": True,
        "inputs": False,
        "action_sequences": drawn,
    }


def _find(module: ModuleType, names: list[str]) -> dict[str, Scenario]:
    functions: dict[str, Scenario] = {
        name: it
        for name, it in vars(module).items()
        if inspect.isfunction(it) or (inspect.isclass(it) and is_adapter(it))
    }
    if not names:
        marked = {name: it for name, it in functions.items() if hasattr(it, OPTIONS_ATTRIBUTE)}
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
    signature = inspect.signature(function)
    optional = all(it.default is not it.empty for it in signature.parameters.values())
    for arguments in (
        ([], [None]) if optional and "run" not in signature.parameters else ([None], [])
    ):
        try:
            signature.bind(*arguments)
        except TypeError:
            continue
        return bool(arguments)
    raise UsageError(f"a scenario takes nothing or one Run, not {signature}.")


def _discard(*_: object) -> None:
    pass


class _Call:
    def __init__(self, session: Session, function: Scenario, position: int) -> None:
        self._session = session
        self._function = function
        self._options = options_of(function)
        self._inputs = session.request.inputs
        self._example: Example = example_at(session, self._options, position)
        self._seed = self._example.get("seed", session.seed_for(self._options))
        self._rewrite = canonical_paths(session.boot)
        self._recording = redacted_trace(self._options, Recording(session.boot.workspace))
        self._refusal: str | None = None
        self._encoder = Encoder(
            lenient=False,
            hook=session.encoding_hook,
            ignore=[*session.boot.ignore, *self._options.ignore],
        )

    def run(self, position: int, step: Step) -> StepResult:
        session = self._session
        session.steps.begin(position, step)
        outcome, detail, leak = "passed", "", None
        try:
            with call_context(session, self._options, self._emit):
                self._perform(step.name, self._emit, self._record)
        except MemoryError:
            session.stop("limit", "memory")
        except (UsageError, Unencodable) as error:
            self._refusal = str(error)
        except BaseException as error:
            outcome, detail = "failed", failure_text(error)
            self._emit_exception(error)
        if session.settings.watches_state and self._options.watch and outcome == "passed":
            leak = self._watch(step)
        if self._refusal is not None:
            outcome, detail = "error", self._refusal
        if not session.boot.values or outcome == "error":
            self._recording.add(self._encoder.event("outcome", outcome))
        result = session.steps.result(step, self._recording.close(), outcome, detail, self._seed)
        unmatched = list(self._encoder.unmatched())
        return redacted_result(self._options, {**result, "unmatched": unmatched, "leak": leak})

    def _perform(self, name: str, emit: Emit, record: Callable[[bytes], None]) -> None:
        if self._inputs.action_sequences is not None:
            self._play(self._inputs.action_sequences, record)
        elif self._inputs.sequences_to_draw or is_adapter(self._function):
            self._announce(name, build(self._function))
        elif _takes_run(self._function):
            clock = self._session.runtime.installed_world.clock
            run = Run(seed=self._seed, clock=clock, input=self._input(), sink=emit)
            emit("result", awaited(self._function(run)))
        elif is_adapter(result := awaited(self._function())):
            self._announce(name, build(lambda: result))
        else:
            emit("result", result)

    def _input(self) -> object:
        if self._options.inputs is None:
            return None
        if "value" not in self._example:
            self._example = simplest_example(self._session, self._options)
        return value_of(self._example)

    def _announce(self, name: str, adapter: Any) -> None:
        """The first world draws the sequences, and the controller starts again with them."""
        if self._session.boot.world.index == 0:
            description = _describe_adapter(self._session, name, self._function, adapter)
            self._session.channel.send("note", {"adapter": description})

    def _play(self, drawn: ActionSequences, record: Callable[[bytes], None]) -> None:
        for sequence in drawn["sequences"]:
            adapter, actions = build(self._function), [drawn["actions"][at] for at in sequence]
            if not self._inputs.checks_conformance:
                SequenceRun(adapter, self._encoder, record).run(actions)
                continue
            lines: list[bytes] = []
            play = CheckedSequenceRun(adapter, self._encoder, lines.append)
            play.run(actions)
            trace = b"".join(lines)
            record(trace)
            digest = trace_hash(self._rewrite(trace))
            played: SequenceResult = {
                "hash": digest,
                "faults": play.faults,
                "ran": sorted(play.ran),
            }
            self._session.channel.send("note", {"played": played})

    def _record(self, lines: bytes) -> None:
        if self._session.boot.values:
            self._recording.add(self._rewrite(lines))

    def _emit(self, name: str, payload: object) -> None:
        if not self._session.boot.values:
            return
        try:
            self._record(self._encoder.event(name, payload))
        except (UsageError, Unencodable) as error:
            self._refusal = str(error)  # Kept, in case the scenario swallows the exception.
            raise

    def _emit_exception(self, error: BaseException) -> None:
        refusal = self._refusal
        try:
            self._emit("exception", error)
        except Unencodable:
            self._refusal = refusal
            self._emit("exception", {"type": type(error).__qualname__})

    def _watch(self, step: Step) -> str | None:
        def call_again() -> None:
            self._session.runtime.installed_world.begin(step.name)
            with call_context(self._session, self._options, _discard):
                self._perform(step.name, _discard, _discard)

        entry = getattr(inspect.unwrap(self._function), "__code__", None)
        try:
            leak = find_leak(self._options.watch, call_again, entry)
        except UsageError as error:
            self._refusal = str(error)
            return None
        except Memoised as found:
            leak = str(found)
        except Exception as error:
            leak = f"a later call raised {summary(error)}."
        if leak and isinstance(self._session.request, TrialRequest):
            self._emit("state-leak", leak)  # A mutant is judged by its hash alone.
        return leak
