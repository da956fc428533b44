"""Runs unchanged tests under real pytest, and traces them."""

import gc
import json
import re
import subprocess
from collections import Counter
from collections.abc import Generator
from functools import wraps
from typing import Any, NoReturn

import pytest
from _pytest.runner import runtestprotocol

from mregtest._scenario import Run, ScenarioOptions, checked_options
from mregtest.model.errors import UsageError
from mregtest.model.requests import ANYTHING, OUTCOME_ONLY, Step, TrialRequest
from mregtest.model.results import StepResult
from mregtest.runtime.descriptions import describe
from mregtest.runtime.drivers.load_report import end_loading, report_loading
from mregtest.runtime.drivers.pytest.assertion_rewriter import install_rewriting
from mregtest.runtime.drivers.pytest.collection import OnlyThese, hasten_collection
from mregtest.runtime.drivers.pytest.configuration import OptionOverrides, pytest_arguments
from mregtest.runtime.drivers.pytest.outcomes import Outcomes
from mregtest.runtime.drivers.pytest.phases import Phases
from mregtest.runtime.drivers.pytest.pollution import PollutionWatch
from mregtest.runtime.drivers.pytest.reruns import Rerunner
from mregtest.runtime.drivers.pytest.shortcuts import take_shortcuts
from mregtest.runtime.drivers.pytest.state_dependencies import StateDependencyProbe
from mregtest.runtime.drivers.pytest.traced_test import TracedTest, stop_at
from mregtest.runtime.encoding import Encoder
from mregtest.runtime.garbage_collector import freeze
from mregtest.runtime.session import Session
from mregtest.runtime.tracing.code_cache import read_bytes
from mregtest.runtime.tracing.recorder import masked_paths

_ADDRESS = re.compile(r"0x[0-9a-f]{6,16}")
_NO_OPTIONS = ScenarioOptions()


def drive(session: Session) -> NoReturn:
    driver = _Driver(session)
    install_rewriting(session.runtime.loader, session.runtime.call_tracer)
    if session.boot.fork_point == "cold":
        hasten_collection()
    code = pytest.main(pytest_arguments(session.boot), plugins=[OptionOverrides(), driver])
    if not driver.started:
        problems = {"pytest": f"pytest stopped with exit code {int(code)}", **driver.problems}
        session.serve_forks_at("cold")
        loaded = end_loading(session, [], problems)
        session.serve_forks_at("warm")
        report_loading(session, loaded)
        session.report()
    session.leave()


def _marker_options(item: pytest.Item) -> ScenarioOptions | None:
    marker = item.get_closest_marker("mregtest")
    try:
        options = checked_options(**marker.kwargs) if marker else None
    except (TypeError, ValueError) as error:
        raise UsageError(f"{item.nodeid}: {error}") from error
    if options and options.watch:
        raise UsageError(f"{item.nodeid}: `watch` is for function scenarios. Remove it here.")
    return options


