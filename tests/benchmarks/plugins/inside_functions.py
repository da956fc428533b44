"""Keeps only the mutants inside function bodies, since mutmut makes no others."""

import ast
from functools import cache
from pathlib import Path

import mregtest


@cache
def _body_lines(path):
    return {
        line
        for node in ast.walk(ast.parse(Path(path).read_bytes()))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        for line in range(node.body[0].lineno, node.end_lineno + 1)
    }


@mregtest.hookimpl
def mregtest_filter_mutant(mutant):
    return None if mutant["line"] in _body_lines(mutant["path"]) else "outside any function"
