"""Runs a test with the help of pytest's private names, which `private_names.py` lists.

Import this module only if `private_names.are_usable` says so. With any other pytest the import
may fail.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, cast

import pytest
from _pytest import runner, timing

from mregtest.interpreter import real
from mregtest.interpreter.patching import assign
from mregtest.worker.drivers.pytest.assertion_rewriter import install_rewriting
from mregtest.worker.drivers.pytest.public_path import PublicPath, unformatted_failure
from mregtest.worker.runtime import Runtime


class PrivatePath(PublicPath):
    """Overrides each operation of `PublicPath` that a private name makes faster or more exact."""

    rewrites_asserts = True

    def before_start(self, runtime: Runtime) -> None:
        install_rewriting(runtime.loader, runtime.events)

    def after_collection(self, items: list[pytest.Item]) -> None:
        super().after_collection(items)
        for item in items:
            assign(item, "_repr_failure_py", unformatted_failure)
        # Durations are never shown, and reading the world's clock for them would move it.
        assign(timing, "time", real.monotonic)
        assign(timing, "perf_counter", real.monotonic)

    def run_phases(self, item: pytest.Item, following: pytest.Item | None) -> None:
        # The reports are not logged, which saves the time of the plugins that show them.
        runner.runtestprotocol(item, log=False, nextitem=following)

    def set_up_for_forks(self, session: pytest.Session, fixtures: Sequence[str]) -> bool:
        # Each folder may have a conftest of its own, so one test of each is asked.
        functions = (item for item in session.items if isinstance(item, pytest.Function))
        askers = {item.path.parent: item for item in functions}.values()
        try:
            session._setupstate.setup(cast(pytest.Item, session))
            for item, name in product(askers, fixtures):
                found = session._fixturemanager.getfixturedefs(name, item)
                if found and found[-1].scope == "session":
                    item._request.getfixturevalue(name)
                    item._initrequest()
        except (Exception, pytest.fail.Exception, pytest.skip.Exception):
            return False
        return True

    def leave_fixtures_to_parent(self, session: pytest.Session) -> None:
        for finalizers, _ in session._setupstate.stack.values():
            finalizers.clear()

    def tear_down_all(self, session: pytest.Session) -> None:
        session._setupstate.teardown_exact(None)

    def forget_output(self, item: pytest.Item) -> None:
        item._report_sections.clear()

    def output_of(self, item: pytest.Item) -> tuple[str, str]:
        def text_of(stream: str) -> str:
            return "".join(text for _, key, text in item._report_sections if key == stream)

        return text_of("stdout"), text_of("stderr")

    def renew_instance(self, item: pytest.Item) -> None:
        if vars(item).pop("_instance", None) is not None:
            vars(item)["_obj"] = None

    def renew_base_folder(self, config: pytest.Config, name: str) -> None:
        factory: Any = getattr(config, "_tmp_path_factory", None)
        if factory is not None and factory._given_basetemp is not None:
            factory._given_basetemp = factory._given_basetemp.with_name(name)
            factory._basetemp = None
            getattr(factory, "_next_number", {}).clear()
