"""How a plugin declares a mutation operator."""

from typing import Any


class Site:
    """Where an operator was matched."""


class Operator:
    """A named way to change code."""

    name: str


def operator(name: str, **options: Any) -> Any:
    raise NotImplementedError
