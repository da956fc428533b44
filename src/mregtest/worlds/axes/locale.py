"""The `locale` axis: the default text encoding and the `LC_*` variables."""

import _locale
import functools
import os
import re
import sys
from contextlib import suppress
from dataclasses import replace

from mregtest.interpreter.patching import Function, after_import, wrap
from mregtest.worlds.axis_context import AxisContext
from mregtest.worlds.axis_definition import AxisDefinition, Launch, Variables
from mregtest.worlds.world import Draw

_IS_AVAILABLE = sys.platform != "win32"

_UTF8 = ("C.UTF-8", "en_US.UTF-8")
_FOREIGN = ("de_DE.ISO-8859-1", "tr_TR.UTF-8", "en_US.ISO-8859-1", "de_DE.UTF-8", "fr_FR.UTF-8")
_NOT_ENGLISH = re.compile(r"(?!en_)[a-z]{2,3}_[A-Z]{2}")


def _variables(draw: Draw | None, launch: Launch) -> Variables:
    if draw is None or not _IS_AVAILABLE:
        return {}
    utf8 = (_installed(_UTF8) or _UTF8)[0]
    # Only even runs pick a locale, so they are numbered anew, or some would never get their turn.
    among_even = replace(draw, index=draw.index // 2)
    chosen = "C" if draw.index % 2 else among_even.pick((utf8, *_other_locales()))
    return {
        **{name: None for name in os.environ if name.startswith("LC_")},
        "LANGUAGE": None,
        "LANG": chosen,
        # A worker starts under UTF-8, which fixes how it encodes paths. `_install` then switches.
        "LC_ALL": chosen if launch.is_command else utf8,
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONIOENCODING": None,
        "PYTHONUTF8": "0",
    }


def _install(context: AxisContext, draw: Draw | None) -> None:
    """Switch a worker to the locale that `_variables` left in LANG, and note who asks for it."""

    def wrap_setlocale(usual: Function) -> Function:
        def setlocale(category: int, name: str | None = None, /) -> object:
            if name == "" and category != _locale.LC_CTYPE:
                context.touched.add("locale")
            return usual(category, name)

        return setlocale

    after_import("locale", lambda locale: wrap(locale, "_setlocale", wrap_setlocale))
    if draw is None or context.role != "scenario" or not _IS_AVAILABLE:
        return
    chosen = os.environ.get("LANG")
    if chosen and chosen != os.environ.get("LC_ALL"):
        # Imported here to spare start-up time in the worlds that do not switch.
        import locale

        with suppress(locale.Error):
            locale.setlocale(locale.LC_CTYPE, chosen)
            os.environ["LC_ALL"] = chosen


def has_foreign_locale() -> bool:
    """Return True if some world has a language other than English."""
    return any(not name.startswith("en_") for name in _other_locales())


def _other_locales() -> list[str]:
    """Return the installed ones that are known to show faults, or else any one that is foreign."""
    known = _installed(_FOREIGN)
    if all(name.startswith("en_") for name in known):
        known += sorted(name for name in _system_locales() if _NOT_ENGLISH.match(name))[:1]
    return known


def _installed(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _normalized(name) in map(_normalized, _system_locales())]


def _normalized(name: str) -> str:
    """Return a spelling in which `C.UTF-8` and `C.utf8` are equal."""
    return name.lower().replace("-", "")


@functools.cache
def _system_locales() -> frozenset[str]:
    # Imported here to spare the start-up time of workers. Only the controller gets this far.
    import subprocess

    try:
        listed = subprocess.run(["locale", "-a"], capture_output=True, check=False).stdout
    except OSError:
        return frozenset()
    return frozenset(listed.decode("ascii", "replace").split())


AXIS = AxisDefinition(
    name="locale",
    variables=_variables,
    install=_install,
    is_available=_IS_AVAILABLE,
    needs_python=False,
)
