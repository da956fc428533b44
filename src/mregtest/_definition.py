"""What an operator is told about a function, class or variable of the project."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    import ast

ParameterKind = Literal["positional-only", "positional", "*", "keyword-only", "**"]


@dataclass(frozen=True)
class Parameter:
    """One parameter. Its default and its annotation are source text, or None if it has none."""

    name: str
    kind: ParameterKind
    default: str | None
    annotation: str | None
    owner: Definition  # The function that declares it, or the class that has it as a field.


class Definition(Protocol):
    """A function, class or module-level variable, in any file of the project."""

    @property
    def name(self) -> str:
        """The dotted name, from the module that defines it."""

    @property
    def path(self) -> str:
        """The file, relative to the project root when inside it."""

    @property
    def node(self) -> ast.stmt:
        """The statement that defines it, as the standard module `ast` parses it."""

    @property
    def parameters(self) -> tuple[Parameter, ...] | None:
        """What a call takes, without `self`. None for a variable or a library's constructor."""

    def member(self, name: str) -> Definition | None:
        """Return a method or attribute that this class or one of its bases defines."""

    def resolve(self, expression: ast.expr | None) -> str | None:
        """Return what a name or attribute stands for at the top level of this definition's file."""
