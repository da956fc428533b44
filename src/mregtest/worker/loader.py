"""Loads the user's modules: instrumented, mutated or patched, and never from a stale `.pyc`."""

import ast
import linecache
import os
import runpy
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import decode_source
from io import BytesIO
from os.path import basename, realpath
from tokenize import detect_encoding
from types import CodeType
from typing import Any

from mregtest.interpreter import cpython_names
from mregtest.interpreter.library_files import is_library
from mregtest.interpreter.patching import assign
from mregtest.mutants.change import Change
from mregtest.mutants.import_hooks import ImportHook, compile_through, hook_of
from mregtest.mutants.probes.instrumentation import Instruments, instrumented
from mregtest.mutants.swap import with_mutated_functions
from mregtest.trace.recording.call_out_rewriter import with_call_out_probes
from mregtest.trace.recording.callers import Callers
from mregtest.worker.code_cache import CodeCache, read_bytes
from mregtest.worker.protocol.boot import Boot

# Turns a file's text and name into code, or gives None to leave the file alone.
Rewrite = Callable[[str, str], CodeType | None]


def _encoded(source: str | bytes) -> bytes:
    """Return a module's text as its file would hold it, in the encoding that it declares."""
    if isinstance(source, bytes):
        return source
    encoding, _ = detect_encoding(BytesIO(source.encode()).readline)
    return source.encode(encoding)


def _import_location(name: str) -> str | None:
    """Return the folder or file that importing a top-level name would load, if there is one."""
    spec = PathFinder.find_spec(name)
    if spec is None:
        return None
    if spec.submodule_search_locations:
        return next(iter(spec.submodule_search_locations))
    return spec.origin or ""


