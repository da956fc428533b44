"""The table of the private names of pytest that mregtest uses, and the versions that have them.

The driver uses them, through `private_path.py`, only if `are_usable` says so. Otherwise it takes
`public_path.py`, which does the same things through the documented interface, and is slower.

This module does not import pytest, so any part of a worker may import its constants.
"""

from typing import Any

from mregtest.interpreter.cpython_names import exists

Version = tuple[int, int]

# The table has been checked against each minor version of pytest from the oldest to the newest.
OLDEST, NEWEST = (8, 2), (9, 2)
_ALL = (OLDEST, NEWEST)

# These four are only compared with the names of other code, so both paths use them.
PYTEST_PACKAGE = "_pytest"
TIMING_MODULE = "_pytest.timing"  # It reads the clock to time each phase of a test.
CAPTURE_MODULE = "_pytest.capture"  # It asks for the size of its files after each phase.
ASSERT_HELPERS = "@pytest_ar"  # The global through which a rewritten `assert` calls pytest.

# "module:name" -> the first and the last version that have it.
# An attribute of an instance is listed under its class, or under the function that sets it.
PRIVATE_NAMES: dict[str, tuple[Version, Version]] = {
    # assertion_rewriter.py
    "_pytest.assertion.rewrite:AssertionRewriter.helper": _ALL,
    "_pytest.assertion.rewrite:AssertionRewriter.visit_Assert": _ALL,
    "_pytest.assertion.rewrite:AssertionRewritingHook._rewritten_names": _ALL,
    "_pytest.assertion.rewrite:AssertionRewritingHook.config": _ALL,
    "_pytest.assertion.rewrite:AssertionRewritingHook.exec_module": _ALL,
    "_pytest.assertion.rewrite:AssertionRewritingHook.mark_rewrite": _ALL,
    "_pytest.assertion.rewrite:PYC_TAIL": _ALL,
    "_pytest.assertion.rewrite:_call_reprcompare": _ALL,
    "_pytest.assertion.rewrite:_format_assertmsg": _ALL,
    "_pytest.assertion.rewrite:_read_pyc": _ALL,
    "_pytest.assertion.rewrite:_saferepr": _ALL,
    "_pytest.assertion.rewrite:get_cache_dir": _ALL,
    "_pytest.assertion.rewrite:rewrite_asserts": _ALL,
    # private_path.py
    "_pytest.fixtures:FixtureManager.getfixturedefs": _ALL,
    "_pytest.fixtures:pytest_sessionstart._fixturemanager": _ALL,
    "_pytest.runner:SetupState.setup": _ALL,
    "_pytest.runner:SetupState.stack": _ALL,
    "_pytest.runner:SetupState.teardown_exact": _ALL,
    "_pytest.runner:pytest_sessionstart._setupstate": _ALL,
    "_pytest.runner:runtestprotocol": _ALL,
    "_pytest.timing:perf_counter": _ALL,
    "_pytest.timing:time": _ALL,
    "_pytest.tmpdir:pytest_configure._tmp_path_factory": _ALL,
    "pytest:Function._initrequest": _ALL,
    "pytest:Function._request": _ALL,
    "pytest:Function._instance": _ALL,
    "pytest:Function._obj": _ALL,
    "pytest:Item._report_sections": _ALL,
    "pytest:Item._repr_failure_py": _ALL,
    "pytest:TempPathFactory._basetemp": _ALL,
    "pytest:TempPathFactory._given_basetemp": _ALL,
    "pytest:TempPathFactory._next_number": ((9, 2), NEWEST),
}


def are_usable(version: Version) -> bool:
    """Return True if the installed pytest, which has this version, is known and lacks no name."""
    return OLDEST <= version <= NEWEST and not missing_names(version)


def missing_names(version: Version) -> list[str]:
    """Return the entries that the installed pytest should have, at this version, and lacks.

    A pytest that is newer than the table should have all that the newest known one has.
    """
    version = min(version, NEWEST)
    expected = [entry for entry, (first, last) in PRIVATE_NAMES.items() if first <= version <= last]
    return [entry for entry in expected if not exists(entry, _code_mentions)]


def is_builtin_fixture(function: object) -> bool:
    """Return True if this fixture function is one of pytest's own."""
    return function.__module__.startswith(f"{PYTEST_PACKAGE}.")


def _code_mentions(owner: Any, name: str) -> bool:
    """Return True if a function, or a method of a class, gets or sets an attribute of this name."""
    functions = [owner]
    if isinstance(owner, type):
        functions = [member for base in owner.__mro__ for member in vars(base).values()]
    for function in functions:
        code = getattr(getattr(function, "fget", function), "__code__", None)
        if code is not None and name in (*code.co_names, *code.co_consts):
            return True
    return False
