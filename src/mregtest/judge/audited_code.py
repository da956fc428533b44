"""The source of the code under audit, read once."""

from collections.abc import Iterable
from functools import cache
from importlib.util import decode_source
from pathlib import Path

from mregtest.judge.fingerprints import digest
from mregtest.mutants.source_map import SourceMap


class AuditedCode:
    """The code under audit as it was when the command started."""

    def __init__(self, audited: dict[Path, str]) -> None:
        """`audited` maps each file to the path that reports show."""
        self._contents = {shown: file.read_bytes() for file, shown in audited.items()}
        self.source_map = cache(self._parse)

    def digest(self) -> str:
        return digest(sorted(self._contents.items()))

    def contents(self) -> Iterable[bytes]:
        return self._contents.values()

    def _parse(self, shown: str) -> SourceMap:
        return SourceMap(shown, decode_source(self._contents[shown]))
