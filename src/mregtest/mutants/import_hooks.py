"""Works with import hooks that change a module as they compile it, such as typeguard's.

The hook gets the module's text, with the mutant in it. The probes go into whatever the hook
then passes to `compile`, so that it sees only the code that the user wrote.
"""

import ast
import builtins
import os
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any, NamedTuple

from mregtest.interpreter.builtin_namespace import assign_builtin
from mregtest.interpreter.patching import assign


class ImportHook(NamedTuple):
    """Another tool's way to compile one file."""

    name: str  # Code is cached under it.
    compile: Callable[[bytes], CodeType]


def has_own_compiler(loader: object) -> bool:
    """Return True for a source loader whose class overrides how source becomes code."""
    kind = type(loader)
    return (
        issubclass(kind, SourceFileLoader)
        and kind.source_to_code is not SourceFileLoader.source_to_code
    )


def hook_of(loader: SourceFileLoader, path: str) -> ImportHook | None:
    """Return the loader's own way to compile this file, or None if it has none."""
    if not has_own_compiler(loader):
        return None
    name = f"{type(loader).__module__}.{type(loader).__qualname__}"
    return ImportHook(name, lambda source: loader.source_to_code(source, path))


def compile_through(
    hook: ImportHook, source: bytes, path: str, finish: Callable[[Any], CodeType]
) -> CodeType:
    """Run the hook, with `finish` in place of its last step from a tree or a text to code."""
    usual_compile, usual_source_to_code = builtins.compile, SourceFileLoader.source_to_code

    def restore() -> None:
        while patches:
            patches.pop().restore()

    def finish_once(module: Any) -> CodeType:
        # `finish` compiles too, and must not be intercepted.
        restore()
        return finish(module)

    def intercepted(source: Any, filename: Any, mode: str, *rest: Any, **options: Any) -> Any:
        flags = rest[0] if rest else options.get("flags", 0)
        if mode != "exec" or flags & ast.PyCF_ONLY_AST or os.fsdecode(filename) != path:
            return usual_compile(source, filename, mode, *rest, **options)
        return finish_once(source)

    def source_to_code(loader: Any, data: Any, filename: Any, *rest: Any, **options: Any) -> Any:
        if filename != path:
            return usual_source_to_code(loader, data, filename, *rest, **options)
        return finish_once(data)

    patches = [
        assign_builtin("compile", intercepted),
        assign(SourceFileLoader, "source_to_code", source_to_code),
    ]
    try:
        return hook.compile(source)
    finally:
        restore()
