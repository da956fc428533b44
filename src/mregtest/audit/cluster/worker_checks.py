"""Checks that a Dask worker has the same installation and the same baseline as the client."""

import os
import platform
import re
import sys
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions

from mregtest.model.mutation.baseline import Baseline

_INSTALLERS = frozenset({"pip", "uv", "wheel"})
_DIFFERENCES_SHOWN = 5

# A world, a scenario, and the hash or the outcome that it must give there.
BaselineHashes = list[tuple[str, str, str | None]]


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


def baseline_hashes(baseline: Baseline) -> BaselineHashes:
    """Return the part of a baseline that must be the same on every machine."""
    return [
        (str(world.world), group.source.full_name(step.name), step.expected)
        for group in baseline.groups
        for world in group.worlds
        if world.results
        for step in world.steps
    ]


def baseline_difference(ours: BaselineHashes, theirs: BaselineHashes) -> str | None:
    """Return the first way in which a worker's baseline is not the client's, or None."""
    if ours == theirs:
        return None
    for one, other, verb in ((ours, theirs, "differs there"), (theirs, ours, "runs only there")):
        known = set(other)
        for world, name, expected in one:
            if (world, name, expected) not in known:
                return (
                    f"with no mutant in place, {name} {verb} in world {world}. It may depend on "
                    "a path, a variable or a file outside the project"
                )
    return "it runs the scenarios in another order"
