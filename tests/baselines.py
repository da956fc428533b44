"""Baselines written by hand, for the tests of the rules that read one."""

from pathlib import Path

from mregtest.model.mutant import Mutant, Span
from mregtest.model.mutation.baseline import Baseline, GroupBaseline
from mregtest.model.mutation.planning import plan_trials
from mregtest.model.mutation.source_map import SourceMap
from mregtest.model.mutation.trust import trust_across_worlds
from mregtest.model.requests import ScenarioInputs
from mregtest.model.runs import ScenarioGroup, WorldRun
from mregtest.model.settings import Settings
from mregtest.model.source import Source
from mregtest.model.world import World

CODE = """\
LIMIT = 8


def grow(window):
    return min(window + 1, LIMIT)


def label(names):
    return ",".join(names)
"""
SOURCE_MAP = SourceMap("pkg.py", CODE)

# The probes of the three statements, and of the call to `min`.
AT_IMPORT, IN_GROW, IN_LABEL = "pkg.py:1:0", "pkg.py:5:4", "pkg.py:9:4"
CLAMP = "pkg.py:5:11-5:33"


def mutant(original, replacement, *, function, axes=()):
    line = next(number for number, text in enumerate(SOURCE_MAP.lines, 1) if original in text)
    column = SOURCE_MAP.lines[line - 1].index(original)
    return Mutant(
        id=f"{function}-{replacement}",
        operator="test",
        path="pkg.py",
        function=function,
        span=Span(line, column, line, column + len(original)),
        original=original,
        replacement=replacement,
        axes=axes,
    )


DROPPED_CLAMP = mutant("min(window + 1, LIMIT)", "window + 1", function="grow")
OTHER_SEPARATOR = mutant('","', '";"', function="label")
SET_ORDER = mutant("join(names)", "join(set(names))", function="label", axes=("hash-order",))
OTHER_LIMIT = mutant("8", "9", function="<module>")


def call(name, *hits, digest="same", outcome="passed", touched=(), steps=10):
    return {
        "name": name,
        "hash": digest,
        "outcome": outcome,
        "detail": "it broke" if outcome == "failed" else "",
        "seed": 0,
        "steps": steps,
        "seconds": 0.01,
        "hits": tuple(sorted(hits)),
        "touched": list(touched),
        "shared": False,
        "python": False,
        "unmatched": [],
        "leak": None,
    }


def world_run(index, calls, **finished):
    loaded = {"scenarios": [], "problems": {}, "usage": None, "steps": 1, "hits": [AT_IMPORT]}
    summary = {"hits": [], "touched": [], "lingering": {}, "fragile": [], "bounds": {}}
    return WorldRun(World(1, index), list(calls), loaded, summary | finished)


def baseline(*calls_by_world, oracle="trace", **finished):
    """Return the baseline of one suite. Each argument holds the calls of one world."""
    runs = [world_run(index, calls, **finished) for index, calls in enumerate(calls_by_world)]
    tests = {name: {"name": name} for run in runs for name in run.calls}
    source = Source(kind="test", label="pytest", cwd=".")
    group = ScenarioGroup(source, tests, runs, ScenarioInputs(), whole=True)
    trust = {test: trust_across_worlds(test, runs) for test in tests}
    return Baseline([GroupBaseline(group, trust, Settings(root=Path(), oracle=oracle))], [])


def plan_for(mutant, baseline, **options):
    (plan,) = plan_trials([mutant], baseline, lambda _: SOURCE_MAP, **options)
    return plan
