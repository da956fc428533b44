"""The source of the code under audit, read once and digested function by function."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.util import decode_source
from pathlib import Path

from mregtest.model.mutation.source_map import SourceMap, TopLevelFunction, start_of
from mregtest.mutation.fingerprints import digest

# The probe of a statement or a call, as `model/probes.py` spells it.
_POSITIONED_PROBE = re.compile(
    r"(?P<file>.+?):(?P<line>\d+):(?P<column>\d+)(?:-\d+:(?P<end>\d+))?(?P<result>#.*)?"
)


@dataclass(frozen=True)
class _FileDigests:
    """The digests of one file, in parts that are edited apart from each other."""

    outline: str  # All of the file outside the bodies of its functions.
    functions: dict[str, str]  # By the function's probe.
    line_names: list[str]  # For each line, a name that an edit to another function leaves alone.


class AuditedCode:
    """The code under audit as it was when the command started."""

    def __init__(self, audited: dict[Path, str]) -> None:
        """`audited` maps each file to the path that reports show."""
        self._contents = {shown: file.read_bytes() for file, shown in audited.items()}
        self.source_map = cache(self._parse)
        self._digests = cache(self._digest_file)
        self._stable_probe = cache(self._without_line_number)

    def outline_digest(self) -> str:
        """Return a digest of all the code outside the bodies of functions."""
        return digest([(shown, self._digests(shown).outline) for shown in sorted(self._contents)])

    def functions_digest(self, probes: Iterable[str] | None) -> str:
        """Return a digest of the functions that have these probes. None means all the code."""
        if probes is None:
            return digest(sorted(self._contents.items()))
        return digest([(probe, self._function_digest(probe)) for probe in sorted(probes)])

    def reach_digest(self, probes: Iterable[str]) -> str:
        """Return a digest of probes that stays the same when their functions move up or down."""
        return digest(sorted(map(self._stable_probe, probes)))

    def _function_digest(self, probe: str) -> str | None:
        shown = probe.rpartition("::")[0]
        return self._digests(shown).functions.get(probe) if shown in self._contents else None

    def _without_line_number(self, probe: str) -> str:
        match = _POSITIONED_PROBE.fullmatch(probe)
        if match is None or match["file"] not in self._contents:
            return probe
        names, line = self._digests(match["file"]).line_names, int(match["line"])
        if line > len(names):  # The file was edited after it was read.
            return probe
        return repr((names[line - 1], *match.group("file", "column", "end", "result")))

    def _parse(self, shown: str) -> SourceMap:
        return SourceMap(shown, decode_source(self._contents[shown]))

    def _digest_file(self, shown: str) -> _FileDigests:
        try:
            return _split(self.source_map(shown))
        except (SyntaxError, ValueError, RecursionError):
            return _FileDigests(digest(self._contents[shown]), {}, [])


def _split(source_map: SourceMap) -> _FileDigests:
    texts: dict[str, list[str]] = defaultdict(list)  # A getter and its setter share one probe.
    in_bodies: set[int] = set()
    for function in source_map.functions:
        first, last = function.lines
        texts[function.probe] += source_map.lines[first - 1 : last]
        in_bodies.update(_body_lines(function, source_map))
    outline: list[str] = []
    line_names, offset = [], 0
    for number, line in enumerate(source_map.lines, start=1):
        if number in in_bodies:
            offset += 1
        else:
            outline.append(line)
            offset = 0
        line_names.append(f"{len(outline)}+{offset}")
    # A call to a generator function runs none of its body, so no probe tells that it mattered.
    generators = [probe for probe, lines in texts.items() if any("yield" in line for line in lines)]
    functions = {probe: digest(lines) for probe, lines in texts.items()}
    return _FileDigests(digest(outline, generators), functions, line_names)


def _body_lines(function: TopLevelFunction, source_map: SourceMap) -> range:
    """Return the numbers of the lines that matter only once the function is called.

    The docstring is not among them, since it can be read without a call.
    """
    has_docstring = ast.get_docstring(function.node, clean=False) is not None
    statements = function.node.body[1:] if has_docstring else function.node.body
    if not statements:
        return range(0)
    line, column = start_of(statements[0])
    shares_its_line = source_map.lines[line - 1][:column].strip()
    return range(0) if shares_its_line else range(line, function.lines[1] + 1)
