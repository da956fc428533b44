"""Lets pytest rewrite `assert` statements as it always does, without a mark on any trace.

A rewritten file goes through the loader, so it is compiled once for all the workers of a command,
and holds the probes and the mutant if it is under audit.
"""

import ast
import sys
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import pytest
from _pytest.assertion import rewrite

from mregtest.interpreter.patching import assign
from mregtest.mutants.import_hooks import ImportHook
from mregtest.trace.recording.events import Events
from mregtest.worker.loader import Loader

# These helpers of pytest call `__repr__`, `__eq__` and the like to explain an assertion.
_EXPLAINERS = ("_saferepr", "_call_reprcompare", "_format_assertmsg")
_TRUTH = "_mregtest_truth"


def install_rewriting(loader: Loader, events: Events) -> None:
    """Patch pytest's assertion rewriting. Call it before pytest starts."""
    _load_through(loader)
    _leave_out_imported_packages()
    for name in _EXPLAINERS:
        assign(rewrite, name, _untraced(events, getattr(rewrite, name)))
    _trace_each_truth_test_once(events)


def _load_through(loader: Loader) -> None:
    """Make pytest's import hook get each module's code from mregtest's loader."""

    def exec_module(hook: rewrite.AssertionRewritingHook, module: ModuleType) -> None:
        assert module.__spec__ is not None
        assert module.__spec__.origin is not None
        file = hook._rewritten_names[module.__name__] = Path(module.__spec__.origin)
        code = _stored_code(file) if loader.leaves_alone(str(file)) else None
        name = f"pytest {hook.config.getini('enable_assertion_pass_hook')}"
        rewriter = ImportHook(name, partial(_rewritten, str(file), hook.config))
        exec(code or loader.code(str(file), rewriter), vars(module))

    assign(rewrite.AssertionRewritingHook, "exec_module", exec_module)


def _stored_code(file: Path) -> CodeType | None:
    """Return the code that an earlier run of pytest cached for a plugin's file, if any."""
    return rewrite._read_pyc(file, rewrite.get_cache_dir(file) / (file.stem + rewrite.PYC_TAIL))


def _rewritten(path: str, config: pytest.Config, source: bytes) -> CodeType:
    tree = ast.parse(source, path)
    rewrite.rewrite_asserts(tree, source, path, config)
    return compile(tree, path, "exec", dont_inherit=True)


def _leave_out_imported_packages() -> None:
    """Stop pytest from warning that a plugin, such as mregtest, was imported before it started."""
    imported, usual = set(sys.modules), rewrite.AssertionRewritingHook.mark_rewrite

    def mark_rewrite(hook: rewrite.AssertionRewritingHook, *names: str) -> None:
        usual(hook, *(name for name in names if name not in imported))

    assign(rewrite.AssertionRewritingHook, "mark_rewrite", mark_rewrite)


def _untraced(events: Events, function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function`, wrapped so that the calls that it makes are not traced."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        with events.paused():
            return function(*arguments)

    return call


def _trace_each_truth_test_once(events: Events) -> None:
    """Keep the extra truth tests of a rewritten `assert` out of the trace.

    Once rewritten, `assert a or b` tests `a` twice, and each test may call its `__len__`.
    """
    usual, again = rewrite.AssertionRewriter.visit_Assert, _untraced(events, bool)
    last_tested = id(None)

    def truth(value: object) -> bool:
        nonlocal last_tested
        is_repeat, last_tested = id(value) == last_tested, id(value)
        return bool(again(value) if is_repeat else value)

    def visit_assert(rewriter: rewrite.AssertionRewriter, node: ast.Assert) -> list[ast.stmt]:
        def through_truth(value: ast.expr) -> ast.expr:
            call = ast.copy_location(rewriter.helper(_TRUTH, value), node)
            return ast.fix_missing_locations(call)

        test = node.test
        while isinstance(test, ast.UnaryOp):
            test = test.operand
        statements = usual(rewriter, node)
        if not isinstance(test, ast.BoolOp):
            return statements
        _replace_truth_tests(statements, through_truth)
        forget_last = ast.Expr(through_truth(ast.Constant(None)))
        return [ast.copy_location(forget_last, node), *statements]

    assign(rewrite, _TRUTH, truth)
    assign(rewrite.AssertionRewriter, "visit_Assert", visit_assert)


def _replace_truth_tests(
    statements: list[ast.stmt], replacement: Callable[[ast.expr], ast.expr]
) -> None:
    """Wrap each value whose truth the statements of a rewritten `assert` test."""
    for statement in statements:
        match statement:
            case (
                ast.If(test=ast.UnaryOp(op=ast.Not()) as negation)
                | ast.Assign(value=ast.UnaryOp(op=ast.Not()) as negation)
            ):
                # pytest uses one node in two places, so it may have been replaced already.
                if not isinstance(negation.operand, ast.Call):
                    negation.operand = replacement(negation.operand)
            case ast.If():
                statement.test = replacement(statement.test)
        if isinstance(statement, ast.If):
            _replace_truth_tests(statement.body, replacement)
