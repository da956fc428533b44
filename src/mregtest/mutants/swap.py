"""Puts a mutant's compiled function in the place of the original, where that equals an import."""

import gc
import marshal
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from inspect import CO_OPTIMIZED
from os.path import basename, realpath
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType

from mregtest.interpreter import audit_hook
from mregtest.interpreter.rewritten_asserts import has_rewritten_assert
from mregtest.mutants.change import Change, CompiledFunction
from mregtest.mutants.import_hooks import has_own_compiler

# The attribute that holds the code of each kind of suspended call.
_SUSPENDED = {GeneratorType: "gi_code", CoroutineType: "cr_code", AsyncGeneratorType: "ag_code"}


class LiveCode:
    """Every function of the code under audit that exists once imports are done."""

    def __init__(self, audited: Iterable[str]) -> None:
        wanted = set(audited)
        names = set(map(basename, wanted))
        resolve = cache(lambda file: realpath(file) if basename(file) in names else file)
        self._functions: dict[str, list[tuple[int, FunctionType]]] = defaultdict(list)
        self._suspended: dict[str, list[int]] = defaultdict(list)
        with audit_hook.muted():  # That leaves frozen the objects from before the user's code.
            instances = gc.get_objects()
        for instance in instances:
            kind = type(instance)
            if kind is FunctionType:
                code = instance.__code__
                if (file := resolve(code.co_filename)) in wanted:
                    self._functions[file].append((code.co_firstlineno, instance))
            elif kind in _SUSPENDED:
                code = getattr(instance, _SUSPENDED[kind])
                self._suspended[resolve(code.co_filename)].append(code.co_firstlineno)

    def swap(self, change: Change) -> bool:
        """Put mutants into the live functions. Return False if only a fresh import can load them.

        After False, some functions may have been changed, so the process must not be used again.
        """
        if not self._functions[change.file] and not self._suspended[change.file]:
            return True  # The file is yet to be imported, and the loader puts the mutants in.
        return bool(change.functions) and all(self._swap(change, one) for one in change.functions)

    def _swap(self, change: Change, compiled: CompiledFunction) -> bool:
        live, suspended = self._functions[change.file], self._suspended[change.file]
        first, last = compiled.first, compiled.last
        inside = [(line, function) for line, function in live if first <= line <= last]
        # A suspended generator or coroutine would go on running the old code.
        if not inside or any(first <= line <= last for line in suspended):
            return False
        codes: dict[tuple[str, int], CodeType] = marshal.loads(compiled.code)
        for line, function in inside:
            if _was_changed_by_a_hook(function):
                return False
            old = function.__code__
            new = codes.get((old.co_qualname, line))
            if new is None or new.co_freevars != old.co_freevars or new.co_flags != old.co_flags:
                return False
            function.__code__ = _with_filename(new, old.co_filename)
            for statement in change.imports:
                exec(statement, function.__globals__)
        return True


def _was_changed_by_a_hook(function: FunctionType) -> bool:
    """Return True if an import hook may have changed the function's code.

    The mutant's code was compiled without the hook, so it would lack what the hook added.
    """
    loader = function.__globals__.get("__loader__")
    return has_own_compiler(loader) or has_rewritten_assert(function.__code__)


def with_mutated_functions(
    module: CodeType, functions: Sequence[CompiledFunction]
) -> CodeType | None:
    """Return a module's code with the mutated functions in it.

    Return None unless each replaces exactly one function, which has the same free variables.
    """
    codes = {function.first: marshal.loads(function.code) for function in functions}
    closures_match: list[bool] = []  # It gets one entry for each function that is replaced.

    def rebuilt(code: CodeType) -> CodeType:
        new = codes.get(code.co_firstlineno, {}).get((code.co_qualname, code.co_firstlineno))
        if new is not None:
            closures_match.append(new.co_freevars == code.co_freevars)
            return _with_filename(new, code.co_filename)
        if code.co_firstlineno > max(codes) or (code.co_flags & CO_OPTIMIZED):
            return code
        inner = [
            rebuilt(constant) if type(constant) is CodeType else constant
            for constant in code.co_consts
        ]
        return code.replace(co_consts=tuple(inner))

    mutated = rebuilt(module)
    return mutated if closures_match == [True] * len(functions) else None


def _with_filename(code: CodeType, filename: str) -> CodeType:
    """Return the code, and all code inside it, as if it were compiled from this file."""
    if code.co_filename == filename:
        return code
    inner = [
        _with_filename(constant, filename) if type(constant) is CodeType else constant
        for constant in code.co_consts
    ]
    return code.replace(co_filename=filename, co_consts=tuple(inner))
