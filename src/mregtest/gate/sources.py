"""What the gate reads in the project's source: digests of it, and the place of each mutant."""

import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from mregtest.gate.code_of_tests import code_of_test
from mregtest.gate.lock import GateEntry, GuardedMutant, named, path_in_lock
from mregtest.gate.mutated_lines import has_lines, mutated_lines
from mregtest.gate.pins import PinRules
from mregtest.judge.config import MutationConfig
from mregtest.judge.fingerprints import digest
from mregtest.mutants.mutant import Mutant, splice
from mregtest.mutants.source_map import SourceMap
from mregtest.replay.groups import WorldRun

_DIGEST_LENGTH = 12
_CLASS = re.compile(rb"\bclass (\w+)")
_VERSION = re.compile(rb"""version\w* *(?:: *\w+ *)?= *["'](\d+\.\d[^"']*)""", re.IGNORECASE)


class GateSources:
    """The project's source as it was when the command started."""

    def __init__(self, config: MutationConfig) -> None:
        self._config = config
        self._files: dict[str, list[str]] = defaultdict(list)
        for shown in config.audited.values():
            self._files[path_in_lock(shown)].append(shown)
        self._source_map = cache(self._parsed)
        self._outside_functions = cache(_outside_functions)

    def _parsed(self, shown: str) -> SourceMap:
        try:
            return self._config.code.source_map(shown)
        except (SyntaxError, ValueError, KeyError):  # The entries then say what cannot be loaded.
            return SourceMap(shown, "")

    def files_of(self, guards: Iterable[GuardedMutant]) -> list[str]:
        """Return the files that hold these mutants, as reports show them."""
        return sorted({shown for guard in guards for shown in self._files.get(guard.path, ())})

    def pin_rules(self, machine_paths: Sequence[str]) -> PinRules:
        """Return the rules for pins, with the project's versions and the names of its classes."""
        texts = [*self._config.code.contents()]
        classes = {name.decode() for text in texts for name in _CLASS.findall(text)}
        with suppress(OSError):
            texts.append((self._config.settings.root / "pyproject.toml").read_bytes())
        versions = {version.decode() for text in texts for version in _VERSION.findall(text)}
        return PinRules(machine_paths, [*versions, "{}.{}".format(*sys.version_info)], classes)

    def lines_of(self, path: str, function: str) -> list[int]:
        """Return the lines of the outermost function of a name, or else those outside any."""
        source_map = self._source_map(path)
        return [
            line
            for one in source_map.functions
            if f"{path}::{function}.".startswith(f"{one.probe}.")
            for line in range(one.lines[0], one.lines[1] + 1)
        ] or self._outside_functions(source_map)

    def _text(self, path: str, function: str) -> list[str]:
        lines = self._source_map(path).lines
        return [lines[number - 1] for number in self.lines_of(path, function)]

    def lines_to_probe(self, guards: Collection[GuardedMutant]) -> dict[str, frozenset[int]]:
        """Return the lines on which the mutants of these guards can lie now."""
        lines = {path: {*self.lines_of(path, "")} for path in self.files_of(guards)}
        for guard in guards:
            for path in self.files_of([guard]):
                lines[path].update(self.lines_of(path, guard.function))
        return {path: frozenset(own) for path, own in lines.items()}

    def described(
        self, guard: GuardedMutant, mutant: Mutant, found: Sequence[Mutant]
    ) -> GuardedMutant:
        """Return a guard with all by which its mutant is known again. `found` has its siblings."""
        source_map, own = self._source_map(mutant.path), self.lines_of(mutant.path, mutant.function)
        after = splice(source_map.source, mutant.span, mutant.replacement).split("\n")
        growth, end = len(after) - len(source_map.lines), mutant.span.end_line
        numbers = {n + growth if n > end else n for n in own if not mutant.span.line <= n <= end}
        numbers.update(range(mutant.span.line, end + growth + 1))
        lines = mutated_lines(
            self._text(mutant.path, mutant.function), [after[n - 1] for n in sorted(numbers)]
        )
        among = sum(named(one).place == guard.place for one in found if one.path == mutant.path)
        return replace(guard, id=mutant.id, among=among, lines=lines)

    def has_landed(self, guard: GuardedMutant) -> bool:
        """Return True if the lines of a guard's mutant are in its function."""
        texts = (self._text(path, guard.function) for path in self.files_of([guard]))
        return bool(guard.lines) and any(has_lines(text, guard.lines) for text in texts)

    def has_function(self, guard: GuardedMutant) -> bool:
        paths = self.files_of([guard])
        return any(self.lines_of(one, guard.function) != self.lines_of(one, "") for one in paths)

    def has_test(self, name: str) -> bool:
        """Return True if a test's function is still in its file, whatever its parameters are."""
        root = self._config.workspace.copy.at_start(self._config.settings.root)
        function = name.partition("[")[0].rpartition("::")[2]
        return any(f"def {function}(" in line for line in code_of_test(root, name, ()))

    def code_digest(self, entry: GateEntry, run: WorldRun) -> str:
        """Return a digest of the functions that ran or are guarded, and of what lies between."""
        hits = (hit.rpartition("::") for call in run.sequence for hit in call["hits"])
        places = {(path, function) for path, _, function in hits if path}
        places.update((path, one.function) for one in entry.guards for path in self.files_of([one]))
        places.update([(path, "") for path, _ in places])
        return _digest(line for place in sorted(places) for line in self._text(*place))

    def test_digest(self, name: str, entry: GateEntry, run: WorldRun) -> str:
        """Return a digest of a scenario's own code, of all that it names, and of its inputs."""
        copy, root = self._config.workspace.copy, self._config.settings.root
        audited = {copy.at_start(path) for path in self._config.audited}
        names = (*entry.after, name) if entry.kind != "command" else ()
        lines = [line for one in names for line in code_of_test(copy.at_start(root), one, audited)]
        return _digest([*lines, *(call.get("parameters", "") for call in run.sequence)])


def _outside_functions(source_map: SourceMap) -> list[int]:
    inside = {n for one in source_map.functions for n in range(one.lines[0], one.lines[1] + 1)}
    return [number for number in range(1, len(source_map.lines) + 1) if number not in inside]


def _digest(lines: Iterable[str]) -> str:
    code = [line.rstrip() for line in lines if line.strip() and not line.lstrip().startswith("#")]
    return digest(code)[:_DIGEST_LENGTH]