class _Driver:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._items: dict[str, pytest.Item] = {}
        self._options: dict[str, ScenarioOptions | None] = {}
        self._rerunner: Rerunner | None = None
        self._phases: Phases | None = None
        self._watch: PollutionWatch | None = None
        self._mask_paths = masked_paths(session.boot)
        self._lenient = self._encoder(lenient=True, ignore=())
        self._test: TracedTest | None = None
        self.problems: dict[str, str] = {}
        self.started = self._failed = False
        if session.boot.values:
            self._trace_captured_output()

    def _mask(self, line: bytes) -> bytes:
        masked = self._mask_paths(line)
        self._session.runtime.call_tracer.spend(len(masked))
        return masked

    def _encoder(self, *, lenient: bool, ignore: tuple[str, ...]) -> Encoder:
        patterns = [*self._session.boot.ignore, *ignore]
        return Encoder(lenient=lenient, hook=self._session.encoding_hook, ignore=patterns)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        self._session.serve_forks_at("cold")
        request, config = self._session.request, session.config
        if isinstance(request, TrialRequest) and request.files:
            config.args = [str(config.rootpath / file) for file in request.files]
            if request.collects_only_steps:
                config.pluginmanager.register(OnlyThese(step.name for step in request.steps or ()))
        # Collection makes many objects and next to no garbage.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return (yield)
        finally:
            if self._session.fork_server.is_child:  # The baseline must see garbage go as it would.
                freeze()
            if collecting:
                gc.enable()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            lines = report.longreprtext.strip().splitlines() or ["collection failed"]
            self.problems[report.nodeid] = lines[-1].removeprefix("E").strip()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.started = True
        try:
            self._index(session.items)
        except UsageError as error:  # pytest would show it as a crash of its own.
            self._session.channel.leave("usage", str(error))
        take_shortcuts(session)
        session.config.pluginmanager.register(Outcomes(self._session, lambda: self._test))
        described = [describe(name, options) for name, options in self._options.items()]
        phases = Phases(session.config)
        loaded = end_loading(self._session, described, self.problems)
        self._session.serve_forks_at("warm")
        report_loading(self._session, loaded)
        request = self._session.request
        if self._session.fork_server.is_child and isinstance(request, TrialRequest):
            self._phases = phases
        if request.steps is not None:
            steps = list(request.steps)
        else:
            steps = [Step(name) for name in self._items] * (request.calls or 1)
        if isinstance(request, TrialRequest) and request.known_tests:
            known = set(json.loads(read_bytes(request.known_tests)))
            longest = max((step.seconds or 0 for step in steps), default=None)
            limits = request.load_steps, longest
            steps += [Step(it, OUTCOME_ONLY, *limits) for it in self._items if it not in known]
        if self._session.settings.watches_state:
            self._watch = PollutionWatch()
            session.config.pluginmanager.register(self._watch)
        scout = (
            StateDependencyProbe(self._session)
            if self._session.settings.finds_state_dependencies
            else None
        )
        if scout:
            session.config.pluginmanager.register(scout)
        if scout or len({step.name for step in steps}) < len(steps):
            self._rerunner = Rerunner()
        self._run(steps, scout)
        if self._session.stopping:
            session._setupstate.teardown_exact(None)
        self._session.report()
        if (
            not self._session.runtime.effects.needs_cleanup
            or self._session.boot.fork_point == "warm"
        ):
            self._session.leave()
        return True

    def _index(self, items: list[pytest.Item]) -> None:
        seen: Counter[str] = Counter()
        for item in items:
            name = _ADDRESS.sub("0x", item.nodeid)
            seen[name] += 1
            name = name if seen[name] == 1 else f"{name}#{seen[name]}"
            self._items[name] = item
            self._options[name] = _marker_options(item)

    def _run(self, steps: list[Step], scout: StateDependencyProbe | None) -> None:
        passed = []
        for position, step in enumerate(steps):
            item = self._items.get(step.name)
            if item is None:
                if step.expected not in (None, OUTCOME_ONLY, ANYTHING):
                    stop_at(self._session, position, step, 0, None)
            else:
                if scout:
                    scout.before(item)
                if result := self._run_one(position, step, steps):
                    self._session.channel.send("result", result)
                    if scout:
                        scout.after(item, step.name, result["hits"])
                        passed += [Step(step.name, ANYTHING)] * (result["outcome"] == "passed")
            if self._session.stopping:
                return
        if scout:
            self._repeat(passed[::-1], len(steps), scout)

    def _repeat(self, steps: list[Step], first_position: int, scout: StateDependencyProbe) -> None:
        # In reverse, so that a cache that forgets is filled by another test this time.
        padded = [Step("")] * first_position + steps
        for position, step in enumerate(steps, first_position):
            self._run_one(position, step, padded)
            hits = self._session.steps.result(step, "", "", "", 0)["hits"]
            scout.after_repeat(step.name, hits, passed=not self._failed)

    def _run_one(self, position: int, step: Step, steps: list[Step]) -> StepResult | None:
        item = self._items[step.name]
        upcoming = (self._items.get(steps[it].name) for it in range(position + 1, len(steps)))
        following = next(filter(None, upcoming), None)
        if self._rerunner is not None:
            self._rerunner.prepare(item)
        item._report_sections.clear()
        options = self._options[step.name] or _NO_OPTIONS
        encoder = self._encoder(lenient=True, ignore=options.ignore) if options.ignore else None
        if self._watch is not None:
            self._watch.before_test()
        self._session.steps.begin(position, step)
        test = self._test = TracedTest(
            self._session, position, step, options, encoder or self._lenient, self._mask
        )
        # With itself as the next item, pytest would not tear the test's own fixtures down.
        after = item.parent if following is item else following
        if self._phases and self._phases.is_direct(item):
            self._phases.run_directly(item, after)
        else:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=after)
        self._test, self._failed = None, test.has_failed
        result = test.close(item)
        if result is not None and self._watch is not None:
            result["leak"] = self._watch.left_changed()
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        # Answering first keeps rerun plugins out, and not logging saves the reporters' time.
        if self._phases and self._phases.is_quiet(item):
            self._phases.run_quietly(item, nextitem)
        else:
            runtestprotocol(item, log=False, nextitem=nextitem)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        value = yield
        if fixturedef.scope != "function":
            # A seed that it set must outlast this test.
            self._session.runtime.installed_world.loaded()
        return value

    @pytest.fixture
    def mregtest_run(self) -> Run:
        assert self._test is not None
        options = self._test.options
        return self._test.run(self._encoder(lenient=False, ignore=options.ignore))

    def _trace_captured_output(self) -> None:
        """What a test reads with `capsys`, or from a child process, is in no report."""
        read, communicate = pytest.CaptureFixture.readouterr, subprocess.Popen.communicate

        @wraps(read)
        def readouterr(fixture: pytest.CaptureFixture[Any]) -> Any:
            captured = read(fixture)
            if self._test is not None:
                self._test.printed(captured.out, captured.err)
            return captured

        @wraps(communicate)
        def traced_communicate(process: Any, *arguments: Any, **options: Any) -> Any:
            output = communicate(process, *arguments, **options)
            if (
                self._session.runtime.call_tracer.sink
                and self._test
                and self._session.steps.read_journal()
            ):
                self._test.printed(*output)
            return output

        pytest.CaptureFixture.readouterr = readouterr  # type: ignore[method-assign,assignment]
        subprocess.Popen.communicate = traced_communicate  # type: ignore[method-assign,assignment]
