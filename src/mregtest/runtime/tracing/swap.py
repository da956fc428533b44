"""Puts a mutant into a process that has already imported the code, where that is exact."""

import gc
import marshal
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from inspect import CO_OPTIMIZED
from os.path import realpath
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType

from mregtest.model.requests import Change
from mregtest.runtime.tracing.assertions import has_rewritten_assert
from mregtest.runtime.tracing.import_hooks import has_own_compiler

_SUSPENDED = {GeneratorType: "gi_code", CoroutineType: "cr_code", AsyncGeneratorType: "ag_code"}


class LiveCode:
    """Every function of the code under audit that exists once imports are done."""

    def __init__(self, audited: Iterable[str]) -> None:
        wanted = set(audited)
        resolve = cache(realpath)
        self._functions: dict[str, list[tuple[int, FunctionType]]] = defaultdict(list)
        self._suspended: dict[str, list[int]] = defaultdict(list)
        for thing in gc.get_objects():
            kind = type(thing)
            if kind is FunctionType:
                code = thing.__code__
                if (file := resolve(code.co_filename)) in wanted:
                    self._functions[file].append((code.co_firstlineno, thing))
            elif kind in _SUSPENDED:
                code = getattr(thing, _SUSPENDED[kind])
                self._suspended[resolve(code.co_filename)].append(code.co_firstlineno)

    def swap(self, change: Change) -> bool:
        """False means that only a fresh import can load this mutant."""
        live, suspended = self._functions[change.file], self._suspended[change.file]
        if not live and not suspended:
            return True  # The file is yet to be imported, and the loader puts the mutant in.
        if change.function_lines is None:
            return False
        first, last = change.function_lines
        inside = [(line, function) for line, function in live if first <= line <= last]
        if not inside or any(first <= line <= last for line in suspended):
            return False
        codes: dict[tuple[str, int], CodeType] = marshal.loads(change.code)
        for line, function in inside:
            if _was_changed_by_a_hook(function):
                return False
            old = function.__code__
            new = codes.get((old.co_qualname, line))
            if new is None or new.co_freevars != old.co_freevars or new.co_flags != old.co_flags:
                return False
            function.__code__ = _from_file(new, old.co_filename)
            for statement in change.imports:
                exec(statement, function.__globals__)
        return True


def _was_changed_by_a_hook(function: FunctionType) -> bool:
    """The mutant's code was compiled without the hook, so it would lack what the hook added."""
    loader = function.__globals__.get("__loader__")
    return has_own_compiler(loader) or has_rewritten_assert(function.__code__)


def graft(module: CodeType, change: Change) -> CodeType | None:
    """A module's code with the mutated function in it, if it fits."""
    codes: dict[tuple[str, int], CodeType] = marshal.loads(change.code)
    assert change.function_lines is not None
    first, grafts = change.function_lines[0], []

    def rebuilt(code: CodeType) -> CodeType:
        new = codes.get((code.co_qualname, code.co_firstlineno))
        if new is not None and code.co_firstlineno == first:
            grafts.append(new.co_freevars == code.co_freevars)
            return _from_file(new, code.co_filename)
        if code.co_firstlineno > first or (code.co_flags & CO_OPTIMIZED):
            return code
        inner = [rebuilt(it) if type(it) is CodeType else it for it in code.co_consts]
        return code.replace(co_consts=tuple(inner))

    grafted = rebuilt(module)
    return grafted if grafts == [True] else None


def _from_file(code: CodeType, filename: str) -> CodeType:
    if code.co_filename == filename:
        return code
    inner = [_from_file(it, filename) if type(it) is CodeType else it for it in code.co_consts]
    return code.replace(co_filename=filename, co_consts=tuple(inner))
