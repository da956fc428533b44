"""Leaves out the mutants in code that runs while the package is imported, as mutmut does."""

import ast
import subprocess
import sys
from functools import cache
from pathlib import Path

import mregtest

_LIST_CALLS = """
import importlib, sys
path, name = sys.argv[1:]
called = set()
sys.setprofile(lambda frame, *_: called.add(frame.f_code))
importlib.import_module(name)
sys.setprofile(None)
print(*(code.co_name for code in called if code.co_filename.endswith(path)))
"""


@cache
def _later_lines(path):
    module = path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__")
    command = [sys.executable, "-c", _LIST_CALLS, path, module.replace("/", ".")]
    called = subprocess.check_output(command, text=True).split()
    return {
        line
        for node in ast.walk(ast.parse(Path(path).read_bytes()))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name not in called
        for line in range(node.body[0].lineno, node.end_lineno + 1)
    }


@mregtest.hookimpl
def mregtest_filter_mutant(mutant):
    return None if mutant["line"] in _later_lines(mutant["path"]) else "it runs at import"
