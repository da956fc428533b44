"""Prepares a mutant for a worker, with its function compiled so that a child only swaps it in."""

import marshal
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import CodeType

from mregtest.model.mutant import Mutant, splice
from mregtest.model.mutation.planning import LocatedMutant
from mregtest.model.mutation.source_map import SourceMap, TopLevelFunction
from mregtest.model.requests import Change
from mregtest.runtime.tracing.instrumentation import Instruments, instrumented

# In Python 3.11.7 and earlier, `ast.parse` can raise SystemError if two threads are in it.
_PARSING = threading.Lock()


def control_for(mutant: Mutant) -> Mutant:
    """Return a mutant of the same span that changes nothing."""
    return replace(mutant, replacement=mutant.original, imports=(), other_edits=())


class ChangeCompiler:
    """Turns mutants into the changes that workers load."""

    def __init__(self, audited: Mapping[str, str]) -> None:
        self._real_paths = {shown: real for real, shown in audited.items()}
        self._unmutated: dict[tuple[TopLevelFunction, bool], list[CodeType]] = {}

    def for_import(self, mutant: Mutant) -> Change:
        """Return a change that takes effect when its file is imported."""
        return Change(
            file=self._real_paths[mutant.path],
            span=mutant.span,
            original=mutant.original,
            replacement=mutant.replacement,
            imports=mutant.imports,
            import_line=mutant.import_line,
            other_edits=mutant.other_edits,
        )

    def for_swap(self, located: LocatedMutant, *, traces_calls: bool) -> Change | None:
        """Return a change that can also be swapped into a process that has imported its file.

        Returns None if the mutant is more than a change to a function that compiles by itself.
        """
        mutant, source_map, function = located.mutant, located.source_map, located.location.function
        if function is None or mutant.other_edits or mutant.span.end_line > function.lines[1]:
            return None
        first, last = function.lines
        text = "\n".join(source_map.lines[first - 1 : last])
        span = replace(
            mutant.span,
            line=mutant.span.line - first + 1,
            end_line=mutant.span.end_line - first + 1,
        )
        key = function, traces_calls
        try:
            with _PARSING:
                new = self._compile(splice(text, span, mutant.replacement), source_map, *key)
                if key not in self._unmutated:
                    self._unmutated[key] = self._compile(text, source_map, *key)
        except SyntaxError:
            return None
        code = marshal.dumps(_paired(self._unmutated[key], new))
        return replace(self.for_import(mutant), function_lines=(first, last), code=code)

    def _compile(
        self, text: str, source_map: SourceMap, function: TopLevelFunction, traces_calls: bool
    ) -> list[CodeType]:
        """Return the code objects of a function and of all that is nested in it."""
        # Its classes are named again, since private names and `super()` depend on them.
        indent = text[: len(text) - len(text.lstrip(" \t"))]
        headers = [f"class {name}:" for name in function.classes]
        if indent and not headers:
            headers = ["if 1:"]
        opening = "".join(f"{indent[:depth]}{header}\n" for depth, header in enumerate(headers))
        padding = "\n" * (function.lines[0] - 1 - len(headers))
        module = instrumented(
            f"{padding}{opening}{text}\n",
            self._real_paths[source_map.path],
            source_map.path,
            Instruments("functions", traces_calls),
            mutated=True,
            fragment_flags=source_map.future_flags,
        )
        return list(_nested(module))[len(function.classes) :]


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
