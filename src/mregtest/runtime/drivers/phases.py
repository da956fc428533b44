"""pytest's three phases of a test, without the reports that nobody would read."""

from functools import cache, partial

import pytest

# These plugins only act on reports of failures, apart from the cases in `_needs_report`.
_QUIET_PLUGINS = ("_pytest.", "_hypothesis_pytestplugin", "mregtest.runtime.")


@cache
def has_only_quiet_plugins(config: pytest.Config) -> bool:
    listeners = config.hook.pytest_runtest_makereport.get_hookimpls()
    return all(it.function.__module__.startswith(_QUIET_PLUGINS) for it in listeners)


def run_quietly(item: pytest.Function, following: pytest.Item | None) -> None:
    """As `runtestprotocol`, for a test that passed in the baseline."""
    if not item._request:
        item._initrequest()
    _fill_parameters(item)
    if _phase(item, "setup"):
        _phase(item, "call")
    _phase(item, "teardown", nextitem=following)
    vars(item).update(_request=False, funcargs=None)


def _fill_parameters(item: pytest.Function) -> None:
    """pytest would set up and tear down a whole fixture to hand over each one."""
    definitions = item._fixtureinfo.name2fixturedefs
    for name, value in item.callspec.params.items() if hasattr(item, "callspec") else ():
        definition = definitions.get(name, [None])[-1]
        if definition and definition.func.__name__ == "get_direct_param_fixture_func":
            item.funcargs[name] = value


def _phase(item: pytest.Function, when: str, **arguments: object) -> bool:
    hooks = item.ihook
    action = partial(getattr(hooks, f"pytest_runtest_{when}"), item=item, **arguments)
    call = pytest.CallInfo.from_call(action, when)  # type: ignore[arg-type]
    if call.excinfo is None and not _needs_report(item):
        return True
    return bool(hooks.pytest_runtest_makereport(item=item, call=call).passed)


def _needs_report(item: pytest.Function) -> bool:
    """unittest keeps its failures aside, and tmp_path and xfail look at passes too."""
    return bool(
        getattr(item, "_excinfo", None)
        or "tmp_path" in item._request._fixture_defs
        or "xfail" in item.keywords
    )
