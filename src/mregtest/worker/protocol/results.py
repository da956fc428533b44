"""What a worker reports about one request.

The typed dictionaries are the messages that it sends, as JSON. `RunResult` gathers them.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from mregtest.trace.lines import event_line
from mregtest.worker.protocol.examples import ActionSequences, Example
from mregtest.worker.protocol.source import Kind
from mregtest.worlds.thread_use import ThreadUse


class Description(TypedDict):
    """A scenario's name and options."""

    name: str
    seed: int | None
    runs: int | None
    ignore: list[str]
    pin: list[str]
    watch: list[str]
    inputs: bool
    cassette: str | None
    same_platform: bool
    marked: bool
    kind: NotRequired[Kind]  # Present where it is not the kind of its source.
    bare: NotRequired[bool]  # It takes no `Run`, so no seed or input can reach it.
    # These are drawn once, so that every world and every mutant gets the same.
    simplest_example: NotRequired[Example]
    action_sequences: NotRequired[ActionSequences]


class Loaded(TypedDict):
    """What came of importing the scenarios or collecting the tests."""

    scenarios: list[Description]
    problems: dict[str, str]  # What failed to load, and why.
    usage: str | None  # An error in the target that the user named.
    steps: int
    hits: list[str]


class CallResult(TypedDict):
    """What one call of one scenario did."""

    name: str
    hash: str
    # "passed", "failed" or "skipped"; "error" if mregtest refused the scenario; "died" if the
    # process ended during the call; "absent" if the scenario did not load in this world;
    # "refused" if a mutant was refused a write; "fault" if a mutant broke the worker.
    outcome: str
    detail: str  # Why it failed, or a remark on a pass.
    seed: int
    steps: int  # The calls and rounds of loops that it took in the code under audit.
    seconds: float
    hits: Sequence[str]  # The probes that it reached.
    touched: list[str]  # The axes that it consulted.
    shared: bool  # It changed a file outside its own folders, or used a server.
    python: bool  # It started a Python process that joined the world.
    unvaried: NotRequired[list[str]]  # The axes that it used out of the world's reach.
    mixed_clocks: NotRequired[bool]  # Some of its code saw real time beside the world's.
    unanswered: NotRequired[bool]  # It made a request that its cassette lacks.
    over_limit: NotRequired[bool]  # A test put out too much, so its trace is only its outcome.
    unseen: NotRequired[list[str]]  # The types of the values whose content a test's trace lacks.
    threads: NotRequired[bool]  # A test's trace has events in no fixed order.
    thread_use: NotRequired[ThreadUse]  # Present if more than one thread had a turn.
    parameters: NotRequired[str]  # A digest of a test's parameters, if the request asked.
    limit: NotRequired[str]  # The limit that stopped it.
    at_load: NotRequired[bool]  # It died before it began.
    unmatched: list[str]  # The `ignore` patterns that matched no field.
    leak: str | None  # The state that it left behind, if the request asked.


class FixtureUse(TypedDict):
    """The set-up of a fixture that outlasts a test."""

    name: str
    seconds: float
    hits: list[str]
    is_forkable: bool  # It lasts for the session, and all that it made lies within the run.


class Finished(TypedDict):
    """What is known once all the calls of a request have run."""

    hits: list[str]  # The probes that the process reached.
    fixtures: NotRequired[list[FixtureUse]]
    reached_out: bool  # It may have started a process.
    libraries: NotRequired[list[str]]  # Those that loading the tests imported.
    # For each clamp, the arguments that were the same number in every call.
    bounds: dict[str, list[str | None]]


@dataclass
class RunResult:
    """All that came of one request."""

    loaded: Loaded | None = None
    results: list[CallResult] = field(default_factory=list)
    limit: str | None = None  # The limit that stopped it: "steps", "time" or "memory".
    unswappable: bool = False  # The mutant can be loaded only by a fresh import.
    notes: list[Any] = field(default_factory=list)  # What a cassette or an adapter found.
    finished: Finished | None = None  # None if the process ended early.
    position: int = -1  # The call that was running last. -1 is loading.
    exit_code: int = 0
    log: str = ""  # The end of its output, if something went wrong.
    shared_positions: set[int] = field(default_factory=set)  # The calls that must run alone.
    must_run_alone: bool = False  # It was stopped for that reason, and shows nothing.
    must_restart: bool = False  # It needs a worker that is set up otherwise, and shows nothing.
    refused: dict[int, str] = field(default_factory=dict)  # By call: a path denied to the mutant.

    def add_message(self, kind: str, body: Any) -> None:
        """Take in one message of the worker."""
        match kind:
            case "loaded":
                self.loaded = body
            case "result":
                # The same probes come back from every test in every world.
                body["hits"] = tuple(map(sys.intern, body["hits"]))
                self.results.append(body)
            case "limit":
                self.limit = self.limit or body
            case "note":
                self.notes.append(body)
            case "unswappable":
                self.unswappable = True
            case "finished":
                self.finished = body

    @property
    def summary(self) -> str:
        """How the run went, for the log."""
        if self.must_run_alone:
            return "it was stopped, to be run alone"
        if self.unswappable:
            return "the mutant needs a fresh import"
        return f"it {self.ending}" if self.limit or self.died else "it ran to the end"

    @property
    def died(self) -> bool:
        """Whether the process ended with no word of why."""
        return not (self.finished or self.limit or self.unswappable)

    @property
    def ending(self) -> str:
        """How a run that did not finish ended, as the rest of a sentence about it."""
        if self.limit:
            return f"ran past its {self.limit} limit"
        code = self.exit_code
        return f"ended its process with {f'signal {-code}' if code < 0 else f'exit code {code}'}"

    @property
    def ending_trace(self) -> bytes:
        """The event that stands for the trace of a run that did not finish."""
        return event_line("exit", self.ending)

    def notes_of(self, kind: str) -> list[Any]:
        return [note[kind] for note in self.notes if isinstance(note, dict) and kind in note]
