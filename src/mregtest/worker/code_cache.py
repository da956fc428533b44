"""Compiles each file once for all the workers of a command, and writes no `.pyc` anywhere."""

import dataclasses
import marshal
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from os import replace
from os.path import join
from types import CodeType
from typing import Any

from blake3 import blake3

from mregtest.interpreter import cpython_names, real
from mregtest.interpreter.patching import AttributePatch, assign
from mregtest.worker.protocol.boot import Boot

_fix_co_filename = cpython_names.lookup("_imp:_fix_co_filename")


def read_bytes(path: str) -> bytes:
    """Return a file's contents, unseen by the user's mocks and by the axes."""
    with real.open(path, "rb") as stream:
        return stream.read()


class CodeCache:
    """Compiled modules in the workspace, each stored under a hash of all that went into it."""

    def __init__(self, boot: Boot) -> None:
        self._folder = join(boot.workspace, "code")
        self._users_path = boot.copy.outside  # All copies of the project share their code.

    def install(self) -> None:
        """Compile every module that has no `.pyc` of its own through this cache from now on."""

        def source_to_code(_: object, data: bytes, path: str, *__: object, **___: int) -> CodeType:
            return self.compiled(data, path)

        sys.dont_write_bytecode = True
        assign(SourceFileLoader, "source_to_code", source_to_code)

    def reusing_dataclasses(self) -> AttributePatch:
        """Compile the methods of dataclasses through this cache, until the block ends.

        They are a tenth of what it costs to import pytest and mregtest.
        """

        def run(text: str, *namespaces: Any) -> None:
            exec(self.compiled(text, "<string>"), *namespaces)

        return assign(dataclasses, "exec", run)

    def compiled(self, source: str | bytes, path: str) -> CodeType:
        """Return the code of a module as Python itself would compile it."""
        return self.get(source, path, "", lambda: compile(source, path, "exec", dont_inherit=True))

    def get(
        self,
        source: str | bytes,
        path: str,
        variant: str,
        build: Callable[[], CodeType],
        *,
        is_temporary: bool = False,
    ) -> CodeType:
        """Return the stored code for a source, or else call `build` and store its result.

        `variant` tells apart the ways to compile one source. Temporary code, such as a mutant's,
        shares a few thousand files, so that it cannot fill the disk.
        """
        if not isinstance(source, str | bytes):  # Another import hook may pass a tree.
            return build()
        conditions = self._users_path(path), variant, sys.hexversion, sys.flags.optimize
        hasher = blake3(ascii(conditions).encode())
        hasher.update(source.encode(errors="surrogatepass") if isinstance(source, str) else source)
        key = hasher.hexdigest(16)
        entry = join(self._folder, key[:3] if is_temporary else key)
        with suppress(OSError, EOFError, ValueError):
            if (stored := read_bytes(entry)).startswith(key.encode()):
                code: CodeType = marshal.loads(stored[len(key) :])
                _fix_co_filename(code, path)
                return code
        code = build()
        with suppress(OSError):
            partial = f"{entry}.{real.getpid()}"
            with real.open(partial, "wb") as stream:
                stream.write(key.encode() + marshal.dumps(code))
            replace(partial, entry)
        return code
