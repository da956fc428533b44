"""What long work tells whoever is watching."""

from typing import Protocol


class Progress(Protocol):
    def stage(self, label: str, total: int) -> None: ...
    def advance(self, count: int = 1) -> None: ...
    def note(self, text: str) -> None: ...


class Silent:
    def stage(self, label: str, total: int) -> None:
        pass

    def advance(self, count: int = 1) -> None:
        pass

    def note(self, text: str) -> None:
        pass
