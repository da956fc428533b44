"""Finds the mutant that an accepted miss stands for, after its code has been edited.

An id cannot do that alone. It changes with a name, and identical expressions are numbered in order,
so a new one can take the id of an old one.
"""

import ast
import builtins
import copy
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from mregtest.mutants.mutant import Span
from mregtest.mutants.source_map import SourceMap, start_of

_LEAST_SIMILARITY = 0.7
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@dataclass(frozen=True)
class Surroundings:
    """The code around a mutant."""

    statement: str  # Without any block that it holds.
    shape: str  # A digest of its function with no names, and of the mutant's place in it.
    neighbours: str  # A digest of the statements before and after it.
    copies: int  # How often the mutated text is in its function.


@dataclass(frozen=True)
class Accepted:
    """An accepted miss, or with no reason a mutant that may be one."""

    path: str
    function: str
    operator: str
    id: str
    original: str
    replacement: str
    reason: str
    surroundings: Surroundings | None = None  # Format 1 has none.

    @property
    def change(self) -> tuple[str, ...]:
        return self.path, self.function, self.operator, self.original, self.replacement


@dataclass
class Matches:
    """The accepted miss that each mutant is, or may be, by the mutant's id."""

    sure: dict[str, Accepted] = field(default_factory=dict)
    unsure: dict[str, Accepted] = field(default_factory=dict)


def surroundings_of(source_map: SourceMap, span: Span, original: str) -> Surroundings:
    position = source_map.position(span.line, span.column)
    around = source_map.statements_around(position)
    if not around:
        return Surroundings("", "", "", 1)
    functions = [one for one in around if isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef)]
    unit = functions[-1] if functions else around[-1]
    statements = sorted(
        (node for node in ast.walk(unit) if isinstance(node, ast.stmt)), key=start_of
    )
    index = statements.index(around[-1])
    before = sum(start_of(node) < position for node in ast.walk(unit) if isinstance(node, ast.expr))
    text = "\n".join(source_map.lines[unit.lineno - 1 : unit.end_lineno])
    return Surroundings(
        statement=_heading(around[-1]),
        shape=_digest(_without_names(unit), index, before),
        neighbours=_digest(*map(_heading, statements[max(index - 1, 1) : index + 2])),
        copies=text.count(original),
    )


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


def _heading(statement: ast.stmt) -> str:
    """Return a statement as text, or only the first line of one that holds a block."""
    text = ast.unparse(statement)
    return text.partition("\n")[0] if any(hasattr(statement, name) for name in _BLOCKS) else text


def _without_names(unit: ast.stmt) -> str:
    """Return code in which each name that its author chose is a number."""
    unit, numbers = copy.deepcopy(unit), dict[str, str]()
    for node in ast.walk(unit):
        for part in ("id", "arg", "name", "attr"):
            name = getattr(node, part, None)
            is_chosen = isinstance(name, str) and (part != "attr" or name.startswith("_"))
            if is_chosen and not (part == "id" and hasattr(builtins, str(name))):
                setattr(node, part, numbers.setdefault(str(name), f"n{len(numbers)}"))
    return ast.unparse(unit)


def match_accepted(
    accepted: Iterable[Accepted],
    mutants: Sequence[Accepted],
    may_have_moved: Callable[[Accepted], bool],
) -> Matches:
    """Pair the entries with today's mutants. No entry and no mutant is in two pairs.

    `may_have_moved` is False for an entry whose file is still there, and was not searched.
    """
    matches, left = Matches(), list(accepted)
    free: dict[str, list[Accepted]] = defaultdict(list)
    for mutant in mutants:
        free[mutant.operator].append(mutant)
    for rule in (_is_untouched, _has_its_neighbours, _is_the_only_one, _is_renamed):
        for entry in left[:]:
            if rule is not _is_renamed or may_have_moved(entry):
                found = [mutant for mutant in free[entry.operator] if rule(entry, mutant)]
                if len(found) == 1:
                    matches.sure[found[0].id] = entry
                    free[entry.operator].remove(found[0])
                    left.remove(entry)
    for entry in filter(may_have_moved, left):
        for mutant in free[entry.operator]:
            if _resembles(entry, mutant):
                matches.unsure.setdefault(mutant.id, entry)
    return matches


def _is_untouched(entry: Accepted, mutant: Accepted) -> bool:
    old, new = entry.surroundings, mutant.surroundings
    if old is None or new is None:
        return entry.id == mutant.id
    return entry.change == mutant.change and (old.shape, old.statement) == (
        new.shape,
        new.statement,
    )


def _has_its_neighbours(entry: Accepted, mutant: Accepted) -> bool:
    old, new = entry.surroundings, mutant.surroundings
    if old is None or new is None or entry.change != mutant.change:
        return False
    return (old.statement, old.neighbours) == (new.statement, new.neighbours)


def _is_the_only_one(entry: Accepted, mutant: Accepted) -> bool:
    """Return True for the same statement, or an edited one that alone holds the expression."""
    old, new = entry.surroundings, mutant.surroundings
    if old is None or new is None or entry.change != mutant.change:
        return False
    if old.statement == new.statement:
        return new.copies >= old.copies  # With fewer, the accepted one may be the one that is gone.
    rests = (side.statement.replace(entry.original, "") for side in (old, new))
    return old.copies == new.copies == 1 and _similarity(*rests) >= _LEAST_SIMILARITY


def _is_renamed(entry: Accepted, mutant: Accepted) -> bool:
    """Return True if only names changed, and not all of the file, function and statement did."""
    old, new = entry.surroundings, mutant.surroundings
    if old is None or new is None or old.shape != new.shape:
        return False
    return (
        entry.path == mutant.path
        or entry.function == mutant.function
        or old.statement == new.statement
    )


def _resembles(entry: Accepted, mutant: Accepted) -> bool:
    is_near = entry.function == mutant.function or entry.path == mutant.path
    is_in_place = (entry.path, entry.function) == (mutant.path, mutant.function)
    similarity = _similarity(entry.original, mutant.original)
    return is_in_place or similarity == 1 or (is_near and similarity >= _LEAST_SIMILARITY)


def _similarity(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other).ratio()
