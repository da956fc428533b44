"""mregtest's own reports, worlds and hashes must be the same in every world."""

import json
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import mregtest

REPORT = Path(__file__).parent.parent / "samples" / "reports" / "mutate-1.json"


@mregtest.scenario
def reports(run):
    from blake3 import blake3

    report = json.loads(REPORT.read_bytes())
    for name in ("json", "html", "sarif", "junit", "markdown", "stryker"):
        text = import_module(f"mregtest.reports.{name}").render(report)
        run.emit(name, digest=blake3(text.encode()).hexdigest())


@mregtest.scenario
def worlds(run):
    from mregtest.worlds.world import World

    world = World(1, 3).pinning(["path", "clock", "locale"]).borrowing({"host": 1, "entropy": 2})
    numbers = {axis: world.draw(axis).number() for axis in ("entropy", "hash-order", "path")}
    run.emit("world", pinned=world.pinned, borrowed=world.borrowed, numbers=numbers)


@dataclass
class Parcel:
    weight: int
    tags: set[str]
    owner: str


@mregtest.scenario
def hashes(run):
    from mregtest.trace.encoding import Encoder
    from mregtest.trace.lines import trace_hash

    error = OSError(2, "missing", "from.txt", None, "to.txt")
    for value in (Parcel(3, {"fragile", "cold", "urgent"}, "depot"), error):
        line = Encoder().event("value", value)
        run.emit("event", line=line, hash=trace_hash(line))


@mregtest.scenario
def judge(run):
    from judge_tables import LINES, Effect, Table, mutant_at

    for size in (8, 80):
        tests = [f"test_{n // 4}.py::test_{n}" for n in range(size)]
        reach = {function: set(run.rng.sample(tests, 6)) for function in range(LINES)}
        mutants = [mutant_at(number, number % LINES) for number in range(12)]
        effects = {}
        for number, one in enumerate(mutants):
            first, *_, last = [test for test in tests if test in reach[number % LINES]]
            kinds = [Effect(last), Effect(tests[-1], after=first), Effect(first, world=3)]
            effects[one.id] = kinds[number % 4 :][:1]
        table = Table(tests, reach, effects, flaky={tests[2]}, hides={("m0", "m1")})
        for mutant, catch in table.judged(mutants).items():
            run.emit("catch", mutant=mutant, test=catch.test, world=str(catch.trial.world))
        trials = [(str(one.world), one.tests, [m.id for m in one.mutants]) for one in table.trials]
        run.emit("trials", made=sorted(trials))
