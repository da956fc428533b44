"""Runs function scenarios."""

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from mregtest._scenario import OPTIONS_ATTRIBUTE, Run, ScenarioOptions
from mregtest.model.errors import SourceChangedError, UsageError, nearest
from mregtest.model.protocol import Result, Step
from mregtest.runtime.descriptions import describe
from mregtest.runtime.drivers.importing import import_target, summary
from mregtest.runtime.drivers.inputs import input_for
from mregtest.runtime.drivers.surroundings import surrounded
from mregtest.runtime.encoding import Encoder, Unencodable
from mregtest.runtime.recorder import Recording, canonical_paths
from mregtest.runtime.session import ControllerDone, OutOfSteps, Session
from mregtest.runtime.watch import find_leak

Scenario = Callable[..., Any]


def drive(session: Session) -> NoReturn:
    target = session.boot["target"]
    scenarios: dict[str, Scenario] = {}
    problems, usage = {}, None
    if not session.boot["audited"]:
        session.pass_point("cold")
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
            scenarios = _find(module, session.boot["arguments"])
        except UsageError as error:
            usage = f"{target}: {error}"
    descriptions = [describe(name, options_of(it)) for name, it in scenarios.items()]
    session.loaded(descriptions, problems, usage)
    if not problems:
        for position, entry in enumerate(session.request["steps"]):
            step = Step(*entry)
            session.channel.send("result", _Call(session, scenarios[step.name]).run(position, step))
            if session.stopping:
                break
    session.finish()


def options_of(function: object) -> ScenarioOptions:
    options: ScenarioOptions = getattr(function, OPTIONS_ATTRIBUTE, None) or ScenarioOptions()
    return options


def _find(module: ModuleType, names: list[str]) -> dict[str, Scenario]:
    functions: dict[str, Scenario] = {
        name: it for name, it in vars(module).items() if inspect.isfunction(it)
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
            raise UsageError(f"there is no function {name!r}.{nearest(name, functions)}")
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


def _discard(name: str, payload: object) -> None:
    pass


class _Call:
    def __init__(self, session: Session, function: Scenario) -> None:
        self._session = session
        self._function = function
        self._options = options_of(function)
        self._seed = session.seed_for(self._options)
        self._input = input_for(session, self._options)
        self._rewrite = canonical_paths(session.boot)
        self._recording = Recording(session.boot["workspace"])
        self._refusal: str | None = None
        self._encoder = Encoder(
            lenient=False,
            hook=session.encoding_hook,
            ignore=[*session.boot["ignore"], *self._options.ignore],
        )

    def run(self, position: int, step: Step) -> Result:
        session = self._session
        session.begin(position, step)
        outcome, detail, leak = "passed", "", None
        try:
            with surrounded(session, self._options, self._emit):
                self._emit("result", self._invoke(self._emit))
        except MemoryError:
            session.stop("limit", "memory")
        except (UsageError, Unencodable) as error:
            self._refusal = str(error)
        except BaseException as error:
            outcome, detail = "failed", summary(error)
            self._emit_exception(error)
        if session.request.get("watch") and self._options.watch and outcome == "passed":
            leak = self._watch(step)
        if self._refusal is not None:
            outcome, detail = "error", self._refusal
        if not session.boot["values"] or outcome == "error":
            self._recording.add(self._encoder.event("outcome", outcome))
        result = session.result(step, self._recording.close(), outcome, detail, self._seed)
        return {**result, "unmatched": list(self._encoder.unmatched()), "leak": leak}

    def _invoke(self, sink: Callable[[str, object], None]) -> object:
        clock = self._session.ambient.clock
        run = Run(seed=self._seed, clock=clock, input=self._input, sink=sink)
        result = self._function(run) if _takes_run(self._function) else self._function()
        if inspect.iscoroutine(result):
            import asyncio

            return asyncio.run(result)
        return result

    def _emit(self, name: str, payload: object) -> None:
        if not self._session.boot["values"]:
            return
        try:
            self._recording.add(self._rewrite(self._encoder.event(name, payload)))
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
            self._session.ambient.begin(step.name)
            with surrounded(self._session, self._options, _discard):
                self._invoke(_discard)

        entry = getattr(inspect.unwrap(self._function), "__code__", None)
        try:
            leak = find_leak(self._options.watch, call_again, entry)
        except UsageError as error:
            self._refusal = str(error)
            return None
        except Exception as error:
            leak = f"a later call raised {summary(error)}."
        if leak and "change" in self._session.request:
            self._emit("state-leak", leak)  # A mutant is judged by its hash alone.
        return leak
