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
