"""The public API with which a plugin declares a mutation operator."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from pathlib import Path

    import libcst as cst

    from mregtest._definition import Definition


class Site(Protocol):
    """The place where an operator matched. The methods take nodes of the same file."""

    @property
    def path(self) -> str:
        """The file, relative to the project root when inside it."""

    @property
    def root(self) -> Path:
        """The folder of the project."""

    @property
    def function(self) -> str:
        """The dotted name of the enclosing function or class, or `<module>`."""

    def resolve(self, node: cst.CSTNode) -> str | None:
        """Return what a name or attribute stands for, such as `numpy.clip` or `builtins.sorted`.

        The result is None for anything that is neither imported nor built in.
        """

    def definition(self, node: cst.CSTNode) -> Definition | None:
        """Return the definition in the project that a name or attribute stands for, or None."""

    def use(self, name: str) -> str:
        """Return code that means `module.attribute` here, and give the mutant any import for it.

        Write `module:attribute.attribute` to go deeper, as in `datetime:datetime.now`.
        """

    def code(self, node: cst.CSTNode) -> str:
        """Return the node as source text."""

    def parent(self, node: cst.CSTNode) -> cst.CSTNode | None:
        """Return the node that holds this one, or None for the module."""

    def walk(self, node: cst.CSTNode) -> Sequence[cst.CSTNode]:
        """Return the node and all inside it, without whitespace and punctuation."""

    def bindings(self, node: cst.CSTNode) -> Sequence[cst.CSTNode]:
        """Return the places that set this variable, or this attribute of `self`."""

    def reads(self, node: cst.CSTNode) -> Sequence[cst.CSTNode]:
        """Return the places that read this variable, or this attribute of `self`."""


@dataclass(frozen=True)
class Rewrite:
    """A mutant that changes other nodes than the one that matched, or several.

    `replace` maps nodes to their replacements. The first is the mutant's place, so it must run
    whenever the rest matters. All other nodes are statements that have their lines to themselves.
    """

    replace: Mapping[cst.CSTNode, object]
    insert_before: Mapping[cst.CSTNode, str] = field(default_factory=dict)
    insert_after: Mapping[cst.CSTNode, str] = field(default_factory=dict)
    # The mutant gets the id that this replacement of the matched node would get.
    id_from: object = None


Mutate = Callable[[Any, Site], Iterable[Any] | None]


@dataclass(frozen=True, kw_only=True, eq=False)
class Operator:
    """A named way to change code."""

    name: str
    mutate: Mutate
    matches: object
    examples: Mapping[str, tuple[str, ...]]
    axes: tuple[str, ...] | None
    description: str

    @property
    def summary(self) -> str:
        """The first line of the description."""
        return self.description.partition("\n")[0]


def operator(
    name: str,
    *,
    matches: object,
    examples: Mapping[str, str | Sequence[str]] | None = None,
    axes: Sequence[str] | None = None,
) -> Callable[[Mutate], Operator]:
    """Make an operator of a function `(node, site)` that yields replacements for `node`.

    `matches` is a libcst matcher, a node class or a tuple of node classes. A replacement is a
    node, source text or a `Rewrite`. `examples` maps code to its mutant, or to a list of all its
    mutants. `axes` names the axes that the mutants may come to depend on; left out, it means all.
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError(f"an operator needs a name such as 'drop-rounding', not {name!r}")
    if isinstance(axes, str):
        raise TypeError(f"operator {name!r} needs a list of axes: write axes=[{axes!r}]")

    def declare(mutate: Mutate) -> Operator:
        # `inspect` is slow to import, and most processes declare no operator.
        from inspect import cleandoc

        return Operator(
            name=name,
            mutate=mutate,
            matches=matches,
            examples={
                code: (mutants,) if isinstance(mutants, str) else tuple(mutants)
                for code, mutants in (examples or {}).items()
            },
            axes=None if axes is None else tuple(axes),
            description=cleandoc(mutate.__doc__ or name),
        )

    return declare
