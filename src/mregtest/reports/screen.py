"""Lines of styled text for a terminal.

Lines are never wrapped or cropped, so commands and diffs can be copied, and text is never read as
markup. Plain escape codes print thousands of lines in the time that rich takes to import.
"""

from collections.abc import Sequence

from mregtest.reports.schema import CAUGHT, FAILING_SCENARIO_VERDICTS
from mregtest.reports.text import printable

Part = str | tuple[str, str]  # Text, or text and the names of its styles.

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}
_LABEL_WIDTH = 10


def verdict_style(verdict: str | None) -> str:
    """Return the name of the style in which a verdict is shown."""
    if verdict in (*CAUGHT, "stable"):
        return "green"
    if verdict in (*FAILING_SCENARIO_VERDICTS, "survived"):
        return "red"
    return "yellow" if verdict in ("inert", "unreached") else "dim"


class Screen:
    """Collects lines of styled text.

    `str()` gives them all, with escape codes if `colour` is set.
    """

    def __init__(self, *, colour: bool = False) -> None:
        self._colour = colour
        self._lines: list[str] = []

    def __str__(self) -> str:
        return "\n".join(self._lines)

    def line(self, *parts: Part, indent: int = 0, hang: int = 2) -> None:
        """Add a line. If its text has line breaks, the later lines are indented by `hang` more."""
        text = "".join(map(self._styled, parts))
        self._lines.append(" " * indent + text.replace("\n", "\n" + " " * (indent + hang)))

    def gap(self) -> None:
        """Add an empty line, unless this is the start or there is one already."""
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def heading(self, text: str) -> None:
        self.gap()
        self.line((text, "bold"))

    def field(self, label: str, *parts: Part) -> None:
        """Add an indented label and its value."""
        self.line((label.ljust(_LABEL_WIDTH), "dim"), " ", *parts, indent=2, hang=_LABEL_WIDTH + 1)

    def diff(self, diff: str) -> None:
        """Add a unified diff, in colour."""
        in_hunks = False
        for line in diff.replace("\r\n", "\n").removesuffix("\n").split("\n"):
            in_hunks = in_hunks or line.startswith("@@")
            self.line((line, _DIFF_STYLES.get(line[:1], "") if in_hunks else "dim"))

    def table(self, rows: Sequence[Sequence[tuple[str, str]]], *, left: int = 1) -> None:
        """Add a table of (text, style) cells.

        The first `left` columns are aligned to the left, and the others, which hold numbers, to the
        right.
        """
        widths = [max(len(text) for text, _ in column) for column in zip(*rows, strict=True)]
        for row in rows:
            parts: list[Part] = []
            for index, ((text, style), width) in enumerate(zip(row, widths, strict=True)):
                if index >= left:
                    text = text.rjust(width)
                elif index < len(row) - 1:
                    text = text.ljust(width)
                parts += [(text, style), "  "]
            self.line(*parts[:-1])

    def _styled(self, part: Part) -> str:
        text, style = (part, "") if isinstance(part, str) else part
        if not (self._colour and style and text):
            return printable(text)
        codes = ";".join(_CODES[name] for name in style.split())
        return f"\x1b[{codes}m{printable(text)}\x1b[0m"
