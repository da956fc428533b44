"""Tells the user what to do about a run that failed after it was refused a write."""

import json

from mregtest.worker.protocol.requests import Request
from mregtest.worker.protocol.results import RunResult

LOADING = "<import>"  # It stands in for the name of a call.


def name_at(position: int, request: Request, run: RunResult) -> str:
    """Return the name of the call at a position of a run."""
    calls = [call.name for call in request.plan or ()] or [call["name"] for call in run.results]
    return calls[position] if 0 <= position < len(calls) else LOADING


def explain_refusal(run: RunResult, call: str, path: str) -> None:
    """Add the path, and the line that allows it, to what the run says of this call's failure."""
    advice = (
        f" (mregtest refused a write to {path}. To allow it, add `writable = "
        f"{json.dumps([path], ensure_ascii=False)}` to [tool.mregtest] in pyproject.toml)"
    )
    for result in run.results:
        if result["name"] == call and result["outcome"] in ("failed", "error"):
            result["detail"] += advice
    if call == LOADING and run.loaded:
        problems = run.loaded["problems"]
        run.loaded["problems"] = {name: problem + advice for name, problem in problems.items()}
