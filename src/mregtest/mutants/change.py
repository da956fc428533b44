"""A file with its mutants, in the form in which a worker loads it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple


class CompiledFunction(NamedTuple):
    """An outermost function with mutants in it, which can be swapped in without an import."""

    first: int  # Its first and last line before the change.
    last: int
    code: bytes  # Its code objects by the name and first line of the old ones, marshalled.


@dataclass(frozen=True, kw_only=True)
class Change:
    """One file with its mutants, as a worker loads it. In a control its text is the original."""

    file: str
    text: str
    marks: Mapping[int, str]  # By line of `text`: the id that a statement there reports as it runs.
    imports: tuple[str, ...] = ()  # What `functions` need, and `text` has already.
    functions: tuple[CompiledFunction, ...] = ()  # Given only if they hold the whole change.