class Loader:
    """Supplies the code of every source file that this process imports or runs.

    It replaces `SourceFileLoader.get_code`, which every way of importing a source file calls.
    """

    def __init__(self, boot: Boot, callers: Callers, *, traces_calls: bool) -> None:
        self._boot = boot
        self._callers = callers
        self._audited = boot.audited
        self._names = {basename(path) for path in self._audited}
        self._traces_calls = traces_calls
        self.cache = CodeCache(boot)
        self.changes: Mapping[str, Change] = {}  # The mutants, by the real path of their file.
        self.overlay = boot.patched  # Patched text, by the real path of its file.
        self.rewrite: Rewrite | None = None
        # Called with the real path of each file under audit, before it is loaded.
        self.before_audited: Callable[[str], None] | None = None

    def install(self, *, lend_packages: bool = True) -> None:
        """Take over loading. `lend_packages` also makes the packages under audit importable."""
        self.cache.install()
        usual = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            path = loader.get_filename(name)
            if self.leaves_alone(path):
                return usual(loader, name)
            return self.code(path, hook_of(loader, path))

        assign(SourceFileLoader, "get_code", get_code)
        self._hook_scripts()
        if lend_packages:
            self._prefer_audited_copies()

    def libraries(self) -> list[str]:
        """Return the standard modules that are loaded so far, and the installed packages.

        A package's submodules are left out, since some can be imported only after a set-up.
        """
        audited = {name for name, _, _ in self._boot.packages}
        return [
            name
            for name, module in sys.modules.copy().items()
            if name.partition(".")[0] in sys.stdlib_module_names or "." not in name
            if name not in audited and is_library(str(getattr(module, "__file__", "")))
        ]

    @staticmethod
    def preload(names: Iterable[str]) -> None:
        """Import these modules, and pass over any that fail."""
        for name in names:
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                __import__(name)

    def _hook_scripts(self) -> None:
        """Make `runpy` load scripts through this loader too."""
        usual = cpython_names.lookup("runpy:_get_code_from_file")
        # Its arguments differ by release. The oldest form also gives the file name back.
        position = usual.__code__.co_varnames.index("fname")

        def get_code_from_file(*arguments: Any) -> Any:
            path = os.path.abspath(os.fsdecode(arguments[position]))
            if not path.endswith(".py") or self.leaves_alone(path):
                return usual(*arguments)
            return (self.code(path), arguments[position]) if position else self.code(path)

        assign(runpy, "_get_code_from_file", get_code_from_file)

    def _prefer_audited_copies(self) -> None:
        """Make imports find the packages under audit, and no other copy of them.

        Another copy may be installed, or already imported by pytest or mregtest.
        """
        for name, location, import_root in self._boot.packages:
            if self._audited:
                for module in list(sys.modules):
                    if module.partition(".")[0] == name:
                        del sys.modules[module]
            found = _import_location(name)
            if found is None or realpath(found) != realpath(location):
                sys.path.insert(0, import_root)

    def leaves_alone(self, path: str) -> bool:
        """Return True for a library's file, which may be loaded from its `.pyc`."""
        if self.rewrite is not None or not is_library(path) or self._is_traced_test_file(path):
            return False
        if not self.overlay and basename(path) not in self._names:
            return True
        real_path = realpath(path)
        return real_path not in self._audited and real_path not in self.overlay

    def audits(self, real_path: str) -> bool:
        return real_path in self._audited

    def code(self, path: str, hook: ImportHook | None = None) -> CodeType:
        """Return the code to run for a file, with the mutant, patch or instruments that apply."""
        real_path = realpath(path)
        shown = self._audited.get(real_path)
        if shown is not None and self.before_audited is not None:
            self.before_audited(real_path)
        source: str | bytes = read_bytes(path)
        change = self.changes.get(real_path)
        if change is not None and shown is not None and hook is None and not change.imports:
            # The controller has compiled the functions, which spares compiling the whole file.
            usual = self._instrumented(source, path, shown) if change.functions else None
            if code := usual and with_mutated_functions(usual, change.functions):
                return code
        if real_path in self.overlay or change is not None or self.rewrite is not None:
            assert isinstance(source, bytes)
            source = change.text if change else self.overlay.get(real_path) or decode_source(source)
            # Tracebacks and `inspect.getsource` must show the text that really runs.
            lines = [line + "\n" for line in source.removesuffix("\n").split("\n")]
            linecache.cache[path] = (len(source), None, lines, path)
            if self.rewrite is not None and (rewritten := self.rewrite(source, path)):
                return rewritten
        if shown is not None:
            return self._instrumented(source, path, shown, hook, change)
        if self._is_traced_test_file(path):
            return self._with_call_out_probes(source, path, hook)
        if hook is not None:
            return self.cache.get(source, path, hook.name, lambda: hook.compile(_encoded(source)))
        return self.cache.compiled(source, path)

    def _instrumented(
        self,
        source: str | bytes,
        path: str,
        shown: str,
        hook: ImportHook | None = None,
        change: Change | None = None,
    ) -> CodeType:
        """Return the code of a file under audit, from the cache if it is there."""
        lines = () if change else sorted(self._boot.mutated_lines.get(shown, ()))
        marks = sorted(change.marks.items()) if change else ()
        has_probes = self._boot.probes != "none"
        instruments = Instruments(has_probes, self._traces_calls, tuple(lines), tuple(marks))

        def with_probes(module: str | bytes | ast.Module) -> CodeType:
            return instrumented(module, path, shown, instruments)

        def build() -> CodeType:
            if hook is None:
                return with_probes(source)
            return compile_through(hook, _encoded(source), path, with_probes)

        variant = f"{instruments} {hook and hook.name}"
        return self.cache.get(source, path, variant, build, is_temporary=change is not None)

    def _is_traced_test_file(self, path: str) -> bool:
        return self._traces_calls and not self._callers.only_passes_calls_on(path)

    def _with_call_out_probes(
        self, source: str | bytes, path: str, hook: ImportHook | None
    ) -> CodeType:
        """Return the code of a file of tests or of their helpers, from the cache if it is there."""
        finish = partial(with_call_out_probes, filename=path)

        def build() -> CodeType:
            if hook is None:
                return finish(source)
            return compile_through(hook, _encoded(source), path, finish)

        return self.cache.get(source, path, f"calls out {hook and hook.name}", build)
