"""Loads the user's modules: instrumented, mutated or patched, and never from a stale `.pyc`."""

import ast
import linecache
import os
import runpy
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import decode_source
from io import BytesIO
from os.path import basename, join, realpath
from tokenize import detect_encoding
from types import CodeType
from typing import Any

from mregtest.model.errors import SourceChangedError
from mregtest.model.mutant import splice, with_imports
from mregtest.model.requests import Change
from mregtest.runtime.library_files import STANDARD_LIBRARY, is_library
from mregtest.runtime.protocol import Boot
from mregtest.runtime.tracing.code_cache import CodeCache, read_bytes
from mregtest.runtime.tracing.import_hooks import ImportHook, compile_through, hook_of
from mregtest.runtime.tracing.instrumentation import Instruments, instrumented
from mregtest.runtime.tracing.swap import graft

# Turns a file's text and name into code, or gives None to leave the file alone.
Rewrite = Callable[[str, str], CodeType | None]


def changed_source(source: str, change: Change) -> str:
    if change.copy is not None:
        return read_bytes(change.copy).decode()
    span = change.span
    if splice(source, span, change.original) != source:
        raise SourceChangedError(f"{change.file} was edited during the run. Run again.")
    text = splice(source, span, change.replacement)
    return with_imports(text, change.imports, change.import_line)


def _encoded(source: str | bytes) -> bytes:
    """A module's text as its file would hold it, in the encoding that it declares."""
    if isinstance(source, bytes):
        return source
    encoding, _ = detect_encoding(BytesIO(source.encode()).readline)
    return source.encode(encoding)


class Loader:
    """Hooks the one method that every way of importing a source file goes through."""

    def __init__(self, boot: Boot, *, traces_calls: bool) -> None:
        self._boot = boot
        self._audited = boot.audited
        self._names = {basename(path) for path in self._audited}
        self._traces_calls = traces_calls
        self.cache = CodeCache(boot.workspace)
        self.change: Change | None = None
        self.overlay: Mapping[str, str] = {}
        self.rewrite: Rewrite | None = None
        self.before_audited: Callable[[], None] | None = None

    def install(self, *, lend_packages: bool = True) -> None:
        self.cache.install()
        usual = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            path = loader.get_filename(name)
            if self.leaves_alone(path):
                return usual(loader, name)
            return self.code(path, hook_of(loader, path))

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
        self._hook_scripts()
        if lend_packages:
            self._prefer_audited_copies()

    @staticmethod
    def standard_modules() -> list[str]:
        return [
            name
            for name, module in sys.modules.copy().items()
            if name.partition(".")[0] in sys.stdlib_module_names
            and str(getattr(module, "__file__", "")).startswith(STANDARD_LIBRARY)
        ]

    @staticmethod
    def preload(names: Iterable[str]) -> None:
        for name in names:
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                __import__(name)

    def _hook_scripts(self) -> None:
        usual = runpy._get_code_from_file  # type: ignore[attr-defined]
        # Its arguments differ by release. The oldest form also gives the file name back.
        position = usual.__code__.co_varnames.index("fname")

        def get_code_from_file(*arguments: Any) -> Any:
            path = os.path.abspath(os.fsdecode(arguments[position]))
            if not path.endswith(".py") or self.leaves_alone(path):
                return usual(*arguments)
            return (self.code(path), arguments[position]) if position else self.code(path)

        runpy._get_code_from_file = get_code_from_file  # type: ignore[attr-defined]

    def _prefer_audited_copies(self) -> None:
        """An installed copy, or one that pytest or mregtest imported, must not shadow them."""
        for name, location, import_root in self._boot.packages:
            if self._audited:
                for module in [it for it in sys.modules if it.partition(".")[0] == name]:
                    del sys.modules[module]
            found = PathFinder.find_spec(name)
            places = [*(found.submodule_search_locations or [found.origin or ""])] if found else []
            if not places or realpath(places[0]) != realpath(location):
                sys.path.insert(0, import_root)

    def leaves_alone(self, path: str) -> bool:
        """Whether this is a library's file, which may be loaded from its `.pyc`."""
        if self.rewrite is not None or not is_library(path):
            return False
        if not self.overlay and basename(path) not in self._names:
            return True
        real_path = realpath(path)
        return real_path not in self._audited and real_path not in self.overlay

    def audits(self, real_path: str) -> bool:
        return real_path in self._audited

    def code(self, path: str, hook: ImportHook | None = None) -> CodeType:
        real_path = realpath(path)
        shown = self._audited.get(real_path)
        if shown is not None and self.before_audited is not None:
            self.before_audited()
        source: str | bytes = read_bytes(path)
        mutated = self.change is not None and self.change.file == real_path
        if (
            mutated
            and shown is not None
            and not hook
            and (grafted := self._grafted(source, path, shown))
        ):
            return grafted
        if real_path in self.overlay or mutated or self.rewrite is not None:
            assert isinstance(source, bytes)
            source = self.overlay.get(real_path) or decode_source(source)
            if self.change is not None and mutated:
                source = changed_source(source, self.change)
            # So that tracebacks and inspect.getsource show the text that really runs.
            lines = [line + "\n" for line in source.removesuffix("\n").split("\n")]
            linecache.cache[path] = (len(source), None, lines, path)
            if self.rewrite is not None and (rewritten := self.rewrite(source, path)):
                return rewritten
        if shown is not None:
            return self._instrumented(source, path, shown, hook, mutated=mutated)
        if hook is not None:
            return self.cache.get(source, path, hook.name, lambda: hook.compile(_encoded(source)))
        return self.cache.compiled(source, path)

    def _instrumented(
        self,
        source: str | bytes,
        path: str,
        shown: str,
        hook: ImportHook | None = None,
        *,
        mutated: bool = False,
    ) -> CodeType:
        instruments = Instruments(self._boot.probes, self._traces_calls)

        def with_probes(module: str | bytes | ast.Module) -> CodeType:
            return instrumented(module, path, shown, instruments, mutated=mutated)

        def build() -> CodeType:
            if hook is None:
                return with_probes(source)
            return compile_through(hook, _encoded(source), path, with_probes)

        way = f"{instruments} {hook and hook.name}"
        if mutated:
            return self.cache.get(
                source, path, way, build, slot=join(self._boot.worker_dir, "mutant")
            )
        return self.cache.get(source, path, way, build)

    def _grafted(self, source: str | bytes, path: str, shown: str) -> CodeType | None:
        """The file's usual code with one function replaced, which spares compiling it again."""
        change = self.change
        if change is None or not change.code or change.imports:
            return None
        return graft(self._instrumented(source, path, shown), change)
