"""Runs drafts, with and without mutants, and gathers the values that each could assert on."""

import ast
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from mregtest.engine.worker_spec import WorkerSpec
from mregtest.interpreter.builtin_namespace import helper_name
from mregtest.judge.located import LocatedMutant
from mregtest.judge.observer import Observer
from mregtest.judge.suite import Suite
from mregtest.judge.trials import Trial
from mregtest.replay.groups import ScenarioGroup, WorldRun
from mregtest.replay.runs import Job, Order, Runner
from mregtest.suggest.drafts import Draft
from mregtest.suggest.statements import parsed, target_of
from mregtest.suggest.writing import adding, function_text
from mregtest.worker.protocol.requests import (
    TIME_FACTOR,
    DescribeRequest,
    ForkPoint,
    PlannedCall,
    TrialRequest,
)
from mregtest.worker.protocol.results import CallResult
from mregtest.worlds.world import World

logger = logging.getLogger(__name__)

# The text of a literal, by how many statements had run and the expression that then had it.
# After the last statement, the number is 0 for what only a look at all the variables finds.
Values = dict[tuple[int, str], str]

_OBSERVE, _WATCH = helper_name("observe"), helper_name("watch")
_SLOWDOWN_OF_WATCHING = 4
_BATCH, _BATCH_THAT_MAY_SPOIL = 50, 6
_MOST_STEPS = 200_000
_SPARE_SECONDS = 0.7  # What a draft may take beyond a multiple of the test that it comes from.


