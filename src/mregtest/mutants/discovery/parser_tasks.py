"""The work of a parser process: describing the operators, and examining one file at a time."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import libcst as cst

from mregtest.mutants.discovery.applying import find_mutants
from mregtest.mutants.discovery.catalogue import PACKS, Catalogue
from mregtest.mutants.discovery.hazards import find_hazards
from mregtest.mutants.discovery.pragmas import Pragmas
from mregtest.mutants.discovery.project_names import Project
from mregtest.mutants.discovery.site import FileSite
from mregtest.mutants.discovery.source_files import FileResult, SourceBytes
from mregtest.mutants.discovery.source_text import SourceText
from mregtest.mutants.discovery.syntax_tree import SyntaxTree
from mregtest.mutants.listings import OperatorPage
from mregtest.project.plugins import Plugins
from mregtest_mutators.hazards import RULES


class ParserTasks:
    """The methods that the controller can call through `ParserPool`."""

    def __init__(self, root: Path, plugins: Sequence[str], selection: Sequence[str]) -> None:
        self._project = Project(root)
        catalogue = Catalogue(Plugins(root, plugins))
        self._entries = catalogue.select(selection)
        self._from_plugins = [
            name for name, entry in catalogue.entries.items() if not entry.is_built_in
        ]
        self._described = self._entries if selection else list(catalogue.entries.values())
        self._known_names = {*catalogue.entries, *PACKS, *(rule.name for rule in RULES)}

    def operators(self) -> dict[str, str]:
        """Return the summary of each selected operator, by its name."""
        return {entry.operator.name: entry.operator.summary for entry in self._entries}

    def catalogue(self) -> list[OperatorPage]:
        """Return the descriptions of the selected operators, or of all if none was named."""
        return [entry.page() for entry in self._described]

    def plugin_operators(self) -> dict[str, bool]:
        """Return the name of each operator that a plugin adds, and whether it is selected."""
        selected = self.operators()
        return {name: name in selected for name in self._from_plugins}

    def examine(self, task: str, file: SourceBytes) -> FileResult[Any]:
        """Return a file's hazards if `task` is "scan", or else its mutants."""
        path = file.path
        self._project.consulted = {}
        try:
            site = FileSite(SyntaxTree(SourceText(path, file.data)), self._project)
            pragmas = Pragmas(site.tree)
            notes = pragmas.warnings(self._known_names)
            if task == "scan":
                return FileResult(find_hazards(site, pragmas), notes)
            mutants = find_mutants(site, self._entries, pragmas, file.identity, notes)
            if mutants:  # Some errors, such as a stray `return`, get past the parser.
                with warnings.catch_warnings(action="ignore"):
                    compile(site.tree.source.text, path, "exec", dont_inherit=True)
            return FileResult(mutants, notes, rests_on=self._project.consulted)
        except SyntaxError as error:
            problem = f"it does not parse ({error.msg}, line {error.lineno or 1})"
        except (ValueError, LookupError) as error:
            problem = f"it cannot be read as Python ({error})"
        except (cst.ParserSyntaxError, cst.CSTValidationError) as error:
            problem = f"libcst cannot parse it ({' '.join(str(error).split()[:20])})"
        except (RecursionError, MemoryError):
            problem = "it is nested too deeply"
        return FileResult.skipping(path, problem)
