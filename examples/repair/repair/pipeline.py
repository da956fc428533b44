"""One attempt at a repair. Every branch leaves the same ten events on its tape."""

import ast
import difflib
import hashlib
import uuid
from dataclasses import dataclass
from typing import Any

from repair.budget import Budget
from repair.model import MAX_TOKENS, MODEL, complete
from repair.prompt import SYSTEM, build_prompt
from repair.store import Retrieval, Store

Tape = list[tuple[str, dict[str, Any]]]


@dataclass(frozen=True)
class Ticket:
    number: int
    path: str
    source: str
    error: str
    rejection: str | None = None  # Why the attempt before this one was turned down.


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def repair(ticket: Ticket, store: Store, budget: Budget, tape: Tape) -> str:
    job = digest(f"{ticket.number} {ticket.path} {ticket.rejection}")

    def note(event: str, **fields: Any) -> None:
        tape.append((event, {"job": job, "span": uuid.uuid4().hex, **fields}))

    note("received", path=ticket.path, source=digest(ticket.source), budget=budget.left)
    # Retrieval would only repeat the advice that led to the rejected answer.
    found = Retrieval("skipped") if ticket.rejection else store.search(ticket.error)
    note("retrieved", status=found.status, fixes=[fix.id for fix in found.fixes])
    prompt = build_prompt(ticket.source, ticket.error, found.fixes, ticket.rejection)
    note("prompted", prompt=digest(prompt), fixes=[fix.id for fix in found.fixes])
    reserved = budget.reserve(len(SYSTEM + prompt) + MAX_TOKENS)
    note("reserved", amount=reserved)
    note("asked", model=MODEL, prompt=digest(prompt))
    completion = complete(prompt)
    answer, tokens = completion.choices[0].message.content, completion.usage.total_tokens
    note("answered", completion=completion.id, answer=digest(answer), tokens=tokens)
    cost = budget.settle(reserved, tokens)
    note("charged", completion=completion.id, cost=cost, left=budget.left)
    functions = [node.name for node in ast.parse(answer).body if isinstance(node, ast.FunctionDef)]
    note("parsed", answer=digest(answer), functions=functions)
    before, after = ticket.source.splitlines(keepends=True), answer.splitlines(keepends=True)
    diff = "".join(difflib.unified_diff(before, after, f"a/{ticket.path}", f"b/{ticket.path}"))
    note("diffed", source=digest(ticket.source), answer=digest(answer), diff=digest(diff))
    note("finished", diff=digest(diff), cost=cost)
    return diff