class DraftRuns:
    """Some drafts, which workers load as if they were in the files of tests."""

    def __init__(
        self, runner: Runner, tests: Suite, drafts: Iterable[Draft], watched: Collection[str] = ()
    ) -> None:
        """The plain calls that lead to the `watched` functions are noted."""
        self._runner = runner
        self._observer = Observer(runner)
        self._inputs = tests.group.inputs
        self._drafts = [draft for draft in dict.fromkeys(drafts) if _compiles(draft)]
        names = [f"{draft.origin.node.name}__{n}" for n, draft in enumerate(self._drafts)]
        patch = adding(
            (draft, function_text(draft, names[n], _observing(draft, n, watched)))
            for n, draft in enumerate(self._drafts)
        )
        ids = [
            f"{one.origin.parent}::{name}" for one, name in zip(self._drafts, names, strict=True)
        ]
        self._source = replace(tests.source, only_tests=(*ids,), patched=patch.overlay)
        self._usual = {
            name.partition("[")[0]: one["seconds"] for name, one in tests.results.items()
        }
        self._slowdown = _SLOWDOWN_OF_WATCHING if watched else 1
        self._fixtures = tests.costly_fixtures
        self._tests: dict[Draft, str] = {}
        if self._drafts:
            # A fixture may have parameters, of which the first will do.
            loaded = runner.pool.workers.run(
                self._spec(tests.plain.world), DescribeRequest()
            ).loaded
            logger.info("%d drafts, problems: %s", len(ids), loaded and loaded["problems"])
            collected = [one["name"] for one in loaded["scenarios"]] if loaded else []
            first = {name.partition("[")[0]: name for name in reversed(collected)}
            pairs = zip(self._drafts, ids, strict=True)
            self._tests = {draft: first[name] for draft, name in pairs if name in first}
        self._by_test = {test: draft for draft, test in self._tests.items()}
        world, batches = tests.plain.world, self._batches(self._drafts)
        runs = runner.map(lambda batch: self._run(world, self._names(batch)), batches)
        calls = [call for run in runs for call in run.sequence]
        plain = WorldRun(world, calls, next((run.loaded for run in runs), None), None)
        plain.notes += (note for run in runs for note in run.notes)
        self.plain = self._values(plain)
        self._notes = defaultdict(list)
        for note in (note for note in plain.notes if note.get("statements")):
            self._notes[self._drafts[note["draft"]]].append(note)
        group = ScenarioGroup(self._source, {}, [plain], self._inputs)
        self._suite = Suite(group, tests.worlds, runner.pool.workspace.trace_lines)
        self._suite.costly_fixtures = self._fixtures

    @property
    def calls(self) -> list[tuple[Draft, list[str]]]:
        """Each plain call that was noted: the watched function, the module and the statements."""
        notes = (note for note in self._suite.plain.notes if "call" in note)
        return [(self._drafts[note["draft"]], note["call"]) for note in notes]

    def result(self, draft: Draft) -> CallResult | None:
        """Return how a draft ran in the plain world, unless it ended its process."""
        found = self._suite.results.get(self._tests.get(draft, ""))
        return found if found and found["outcome"] != "died" else None

    def reaches(self, draft: Draft, one: LocatedMutant) -> bool:
        probe, result = one.location.probe, self.result(draft)
        return bool(result and (probe in result["hits"] or self._suite.is_reached_at_load([probe])))

    def containers(self, draft: Draft) -> frozenset[str]:
        """Return the statements of a draft that gave a list, a dict or the like."""
        notes = self._notes[draft]
        return frozenset(
            draft.statements[note["statements"] - 1] for note in notes if note["container"]
        )

    def unmutated(self, world: World, drafts: Sequence[Draft]) -> dict[Draft, Values]:
        runs = (self._run(world, self._names(batch)) for batch in self._batches(drafts))
        return {draft: values for run in runs for draft, values in self._values(run).items()}

    def mutated(
        self, world: World, drafts: Sequence[Draft], mutants: Sequence[LocatedMutant]
    ) -> dict[Draft, Values]:
        found: dict[Draft, Values] = {}
        for batch in self._batches(drafts):
            # One draft that never ends must not cost those after it.
            while batch:
                run = self._observer.observe(
                    Trial(self._suite, world, self._names(batch), (*mutants,))
                )
                found |= (new := self._values(run))
                batch = [draft for draft in batch if draft not in new] if new else []
        return found

    def _batches(self, drafts: Sequence[Draft]) -> Iterator[list[Draft]]:
        """Yield the drafts that share a process. One may spoil the package's state for others."""
        known = [draft for draft in dict.fromkeys(drafts) if draft in self._tests]
        for may_spoil, size in ((True, _BATCH_THAT_MAY_SPOIL), (False, _BATCH)):
            own = [draft for draft in known if draft.empties_a_result == may_spoil]
            yield from (own[start : start + size] for start in range(0, len(own), size))

    def _names(self, drafts: Sequence[Draft]) -> tuple[str, ...]:
        return tuple(self._tests[draft] for draft in drafts)

    def _seconds(self, test: str) -> float:
        usual = self._usual.get(test.partition("[")[0].rpartition("__")[0], 0)
        return self._slowdown * (_SPARE_SECONDS + TIME_FACTOR * usual)

    def _spec(self, world: World) -> WorkerSpec:
        point: ForkPoint = "warm" if self._runner.settings.isolation == "fork" else "never"
        fixtures = (*self._fixtures,) if point == "warm" else ()
        return WorkerSpec(self._source, world, point, "statements", fixtures=fixtures)

    def _run(self, world: World, names: tuple[str, ...]) -> WorldRun:
        """Run drafts with the limits of a mutant, since a changed input may take very long."""
        settings = self._runner.settings
        request = TrialRequest(
            inputs=self._inputs, changes=(), memory_limit=settings.memory_limit, load_steps=2**40
        )
        return self._runner.run_on(
            Order(
                self._spec(world),
                Job(self._source, world, names, request),
                {name: PlannedCall(name, _MOST_STEPS, self._seconds(name)) for name in names},
            )
        )

    def _values(self, run: WorldRun) -> dict[Draft, Values]:
        """Return the values of each draft that ran, as far as it got."""
        found: dict[Draft, Values] = {self._by_test[test]: {} for test in run.calls}
        for note in (note for note in run.notes if "values" in note):
            own = found.setdefault(self._drafts[note["draft"]], {})
            own |= {(note["statements"], key): text for key, text in note["values"]}
        return found


def _observing(draft: Draft, number: int, watched: Collection[str]) -> Iterator[str]:
    """Yield the statements of a draft, with a call after each that notes what it gave."""
    if watched:
        yield f"with {_WATCH}({number}, __file__, {sorted(watched)}):"
    for count, statement in enumerate(draft.statements, start=1):
        if not draft.checks and isinstance(parsed(statement), ast.Expr):
            yield f"{_OBSERVE}({number}, {count}, dict(result=({statement})), consumes=True)"
            continue
        yield statement
        if not draft.checks and (name := target_of(statement)):
            yield f"{_OBSERVE}({number}, {count}, dict({name}={name}))"
    values = f"{{{draft.checks!r}: {draft.checks}}}" if draft.checks else "locals()"
    yield f"{_OBSERVE}({number}, 0, {values}, consumes=True, asks={not draft.checks})"


def _compiles(draft: Draft) -> bool:
    """Return False if an edit has broken the draft, which would keep its file from loading."""
    try:
        text = function_text(draft, "test", _observing(draft, 0, ()))
        compile(text, "<draft>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    # With a `yield`, pytest would refuse the whole file.
    return not any(statement.startswith(("yield", "(yield")) for statement in draft.statements)
