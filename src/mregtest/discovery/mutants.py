"""Applies operators to one file, and gives each mutant its id."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter

import libcst as cst

from mregtest.discovery.catalogue import CatalogueEntry
from mregtest.discovery.pragmas import Pragmas
from mregtest.discovery.site import FileSite
from mregtest.discovery.splicing import (
    InvalidReplacement,
    Splice,
    compiles_in_place,
    is_in_format_string,
    make_splice,
)
from mregtest.model.errors import UsageError
from mregtest.model.mutant import Mutant

_span_order = attrgetter("line", "column", "end_line", "end_column")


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
    found.sort(key=lambda pair: (*_span_order(pair[0].span), pair[1].operator.name))
    occurrences: Counter[tuple[str, ...]] = Counter()
    mutants, seen = [], set()
    for change, entry in found:
        name, span, replacement = entry.operator.name, change.span, change.replacement
        imports = site.imports_for(replacement)
        if (name, span, replacement) in seen or (imports and tree.import_line > span.line):
            continue
        seen.add((name, span, replacement))
        function = tree.function(change.node)
        key = (identity, function, name, change.original, replacement)
        # Equal changes in one function are told apart by their order.
        occurrences[key] += 1
        id_text = "\0".join((*key, str(occurrences[key]))).encode(errors="backslashreplace")
        import_line = tree.import_line if imports else 1
        mutants.append(
            Mutant(
                id=hashlib.blake2b(id_text, digest_size=6).hexdigest(),
                operator=name,
                path=site.path,
                function=function,
                span=span,
                original=change.original,
                replacement=replacement,
                imports=imports,
                import_line=import_line,
                diff=tree.source.diff(span, replacement, imports, import_line),
                axes=entry.operator.axes,
                ignored=pragmas.reason(span, name, entry.owner),
            )
        )
    return mutants


def candidates(site: FileSite, kinds: tuple[type, ...]) -> Iterator[cst.CSTNode]:
    """Yield each node of these classes that is evaluated at run time, moving `site` to it."""
    for kind in site.tree.by_kind:
        if issubclass(kind, kinds):
            for node in site.running(kind):
                site.node = node
                yield node


def _changes(site: FileSite, entry: CatalogueEntry, notes: list[str]) -> Iterator[Splice]:
    """Yield each change of one operator that alters the code and compiles.

    A fault in a plugin's operator raises `UsageError`. One in a built-in operator adds to `notes`.
    """
    tree, operator = site.tree, entry.operator
    for node in candidates(site, entry.kinds):
        try:
            if not entry.accepts(node):
                continue
            results = operator.mutate(node, site) or ()
            for result in [results] if isinstance(results, str | cst.CSTNode) else results:
                change = make_splice(site, node, result)
                if change.replacement == change.original:
                    continue
                if compiles_in_place(site, change):
                    yield change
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
                fault = f"failed at {place}: {type(error).__name__}: {error}"
            if not entry.is_built_in:
                raise UsageError(
                    f"operator {operator.name!r} of plugin {entry.owner} {fault}. "
                    "Mend the plugin or stop loading it."
                ) from error
            notes.append(f"operator {operator.name!r} {fault}. Please report this.")
