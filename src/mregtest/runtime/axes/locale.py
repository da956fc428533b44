"""The `locale` axis: the default text encoding and `LC_*`."""

import functools
import os
import sys
from contextlib import suppress

from mregtest.model.world import Draw

AVAILABLE = sys.platform != "win32"

_UTF8 = ("C.UTF-8", "en_US.UTF-8")
_FOREIGN = ("de_DE.ISO-8859-1", "tr_TR.UTF-8", "en_US.ISO-8859-1", "de_DE.UTF-8", "fr_FR.UTF-8")


def variables(draw: Draw | None, *, command: bool) -> dict[str, str | None]:
    if draw is None or not AVAILABLE:
        return {}
    utf8 = next(iter(_installed(_UTF8)), _UTF8[0])
    chosen = "C" if draw.index % 2 else draw.pick((utf8, *_installed(_FOREIGN)))
    return {
        **{name: None for name in os.environ if name.startswith("LC_")},
        "LANGUAGE": None,
        "LANG": chosen,
        # A worker starts under UTF-8, which fixes how it encodes paths, and then calls `switch`.
        "LC_ALL": chosen if command else utf8,
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONIOENCODING": None,
        "PYTHONUTF8": "0",
    }


def switch() -> None:
    """Take on the locale that `variables` left in LANG."""
    chosen = os.environ.get("LANG")
    if AVAILABLE and chosen and chosen != os.environ.get("LC_ALL"):
        import locale

        with suppress(locale.Error):
            locale.setlocale(locale.LC_CTYPE, chosen)
            os.environ["LC_ALL"] = chosen


def _installed(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _spelling(name) in _system_locales()]


def _spelling(name: str) -> str:
    return name.lower().replace("-", "")


@functools.cache
def _system_locales() -> frozenset[str]:
    import subprocess

    try:
        listed = subprocess.run(["locale", "-a"], capture_output=True, check=False).stdout
    except OSError:
        return frozenset()
    return frozenset(map(_spelling, listed.decode("ascii", "replace").split()))
