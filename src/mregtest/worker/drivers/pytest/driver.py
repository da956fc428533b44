"""The driver for tests: it runs them unchanged under real pytest, and traces them."""

import gc
import subprocess
from collections import Counter
from collections.abc import Generator
from typing import Any, NoReturn

import pytest

from mregtest._errors import UsageError
from mregtest._scenario import Run, ScenarioOptions, checked_options
from mregtest.interpreter import pytest_names
from mregtest.interpreter.garbage_collector import freeze
from mregtest.interpreter.patching import Function, wrap
from mregtest.trace.encoding.addresses import name_without_addresses
from mregtest.worker.drivers.hypothesis_examples import fix_examples
from mregtest.worker.drivers.load_report import end_loading, report_loading
from mregtest.worker.drivers.pytest.collection import CollectionFilter
from mregtest.worker.drivers.pytest.configuration import OptionOverrides, pytest_arguments
from mregtest.worker.drivers.pytest.fixture_costs import FixtureCosts
from mregtest.worker.drivers.pytest.import_output import drop_output_of_imports
from mregtest.worker.drivers.pytest.outcomes import OutcomeReader
from mregtest.worker.drivers.pytest.pollution import PollutionDetector
from mregtest.worker.drivers.pytest.public_path import PublicPath
from mregtest.worker.drivers.pytest.reruns import Rerunner
from mregtest.worker.drivers.pytest.trace_factory import TraceFactory
from mregtest.worker.drivers.pytest.traced_test import TracedTest
from mregtest.worker.drivers.pytest.wide_fixtures import WideFixtures
from mregtest.worker.protocol.descriptions import describe
from mregtest.worker.protocol.requests import PlannedCall, TrialRequest
from mregtest.worker.protocol.results import CallResult
from mregtest.worker.session import Session

_NO_OPTIONS = ScenarioOptions()


def drive(session: Session) -> NoReturn:
    """Run pytest with the driver as a plugin, and end the process."""
    path = _choose_path()
    driver = _Driver(session, path)
    path.before_start(session.runtime)
    arguments = pytest_arguments(session.boot, rewrites_asserts=path.rewrites_asserts)
    code = pytest.main(arguments, plugins=[OptionOverrides(), driver])
    if not driver.started:
        problems = {"pytest": f"pytest stopped with exit code {int(code)}", **driver.problems}
        session.serve_forks_at("cold")
        loaded = end_loading(session, [], problems)
        session.serve_forks_at("warm")
        report_loading(session, loaded)
        session.report()
    session.leave()


def _choose_path() -> PublicPath:
    """Return the private path if the installed pytest is a known one, and else the public path."""
    major, minor = pytest.version_tuple[:2]
    if (
        isinstance(major, int)
        and isinstance(minor, int)
        and pytest_names.are_usable((major, minor))
    ):
        # Importing this module fails if a private name is gone, so it waits for the check.
        from mregtest.worker.drivers.pytest.private_path import PrivatePath

        return PrivatePath()
    return PublicPath()


def _marker_options(item: pytest.Item) -> ScenarioOptions | None:
    """Return the options of a test's `mregtest` marker, or None if it has none."""
    marker = item.get_closest_marker("mregtest")
    try:
        options = checked_options(**marker.kwargs) if marker else None
    except (TypeError, ValueError) as error:
        raise UsageError(f"{item.nodeid}: {error}") from error
    if options and options.watch:
        raise UsageError(f"{item.nodeid}: `watch` is for function scenarios. Remove it here.")
    return options


