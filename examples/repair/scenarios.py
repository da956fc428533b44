from dataclasses import replace

from hypothesis import strategies as st
from repair import budget, model, prompt, store
from repair.pipeline import Tape, Ticket, digest, repair
from repair.store import Fix, Store

import mregtest

FIXES = [
    Fix("fix-3", "ZeroDivisionError: float division by zero", "Return a float."),
    Fix("fix-1", "ZeroDivisionError: integer modulo by zero", "Check the divisor first."),
    Fix("fix-4", "ZeroDivisionError: division by zero", "Handle the empty list."),
    Fix("fix-2", "KeyError: 'name'", "Use a default."),
]
MEAN = Ticket(
    0,
    "stats.py",
    "def mean(values):\n    return sum(values) / len(values)\n",
    "ZeroDivisionError: division by zero",
)
LAST = Ticket(
    0,
    "queue.py",
    "def last(items):\n    return items[len(items)]\n",
    "IndexError: list index out of range",
)


def constants() -> dict[str, object]:
    return {
        "model": model.MODEL,
        "price": budget.PRICE_PER_TOKEN,
        "system prompt": digest(prompt.SYSTEM),
        "top k": store.TOP_K,
    }


def scenario(cassette: str):
    return mregtest.scenario(
        cassette=cassette,
        constants=constants,
        ignore=["**.span"],
        watch=["repair"],
        inputs=st.tuples(st.integers(1, 9999), st.integers(5_000, 1_000_000)),
    )


@scenario("hit")
def hit(run: mregtest.Run) -> str:
    return attempt(run, MEAN, Store(FIXES), "hit")


@scenario("degraded")
def degraded(run: mregtest.Run) -> str:
    return attempt(run, MEAN, Store(FIXES, index_is_up=False), "degraded")


@scenario("miss")
def miss(run: mregtest.Run) -> str:
    return attempt(run, LAST, Store(FIXES), "miss")


@scenario("retry")
def retry(run: mregtest.Run) -> str:
    rejected = replace(MEAN, rejection="the mean of nothing must raise ValueError")
    return attempt(run, rejected, Store(FIXES), "skipped")


def attempt(run: mregtest.Run, ticket: Ticket, fixes: Store, retrieval: str) -> str:
    number, limit = run.input
    tape: Tape = []
    diff = repair(replace(ticket, number=number), fixes, budget.Budget(limit), tape)
    for event, fields in tape:
        run.emit(event, **fields)
    check_tape(tape, diff, retrieval)
    return diff


def check_tape(tape: Tape, diff: str, retrieval: str) -> None:
    """Each digest and id has one value, in however many events it appears."""
    events = dict(tape)
    assert len(tape) == len(events) == 10
    for name in ("job", "source", "fixes", "prompt", "completion", "answer", "diff", "cost"):
        values = [fields[name] for fields in events.values() if name in fields]
        assert len(values) > 1 and all(value == values[0] for value in values), f"{name}: {values}"
    assert events["retrieved"]["status"] == retrieval
    assert events["finished"]["diff"] == digest(diff)
    assert events["charged"]["left"] == events["received"]["budget"] - events["charged"]["cost"]
