"""pytest's three phases of a test, without the work that only its reports need.

This is for mutants and their controls. The baseline takes pytest's usual way, so if a test can
tell the two apart, its control fails and the trial falls back to a fresh interpreter.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import pytest
from _pytest import runner, skipping
from _pytest.logging import caplog_records_key
from _pytest.warnings import catch_warnings_for_item

# What these plugins do around a test is known. Hypothesis's does nothing until it is imported.
_KNOWN_PLUGINS = ("_pytest.", "_hypothesis_pytestplugin", "pytest_cov.", "mregtest.runtime.")
_PHASES = ("setup", "call", "teardown")
_NEED_THEIR_PLUGIN = frozenset(
    {"capfd", "capfdbinary", "caplog", "capsys", "capsysbinary", "capteesys", "pytester"}
    | {"subtests", "skip", "skipif", "xfail"}
)
# Before 8.4, exceptions in threads and finalisers were caught by wrappers around each phase.
_KNOWN_PYTEST = (8, 4) <= pytest.version_tuple[:2] < (10, 0)


class Phases:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._capture: Any = config.pluginmanager.get_plugin("capturemanager")
        self._logging: Any = config.pluginmanager.get_plugin("logging-plugin")
        self._is_quiet = self._has_only_known("makereport")
        self._is_direct = bool(
            _KNOWN_PYTEST
            and self._is_quiet
            and self._capture
            and self._logging
            and config.pluginmanager.has_plugin("warnings")
            and all(map(self._has_only_known, ("protocol", *_PHASES)))
            and not {"hypothesis", "twisted"} & sys.modules.keys()
        )
        self._checks = [
            it.function
            for it in reversed(config.hook.pytest_runtest_call.get_hookimpls())
            if it.function.__module__ in ("_pytest.unraisableexception", "_pytest.threadexception")
        ]

    def _has_only_known(self, hook: str) -> bool:
        listeners = getattr(self._config.hook, f"pytest_runtest_{hook}").get_hookimpls()
        return all(it.function.__module__.startswith(_KNOWN_PLUGINS) for it in listeners)

    def is_quiet(self, item: pytest.Item) -> bool:
        """Whether nobody reads the report of a phase that passes."""
        return self._is_quiet and isinstance(item, pytest.Function)

    def is_direct(self, item: pytest.Item) -> bool:
        """Whether it can do without the hooks around each phase."""
        if not self._is_direct or not isinstance(item, pytest.Function):
            return False
        marks = [mark.name for node in item.listchain() for mark in node.own_markers]
        return _NEED_THEIR_PLUGIN.isdisjoint(marks + item.fixturenames)

    def run_quietly(self, item: Any, following: Any) -> None:
        hooks = item.ihook
        self._run(
            item,
            partial(hooks.pytest_runtest_setup, item=item),
            partial(hooks.pytest_runtest_call, item=item),
            partial(hooks.pytest_runtest_teardown, item=item, nextitem=following),
        )

    def run_directly(self, item: Any, following: Any) -> None:
        """Warnings, logs and output are caught once, around all three phases."""
        state = item.session._setupstate
        runner._update_current_test_var(item, "call")
        with (
            catch_warnings_for_item(self._config, item.ihook, "runtest", item),
            self._catching_logs(item),
            self._capture.item_capture("call", item),
        ):
            self._run(
                item,
                partial(state.setup, item),
                item.runtest,
                partial(self._tear_down, item, following),
            )

    def _catching_logs(self, item: pytest.Item) -> Any:
        # pytest's handlers fail a test whose log message cannot be formatted.
        item.stash[caplog_records_key] = {}
        return self._logging._runtest_for(item, "call")

    def _tear_down(self, item: pytest.Item, following: pytest.Item | None) -> None:
        item.session._setupstate.teardown_exact(following)
        for check in self._checks:
            check(item)

    @staticmethod
    def _run(item: pytest.Function, *actions: Callable[[], object]) -> None:
        setup, call, teardown = actions
        if not item._request:
            item._initrequest()
        _fill_parameters(item)
        if _passes(item, "setup", setup):
            _passes(item, "call", call)
        _passes(item, "teardown", teardown)
        vars(item).update(_request=False, funcargs=None)


def _fill_parameters(item: pytest.Function) -> None:
    """pytest would set up and tear down a whole fixture to hand over each one."""
    definitions = item._fixtureinfo.name2fixturedefs
    for name, value in item.callspec.params.items() if hasattr(item, "callspec") else ():
        definition = definitions.get(name, [None])[-1]
        if definition and definition.func.__name__ == "get_direct_param_fixture_func":
            item.funcargs[name] = value


def _passes(item: pytest.Function, when: Any, action: Callable[[], object]) -> bool:
    error = None
    try:
        action()
    except BaseException:
        error = pytest.ExceptionInfo.from_current()
    if error is None and not _needs_report(item):
        return True
    if not item.stash.get(skipping.xfailed_key, None):  # A mark may be added as the test runs.
        item.stash[skipping.xfailed_key] = skipping.evaluate_xfail_marks(item)
    call = pytest.CallInfo[None](None, error, 0, 0, 0, when, _ispytest=True)
    return bool(item.ihook.pytest_runtest_makereport(item=item, call=call).passed)


def _needs_report(item: pytest.Function) -> bool:
    """unittest keeps its failures aside, and tmp_path and xfail look at passes too."""
    return bool(
        vars(item).get("_excinfo")
        or "tmp_path" in item._request._fixture_defs
        or item.stash.get(skipping.xfailed_key, None)
        or "xfail" in item.keywords._markers  # type: ignore[attr-defined]
    )