class _Driver:
    """The pytest plugin that replaces pytest's loop over the tests with the request's calls.

    The worker's warm fork point is just after collection. Its cold one is just before, unless it
    is to wait for the import of one file.
    """

    def __init__(self, session: Session, path: PublicPath) -> None:
        self._session = session
        self._path = path
        self._items: dict[str, pytest.Item] = {}
        self._options: dict[str, ScenarioOptions | None] = {}
        self._rerunner: Rerunner | None = None
        self._first_results: dict[str, CallResult] = {}  # Kept only if tests run again.
        self._pollution: PollutionDetector | None = None
        self._trace_factory = TraceFactory(session)
        self._test: TracedTest | None = None
        self._item: pytest.Item | None = None  # That of `_test`.
        self._wide_fixtures = WideFixtures(lambda: self._test)
        self.problems: dict[str, str] = {}
        self.started = False
        if session.boot.values:
            self._trace_captured_output()
        self._filter = CollectionFilter()
        self._limit_collection()
        session.on_request = self._limit_collection

    def _limit_collection(self) -> None:
        request = self._session.request
        if isinstance(request, TrialRequest) and not request.collects_all:
            self._filter.keep_only([call.name for call in request.plan or ()])
        elif tests := self._session.boot.only_tests:
            self._filter.keep_only(tests)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        """Pass the cold fork point, and collect only what a trial needs."""
        session.config.pluginmanager.register(self._filter)
        if not self._session.boot.fork_file:
            self._session.serve_forks_at("cold")
        # Collection makes many objects and little garbage, so the collector would waste time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return (yield)
        finally:
            # The baseline is no fork, and must see objects freed as they are under plain pytest.
            if self._session.fork_server.is_child:
                freeze()
            if collecting:
                gc.enable()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            lines = report.longreprtext.strip().splitlines() or ["collection failed"]
            self.problems[report.nodeid] = lines[-1].removeprefix("E").strip()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        """Pass the warm fork point, run the calls, and report to the controller."""
        self.started = True
        self._session.serve_forks_at("cold")
        try:
            self._name_tests(session.items)
        except UsageError as error:  # pytest would show it as a crash of its own.
            self._session.channel.leave("usage", str(error))
        plugins = session.config.pluginmanager
        self._path.after_collection(session.items)
        plugins.register(OutcomeReader(self._session, self._path, lambda: self._test))
        plugins.register(self._wide_fixtures)
        if self._session.boot.values:
            drop_output_of_imports(self._item_with_outputs)
        if self._session.boot.trace_format > 2:
            fix_examples()
        described = [describe(name, options) for name, options in self._options.items()]
        if fixtures := self._session.boot.fixtures:
            self._session.may_fork = self._path.set_up_for_forks(session, fixtures)
        self._trace_factory.ports.keep()
        loaded = end_loading(self._session, described, self.problems)
        self._session.serve_forks_at("warm")
        report_loading(self._session, loaded)

        calls = self._requested_calls()
        if self._session.settings.watches_state:
            self._pollution = PollutionDetector()
            plugins.register(self._pollution)
        if self._session.request.plan is None:
            plugins.register(FixtureCosts(self._session))
        if len({call.name for call in calls}) < len(calls):
            self._rerunner = Rerunner(self._path)
            self._rerunner.empty_cached_properties(self._session.runtime.events)
        if self._session.fork_server.is_child:
            self._path.leave_fixtures_to_parent(session)
        self._run(calls)

        if self._session.stopping:
            self._path.tear_down_all(session)
        self._session.report()
        needs_cleanup = self._session.runtime.effects.needs_cleanup
        if not needs_cleanup or self._session.boot.fork_point == "warm":
            self._session.leave()
        return True

    def _item_with_outputs(self) -> pytest.Item | None:
        return self._item if self._test is not None and self._test.has_parts else None

    def _requested_calls(self) -> list[PlannedCall]:
        """Return the calls of the request, or a call for each test if it lists none.

        A mutant can change which tests are collected. Tests that the baseline did not have are
        added at the end.
        """
        request = self._session.request
        if request.plan is not None:
            calls = list(request.plan)
        else:
            calls = [PlannedCall(name) for name in self._items] * (request.calls or 1)
        is_partial = isinstance(request, TrialRequest) and not request.collects_all
        if is_partial and any(call.name not in self._items for call in calls):
            return []  # The controller will ask again, with all tests collected.
        if isinstance(request, TrialRequest) and request.known_tests:
            known = set(request.known_tests)
            longest = max((call.seconds or 0 for call in calls), default=None)
            new_tests = [name for name in self._items if name not in known]
            calls += [PlannedCall(name, request.load_steps, longest) for name in new_tests]
        return calls

    def _name_tests(self, items: list[pytest.Item]) -> None:
        """Give each test a name that is unique, and the same in every process."""
        seen: Counter[str] = Counter()
        for item in items:
            name = name_without_addresses(item.nodeid)
            seen[name] += 1
            name = name if seen[name] == 1 else f"{name}#{seen[name]}"
            self._items[name] = item
            self._options[name] = _marker_options(item)

    def _run(self, calls: list[PlannedCall]) -> None:
        """Run the calls in order, and pass over any test that was not collected."""
        found = [(at, call) for at, call in enumerate(calls) if call.name in self._items]
        items = [self._items[call.name] for _, call in found]
        for (position, call), following in zip(found, [*items[1:], None], strict=False):
            result = self._run_one(position, call, following)
            if self._session.stopping:
                return
            self._session.channel.send("result", result)

    def _run_one(
        self, position: int, call: PlannedCall, following: pytest.Item | None
    ) -> CallResult:
        if self._rerunner is None:
            return self._run_traced(position, call, following)
        item = self._items[call.name]
        self._rerunner.prepare(item)
        # Such a run shows nothing, but pytest has kept the fixtures ready for it.
        is_used_up = self._rerunner.has_used_parameters(item)
        result = self._run_traced(position, call, following)
        first = self._first_results.setdefault(call.name, result)
        return first if is_used_up else result

    def _run_traced(
        self, position: int, call: PlannedCall, following: pytest.Item | None
    ) -> CallResult:
        item = self._item = self._items[call.name]
        self._path.forget_output(item)
        options = self._options[call.name] or _NO_OPTIONS
        if self._pollution is not None:
            self._pollution.before_test()
        parameters = self._trace_factory.digest_of_parameters(item)
        self._session.meter.begin(position, call)
        self._trace_factory.ports.begin()
        fixture_events = self._wide_fixtures.start(item)
        test = self._test = TracedTest(
            self._session, position, call, options, self._trace_factory, fixture_events
        )
        # With itself as the next item, pytest would not tear the test's own fixtures down.
        after = item.parent if following is item else following
        item.ihook.pytest_runtest_protocol(item=item, nextitem=after)
        self._test = None
        result = test.close(*self._path.output_of(item))
        if parameters:
            result["parameters"] = parameters
        if self._pollution is not None:
            result["leak"] = self._pollution.left_changed()
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        """Run a test. Answering this hook first keeps other plugins from rerunning a failure."""
        self._path.run_phases(item, nextitem)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        value = yield
        if fixturedef.scope != "function":
            # A seed that this fixture set, or a port that it got, must outlast the present test.
            self._session.runtime.installed_world.loaded()
            self._trace_factory.ports.keep()
        return value

    @pytest.fixture
    def mregtest_run(self) -> Run:
        """Return the running test's `Run`."""
        assert self._test is not None
        return self._test.run()

    def _trace_captured_output(self) -> None:
        """Trace the output that a test reads with `capsys` or from a Python child.

        pytest's reports do not hold that output.
        """

        def wrap_readouterr(usual: Function) -> Function:
            def readouterr(fixture: pytest.CaptureFixture[Any]) -> Any:
                captured = usual(fixture)
                if self._test is not None:
                    self._test.trace_output(captured.out, captured.err)
                return captured

            return readouterr

        def wrap_communicate(usual: Function) -> Function:
            def communicate(process: Any, *arguments: Any, **options: Any) -> Any:
                output = usual(process, *arguments, **options)
                is_tracing = self._session.runtime.events.trace is not None
                if is_tracing and self._test and self._session.meter.read_journal():
                    self._test.trace_output(*output)
                return output

            return communicate

        wrap(pytest.CaptureFixture, "readouterr", wrap_readouterr)
        wrap(subprocess.Popen, "communicate", wrap_communicate)
