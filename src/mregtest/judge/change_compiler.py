"""Turns mutants into the changes that workers load."""

import marshal
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from types import CodeType

from mregtest.judge.located import LocatedMutant
from mregtest.mutants.change import Change, CompiledFunction
from mregtest.mutants.mutant import LineEdit, edited, edits_of
from mregtest.mutants.probes.instrumentation import Instruments, instrumented
from mregtest.mutants.source_map import SourceMap, TopLevelFunction

# In Python 3.11.7 and earlier, `ast.parse` can raise SystemError if two threads are in it.
_PARSING = threading.Lock()


def control_for(one: LocatedMutant) -> LocatedMutant:
    """Return a mutant of the same span that changes nothing."""
    same = replace(one.mutant, replacement=one.mutant.original, imports=(), other_edits=())
    return replace(one, mutant=same)


class ChangeCompiler:
    """Makes the change of each file that holds some of the given mutants."""

    def __init__(self, audited: Mapping[str, str]) -> None:
        self._real_paths = {shown: real for real, shown in audited.items()}
        self._unmutated: dict[tuple[TopLevelFunction, bool], list[CodeType]] = {}

    def for_import(self, *mutants: LocatedMutant) -> Change:
        """Return a change of one file that takes effect when the file is imported."""
        source_map = mutants[0].source_map
        lines = {(one.mutant.import_line, line) for one in mutants for line in one.mutant.imports}
        imports = [LineEdit(number, number, (line,)) for number, line in sorted(lines)]
        text, marks = _with_mutants(source_map.lines, mutants, imports)
        file, statements = self._real_paths[source_map.path], (one.lines[0] for one in imports)
        return Change(file=file, text=text, marks=marks, imports=tuple(statements))

    def for_swap(self, mutants: Sequence[LocatedMutant], *, traces_calls: bool) -> list[Change]:
        """Return changes that hold the mutated functions too, where those compile by themselves."""
        files: dict[SourceMap, list[LocatedMutant]] = defaultdict(list)
        for one in mutants:
            files[one.source_map].append(one)
        return [
            replace(self.for_import(*own), functions=self._functions(own, traces_calls))
            for own in files.values()
        ]

    def _functions(
        self, mutants: Sequence[LocatedMutant], traces_calls: bool
    ) -> tuple[CompiledFunction, ...]:
        by_function: dict[TopLevelFunction, list[LocatedMutant]] = defaultdict(list)
        for one in mutants:
            function = one.location.function
            if not function or one.mutant.other_edits or max(one.lines) > function.lines[1]:
                return ()
            by_function[function].append(one)
        compiled, source_map = [], mutants[0].source_map
        for function, own in by_function.items():
            (first, last), key = function.lines, (function, traces_calls)
            lines = [""] * (first - 1) + source_map.lines[first - 1 : last]
            try:
                with _PARSING:
                    new = self._compile(*_with_mutants(lines, own, []), source_map, *key)
                    if key not in self._unmutated:
                        self._unmutated[key] = self._compile("\n".join(lines), {}, source_map, *key)
            except SyntaxError:
                return ()
            code = marshal.dumps(_paired(self._unmutated[key], new))
            compiled.append(CompiledFunction(first, last, code))
        return tuple(compiled)

    def _compile(
        self,
        text: str,
        marks: Mapping[int, str],
        source_map: SourceMap,
        function: TopLevelFunction,
        traces_calls: bool,
    ) -> list[CodeType]:
        """Return the code objects of a function, which has only empty lines above it."""
        # Its classes are named again, since private names and `super()` depend on them.
        first = source_map.lines[function.lines[0] - 1]
        indent = first[: len(first) - len(first.lstrip(" \t"))]
        headers = [f"class {name}:" for name in function.classes]
        if indent and not headers:
            headers = ["if 1:"]
        opening = "".join(f"{indent[:depth]}{header}\n" for depth, header in enumerate(headers))
        module = instrumented(
            f"{opening}{text[len(headers) :]}\n",
            self._real_paths[source_map.path],
            source_map.path,
            Instruments(True, traces_calls, marks=tuple(marks.items())),
            fragment_flags=source_map.future_flags,
        )
        return list(_nested(module))[len(function.classes) :]


def _with_mutants(
    lines: Sequence[str], mutants: Sequence[LocatedMutant], more: Sequence[LineEdit]
) -> tuple[str, dict[int, str]]:
    """Return the mutated text, and the id of the mutant that each of its changed lines has."""
    edits = [*more]
    for one in mutants:
        # A removed statement needs one in its place, or nothing would report that it was reached.
        replacement = one.mutant.replacement or "pass"
        edits += edits_of(lines, one.mutant.span, replacement, one.mutant.other_edits)

    def moved(line: int) -> int:
        return line + sum(edit.growth for edit in edits if edit.end <= line)

    marks: dict[int, str] = {}
    for one in mutants:
        span = one.mutant.span
        start, probed = moved(span.line), moved(one.location.line or span.line)
        ends = start, start + one.mutant.replacement.count("\n"), probed
        marks |= dict.fromkeys(range(min(ends), max(ends) + 1), one.id)
    return edited(lines, edits), marks


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _paired(old: list[CodeType], new: list[CodeType]) -> dict[tuple[str, int], CodeType]:
    """Return each new code object by the name and first line of the one that it replaces.

    One whose partner is in doubt is left out, and a worker that needs it imports the file afresh.
    """
    before: dict[str, list[CodeType]] = defaultdict(list)
    after: dict[str, list[CodeType]] = defaultdict(list)
    for codes, by_name in ((old, before), (new, after)):
        for code in codes:
            by_name[code.co_qualname].append(code)
    uses = Counter((code.co_qualname, code.co_firstlineno) for code in old)
    return {
        (name, was.co_firstlineno): now
        for name, codes in before.items()
        if len(codes) == len(after[name])
        for was, now in zip(codes, after[name], strict=True)
        if uses[name, was.co_firstlineno] == 1
    }
