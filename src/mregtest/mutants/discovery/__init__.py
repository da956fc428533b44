"""Finds the mutants of source files.

This module runs in the controller. It hands each file that is not in the cache to a parser process
(`pool.py`), and only those processes import libcst.
"""

import hashlib
import importlib.metadata
import importlib.util
import json
import logging
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from mregtest._version import __version__
from mregtest.mutants.discovery.parser_pool import ParserPool
from mregtest.mutants.discovery.source_files import (
    FileResult,
    content_digest,
    read_files,
    read_if_present,
)
from mregtest.mutants.discovery.source_text import SourceText
from mregtest.mutants.listings import OperatorPage
from mregtest.mutants.mutant import LineEdit, Mutant, Span
from mregtest.project.plugins import Plugins

logger = logging.getLogger(__name__)


class Memo(Protocol):
    """A cache of bytes by key, which spares parsing a file that has not changed."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Discovery:
    """The mutants that were found, with what a report needs to show them."""

    mutants: list[Mutant]
    operators: dict[str, str]  # The summary of each selected operator, by its name.
    sources: dict[str, str]  # The decoded text of each file that has mutants.
    warnings: list[str]


def discover(
    files: Sequence[Path],
    *,
    root: Path,
    operators: Sequence[str],
    plugins: Plugins,
    jobs: int,
    memo: Memo | None = None,
) -> Discovery:
    """Return the mutants of `files`, ordered by path and position.

    `operators` holds operator and pack names, and an empty one means the default selection. A file
    that cannot be parsed is left out with a warning.
    """
    warnings: list[str] = []
    sources = read_files(files, root, warnings)
    results: dict[str, FileResult[Mutant]] = {}
    with ParserPool(plugins, operators, root) as pool:
        from_plugins = pool.ask("plugin_operators") if plugins.names else {}
        if any(from_plugins.values()):
            memo = None  # A plugin's operator may read anything, such as a config file.
        selection_key = _digest(_discovery_code_digest(), sorted(operators), sorted(from_plugins))
        selected = _read_cached(memo, selection_key)
        if not selected:
            selected = _write_cached(memo, selection_key, pool.ask("operators"))
        keys = {
            file.path: _digest(selection_key, file.path, file.identity, file.data)
            for file in sources
        }
        digest_of = cache(lambda name: content_digest(read_if_present(root / name)))
        for path, key in keys.items():
            if stored := _read_cached(memo, key):
                rows, notes, rests_on = stored
                if all(digest_of(name) == digest for name, digest in rests_on.items()):
                    results[path] = FileResult([_mutant_from_json(row) for row in rows], notes)
        unknown = [file for file in sources if file.path not in results]
        logger.info("files to parse: %d, found in the cache: %d", len(unknown), len(results))
        for file, result in pool.examine("mutate", unknown, jobs):
            results[file.path] = result
            if memo is not None and not result.skipped:
                rows = list(map(asdict, result.found))
                _write_cached(memo, keys[file.path], [rows, result.warnings, result.rests_on])
    return Discovery(
        mutants=[mutant for file in sources for mutant in results[file.path].found],
        operators=selected,
        sources={
            file.path: SourceText(file.path, file.data).text
            for file in sources
            if results[file.path].found
        },
        warnings=warnings + [note for file in sources for note in results[file.path].warnings],
    )


def describe_operators(names: Sequence[str], plugins: Plugins) -> list[OperatorPage]:
    """Return a description of each operator that `names` selects, or of all if it is empty."""
    with ParserPool(plugins, names) as pool:
        pages: list[OperatorPage] = pool.ask("catalogue")
        return pages


def _digest(*parts: object) -> str:
    return "discovery:" + hashlib.blake2b(ascii(parts).encode(), digest_size=20).hexdigest()


def _discovery_code_digest() -> str:
    """Return a digest of all the code that decides which mutants a file has."""
    packs = importlib.util.find_spec("mregtest_mutators")
    assert packs and packs.origin
    folders = (Path(__file__).parent, Path(packs.origin).parent)
    code = [file.read_bytes() for folder in folders for file in sorted(folder.glob("*.py"))]
    return _digest(__version__, sys.version, importlib.metadata.version("libcst"), *code)


def _read_cached(memo: Memo | None, key: str) -> Any:
    """Return the cached JSON value for `key`, or None if it is missing or damaged."""
    stored = None if memo is None else memo.get(key)
    try:
        return stored and json.loads(stored)
    except ValueError:
        return None


def _write_cached(memo: Memo | None, key: str, value: Any) -> Any:
    """Cache `value` as JSON, and return it."""
    if memo is not None:
        memo.put(key, json.dumps(value).encode())
    return value


def _mutant_from_json(row: dict[str, Any]) -> Mutant:
    """Rebuild a mutant from its cached JSON data."""
    row = {name: tuple(value) if type(value) is list else value for name, value in row.items()}
    row["span"] = Span(**row["span"])
    row["other_edits"] = tuple(
        LineEdit(edit["start"], edit["end"], tuple(edit["lines"])) for edit in row["other_edits"]
    )
    return Mutant(**row)
