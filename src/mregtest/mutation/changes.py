"""Prepares a mutant for a worker, with its function compiled so that a child only swaps it in."""

import marshal
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from types import CodeType

from mregtest.model.mutant import Mutant, splice
from mregtest.model.mutation.source_map import SourceMap, TopLevelFunction
from mregtest.model.requests import Change
from mregtest.runtime.tracing.instrumentation import Instruments, instrumented


def identity_of(mutant: Mutant) -> Mutant:
    return replace(mutant, replacement=mutant.original, imports=())


class Changes:
    def __init__(self, source_map: SourceMap, file: str) -> None:
        self._source_map = source_map
        self._file = file
        self._unchanged: dict[tuple[TopLevelFunction, bool], list[CodeType]] = {}

    def for_import(self, mutant: Mutant) -> Change:
        return Change(
            file=self._file,
            span=mutant.span,
            original=mutant.original,
            replacement=mutant.replacement,
            imports=mutant.imports,
            import_line=mutant.import_line,
        )

    def for_swap(
        self, mutant: Mutant, unit: TopLevelFunction, *, traces_calls: bool
    ) -> Change | None:
        """None if the function cannot be compiled apart from its module."""
        first, last = unit.lines
        if mutant.span.end_line > last:
            return None
        text = "\n".join(self._source_map.lines[first - 1 : last])
        span = replace(
            mutant.span,
            line=mutant.span.line - first + 1,
            end_line=mutant.span.end_line - first + 1,
        )
        try:
            new = self._compile(splice(text, span, mutant.replacement), unit, traces_calls)
            if (unit, traces_calls) not in self._unchanged:
                self._unchanged[unit, traces_calls] = self._compile(text, unit, traces_calls)
        except SyntaxError:
            return None
        code = marshal.dumps(_paired(self._unchanged[unit, traces_calls], new))
        return replace(self.for_import(mutant), function_lines=(first, last), code=code)

    def _compile(self, text: str, unit: TopLevelFunction, traces_calls: bool) -> list[CodeType]:
        # Its classes are named again, for private names and for `super()`.
        indent = text[: len(text) - len(text.lstrip(" \t"))]
        heads = [f"class {name}:" for name in unit.classes] or ["if 1:"] * bool(indent)
        opening = "".join(f"{indent[:depth]}{head}\n" for depth, head in enumerate(heads))
        padding = "\n" * (unit.lines[0] - 1 - len(heads))
        module = instrumented(
            f"{padding}{opening}{text}\n",
            self._file,
            self._source_map.shown,
            Instruments("functions", traces_calls),
            mutated=True,
            fragment_flags=self._source_map.future_flags,
        )
        return list(_nested(module))[len(unit.classes) :]


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _paired(old: list[CodeType], new: list[CodeType]) -> dict[tuple[str, int], CodeType]:
    """Each new code object, by the name and line of the one that it replaces without doubt."""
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
