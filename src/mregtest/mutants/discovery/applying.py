"""Applies operators to one file, and gives each mutant its id."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from operator import attrgetter
from types import GeneratorType
from typing import NamedTuple

import libcst as cst

from mregtest._errors import UsageError
from mregtest._operator import Rewrite
from mregtest.mutants.discovery.catalogue import CatalogueEntry
from mregtest.mutants.discovery.pragmas import Pragmas
from mregtest.mutants.discovery.rewrites import splice_of
from mregtest.mutants.discovery.site import FileSite
from mregtest.mutants.discovery.splicing import (
    InvalidReplacement,
    Splice,
    compiles_in_place,
    is_in_format_string,
    make_splice,
)
from mregtest.mutants.mutant import LineEdit, Mutant
from mregtest.project.plugins import ADVICE, described

_span_order = attrgetter("line", "column", "end_line", "end_column")


class _Change(NamedTuple):
    made: Splice
    named: Splice  # The mutant's id comes from this one.


def find_mutants(
    site: FileSite,
    entries: Sequence[CatalogueEntry],
    pragmas: Pragmas,
    identity: str,
    notes: list[str],
) -> list[Mutant]:
    """Return the mutants that the operators make of one file, in source order.

    `identity` stands for the file in mutant ids. An id holds no line number, so it survives edits
    elsewhere in the file. Warnings are added to `notes`.
    """
    tree = site.tree
    with warnings.catch_warnings(action="ignore"):
        found = [(change, entry) for entry in entries for change in _changes(site, entry, notes)]
    found.sort(key=lambda pair: (*_span_order(pair[0].named.span), pair[1].operator.name))
    occurrences: Counter[tuple[str, ...]] = Counter()
    mutants, seen = [], set()
    for (change, named), entry in found:
        name, span, replacement = entry.operator.name, change.span, change.replacement
        added = [line for edit in change.other_edits for line in edit.lines]
        imports = site.imports_for("\n".join([replacement, *added]))
        first_line = min([span.line, *(edit.start for edit in change.other_edits)])
        sameness = name, span, replacement, change.other_edits
        if sameness in seen or (imports and tree.import_line > first_line):
            continue
        seen.add(sameness)
        function = tree.function(named.node)
        key = (identity, function, name, named.original, named.replacement)
        # Equal changes in one function are told apart by their order.
        occurrences[key] += 1
        id_text = "\0".join((*key, str(occurrences[key]))).encode(errors="backslashreplace")
        import_line = tree.import_line if imports else 1
        import_edits = [LineEdit(import_line, import_line, imports)] if imports else []
        edits = [*import_edits, *change.other_edits, tree.source.line_edit(span, replacement)]
        mutants.append(
            Mutant(
                id=hashlib.blake2b(id_text, digest_size=6).hexdigest(),
                operator=name,
                path=site.path,
                function=function,
                span=span,
                original=change.original,
                replacement=replacement,
                other_edits=change.other_edits,
                imports=imports,
                import_line=import_line,
                diff=tree.source.diff(edits),
                axes=entry.operator.axes,
                ignored=pragmas.reason(named.span, name, entry.owner),
            )
        )
    return mutants


def _is_several(results: object) -> bool:
    """Return False for one replacement, which an operator may return in place of yielding it."""
    if type(results) is GeneratorType:  # The usual case goes first, since every node is asked.
        return True
    return not isinstance(results, str | cst.CSTNode | cst.RemovalSentinel | Rewrite)


def _change(site: FileSite, node: cst.CSTNode, result: object) -> _Change:
    if not isinstance(result, Rewrite):
        change = make_splice(site, node, result)
        return _Change(change, change)
    change = splice_of(site, result)
    named = change if result.id_from is None else make_splice(site, node, result.id_from)
    return _Change(change, named)


@cache
def _is_among(kind: type, kinds: tuple[type, ...]) -> bool:
    return issubclass(kind, kinds)  # Cached, since checks against abstract classes are slow.


def candidates(site: FileSite, kinds: tuple[type, ...]) -> Iterator[cst.CSTNode]:
    """Yield each node of these classes that is evaluated at run time, moving `site` to it."""
    for kind in site.tree.by_kind:
        if _is_among(kind, kinds):
            for node in site.running(kind):
                site.node = node
                yield node


def _changes(site: FileSite, entry: CatalogueEntry, notes: list[str]) -> Iterator[_Change]:
    """Yield each change of one operator that alters the code and compiles.

    A fault in a plugin's operator raises `UsageError`. One in a built-in operator adds to `notes`.
    """
    tree, operator = site.tree, entry.operator
    has_matcher = not isinstance(operator.matches, type | tuple)
    for node in candidates(site, entry.kinds):
        try:
            if has_matcher and not entry.accepts(node, site):
                continue
            results = operator.mutate(node, site) or ()
            for result in results if _is_several(results) else [results]:
                change, named = _change(site, node, result)
                if change.replacement == change.original and not change.other_edits:
                    continue
                if compiles_in_place(site, change):
                    yield _Change(change, named)
                # Before Python 3.12, much that is valid elsewhere cannot go in an f-string.
                elif not entry.is_built_in and not is_in_format_string(tree, node):
                    raise InvalidReplacement(f"{change.replacement!r} does not compile there")
        except RecursionError:
            raise
        except (Exception, SystemExit) as error:
            place = f"{site.path}:{1 if node is tree.module else site.positions.span(node).line}"
            if isinstance(error, InvalidReplacement):
                fault = f"yielded invalid code at {place}: {error}"
            else:
                fault = f"failed at {place}: {described(error)}"
            if not entry.is_built_in:
                raise UsageError(
                    f"operator {operator.name!r} of plugin {entry.owner} {fault}. {ADVICE}"
                ) from error
            notes.append(f"operator {operator.name!r} {fault}. Please report this.")
