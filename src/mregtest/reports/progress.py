"""How long work reports its progress."""

from typing import Protocol


class Progress(Protocol):
    """Receives the stages of a command, the steps done in each, and notes for the user."""

    def stage(self, label: str, total: int) -> None: ...
    def advance(self, count: int = 1) -> None: ...
    def note(self, text: str) -> None: ...
    def expect(self, seconds: float, later_seconds: float) -> None: ...
    def result(self, text: str) -> None: ...


class Silent:
    """A `Progress` that shows nothing."""

    def stage(self, label: str, total: int) -> None:
        pass

    def advance(self, count: int = 1) -> None:
        pass

    def note(self, text: str) -> None:
        pass

    def expect(self, seconds: float, later_seconds: float) -> None:
        pass

    def result(self, text: str) -> None:
        pass
