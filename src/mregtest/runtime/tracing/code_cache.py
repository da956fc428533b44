"""Compiles each file once for all the workers of a command, and writes no `.pyc` anywhere."""

import marshal
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from os import replace
from os.path import join
from types import CodeType

from blake3 import blake3

from mregtest.runtime import real


def read_bytes(path: str) -> bytes:
    with real.open(path, "rb") as stream:
        return stream.read()


class CodeCache:
    def __init__(self, workspace: str) -> None:
        self._folder = join(workspace, "code")

    def install(self) -> None:
        """From now on it serves every module that has no `.pyc` of its own."""

        def source_to_code(_: object, data: bytes, path: str, *__: object, **___: int) -> CodeType:
            return self.compiled(data, path)

        sys.dont_write_bytecode = True
        SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign,assignment]

    def compiled(self, source: str | bytes, path: str) -> CodeType:
        return self.get(source, path, "", lambda: compile(source, path, "exec", dont_inherit=True))

    def get(
        self,
        source: str | bytes,
        path: str,
        way: str,
        build: Callable[[], CodeType],
        slot: str | None = None,
    ) -> CodeType:
        """A `slot` is a file that holds only the latest, for code that is soon of no more use."""
        if not isinstance(source, str | bytes):  # A tree, from another import hook.
            return build()
        hasher = blake3(ascii((path, way, sys.hexversion, sys.flags.optimize)).encode())
        hasher.update(source.encode(errors="surrogatepass") if isinstance(source, str) else source)
        key = hasher.hexdigest(16)
        entry = slot or join(self._folder, key)
        with suppress(OSError, EOFError, ValueError):
            if (stored := read_bytes(entry)).startswith(key.encode()):
                code: CodeType = marshal.loads(stored[len(key) :])
                return code
        code = build()
        with suppress(OSError):
            partial = f"{entry}.{real.getpid()}"
            with real.open(partial, "wb") as stream:
                stream.write(key.encode() + marshal.dumps(code))
            replace(partial, entry)
        return code
