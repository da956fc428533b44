"""Collects and selects operators, from the built-in packs and the user's plugins."""

import importlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import libcst as cst

from mregtest._errors import UsageError, nearest
from mregtest._operator import Operator
from mregtest.mutants.discovery.site import FileSite
from mregtest.mutants.listings import OperatorPage
from mregtest.project.plugins import Plugins

PACKS = ("determinism", "classic")


@dataclass(frozen=True)
class CatalogueEntry:
    """An operator, with the pack or plugin that it comes from."""

    operator: Operator
    owner: str  # A built-in pack, or a plugin.
    is_built_in: bool

    @property
    def kinds(self) -> tuple[type, ...]:
        """The node classes that the operator can match."""
        return _node_classes(self.operator.matches)

    def page(self) -> OperatorPage:
        """Return the operator's description as plain data, which the controller can load."""
        found = self.operator
        examples = dict(found.examples)
        return OperatorPage(found.name, self.owner, found.description, found.axes, examples)

    def accepts(self, node: cst.CSTNode, site: FileSite) -> bool:
        """Return True if the operator's matcher accepts a node that is one of its `kinds`."""
        # Imported late because it is slow to import, and the built-in packs do without it.
        from libcst import matchers

        matcher: Any = self.operator.matches
        return matchers.matches(node, matcher, metadata_resolver=site.metadata)


def _node_classes(matches: object) -> tuple[type, ...]:
    """Return the classes that a node must be among to match, or () for an invalid matcher."""
    if isinstance(matches, type | tuple):
        kinds = matches if isinstance(matches, tuple) else (matches,)
        valid = all(isinstance(kind, type) and issubclass(kind, cst.CSTNode) for kind in kinds)
        return kinds if valid else ()
    if not type(matches).__module__.startswith("libcst.matchers"):
        return ()
    if type(matches).__name__ == "OneOf":
        return tuple(kind for option in matches.options for kind in _node_classes(option))  # type: ignore[attr-defined]
    return (getattr(cst, type(matches).__name__, cst.CSTNode),)


def operators_of(plugin: object) -> list[Operator]:
    """Return the operators that are defined at the top level of a plugin."""
    return [found for found in getattr(plugin, "__dict__", {}).values() if type(found) is Operator]


class Catalogue:
    """Every known operator, by name. Creating one checks the operators that plugins add."""

    def __init__(self, plugins: Plugins) -> None:
        self.entries: dict[str, CatalogueEntry] = {}
        for pack in PACKS:
            module = importlib.import_module(f"mregtest_mutators.{pack}")
            self._add(pack, module.mregtest_operators(), plugins, is_built_in=True)
        for name, plugin in plugins.loaded.items():
            self._add(name, operators_of(plugin), plugins)
        for name, found in plugins.call("mregtest_operators"):
            self._add(name, found if isinstance(found, Iterable) else [found], plugins)

    def _add(
        self, owner: str, operators: Iterable[object], plugins: Plugins, is_built_in: bool = False
    ) -> None:
        """Add the operators of one pack or plugin, or raise `UsageError` for an invalid one."""
        for operator in operators:
            if not isinstance(operator, Operator):
                raise UsageError(
                    f"plugin {owner} gave {operator!r} as an operator. "
                    "Decorate the function with @mregtest.operator."
                )
            name, entry = operator.name, CatalogueEntry(operator, owner, is_built_in)
            earlier = self.entries.setdefault(name, entry)
            if name in PACKS or earlier.operator is not operator:
                user = "mregtest" if name in PACKS or earlier.is_built_in else earlier.owner
                raise UsageError(
                    f"plugin {owner} adds the operator {name!r}, a name that {user} "
                    "already uses. Rename it."
                )
            if not entry.kinds:
                raise UsageError(
                    f"operator {name!r} of plugin {owner} has matches={operator.matches!r}. "
                    "Give a libcst matcher such as m.Call(), or a node class such as libcst.Call."
                )
            for axis in operator.axes or ():
                if axis not in plugins.axes:
                    raise UsageError(
                        f"operator {name!r} of plugin {owner} names the unknown axis {axis!r}."
                        f"{nearest(axis, plugins.axes)}"
                    )

    def select(self, names: Sequence[str]) -> list[CatalogueEntry]:
        """Return the operators that these operator and pack names stand for.

        No names means the determinism pack and the operators of the user's plugins.
        """
        for name in names:
            if name not in self.entries and name not in PACKS:
                raise UsageError(
                    f"there is no operator or pack {name!r}."
                    f"{nearest(name, [*self.entries, *PACKS])}"
                )
        entries = self.entries.values()
        if not names:
            return [entry for entry in entries if not entry.is_built_in or entry.owner == PACKS[0]]
        return [
            entry
            for entry in entries
            if entry.operator.name in names or (entry.is_built_in and entry.owner in names)
        ]
