"""Checks that a Dask worker has the same installation as the client."""

import os
import platform
import re
import sys
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions

_INSTALLERS = frozenset({"pip", "uv", "wheel"})
_DIFFERENCES_SHOWN = 5


@dataclass(frozen=True)
class Installation:
    """The Python of one machine, and the version of each package that is installed in it."""

    python: str
    packages: dict[str, str]


def normalized_name(distribution: Distribution) -> str:
    """Return a distribution's name in the form by which installers compare names."""
    return re.sub(r"[-_.]+", "-", distribution.name or "").lower()


def this_installation() -> Installation:
    python = f"{platform.python_implementation()} {platform.python_version()}"
    # What lies in the folder that a process was started from is not installed.
    path = [entry for entry in sys.path if entry not in ("", os.getcwd())]
    packages: dict[str, str] = {}
    for distribution in distributions(path=path):
        # Of two with one name, the first on the path is the one in use.
        packages.setdefault(normalized_name(distribution), distribution.version)
    return Installation(f"{python} on {sys.platform} {platform.machine()}", packages)


def installation_difference(
    ours: Installation, theirs: Installation, shipped: frozenset[str]
) -> str | None:
    """Return how a worker's installation differs from the client's, or None if it does not.

    The packages named in `shipped` are sent with the project, so they are not compared.
    """
    if theirs.python != ours.python:
        return f"it runs {theirs.python}, not {ours.python}"
    differences = []
    for name in sorted({*ours.packages, *theirs.packages} - shipped - _INSTALLERS):
        here, there = ours.packages.get(name), theirs.packages.get(name)
        if here != there:
            differences.append(f"{name} is {there or 'missing'} there and {here or 'missing'} here")
    shown = differences[:_DIFFERENCES_SHOWN]
    if len(differences) > len(shown):
        shown.append(f"and {len(differences) - len(shown)} more")
    return "; ".join(shown) or None
