"""Checks the modules that a scenario names in `watch` for state that outlives a call."""

import sys
import threading
from collections.abc import Callable, Sequence
from types import FrameType

from mregtest._errors import UsageError, nearest
from mregtest.trace.state.fingerprints import module_state

_WATCHED_CALLS = 2


class Memoised(Exception):
    """Ends a watched call that made no request, although an earlier call made some."""


def _is_within(module: object, names: Sequence[str]) -> bool:
    """Return True if the module is one of `names`, or a submodule of one."""
    return any(f"{module}.".startswith(f"{name}.") for name in names)


def _state(names: Sequence[str]) -> dict[str, object]:
    """Return a comparable summary of each global of these modules and their submodules."""
    state = {}
    for name, module in sorted(sys.modules.items()):
        if module is not None and _is_within(name, names):
            for key, shape in module_state(vars(module), depth=6, width=2000).items():
                state[f"{name}.{key}"] = shape
    return state


def _runs_any_of(names: Sequence[str], call: Callable[[], object], entry: object) -> bool:
    """Make the call, and return True if it ran code of these modules other than `entry`."""
    ran = False

    def profile(frame: FrameType, event: str, argument: object) -> None:
        nonlocal ran
        own = event == "call" and frame.f_code is not entry
        if own and _is_within(frame.f_globals.get("__name__"), names):
            ran = True
            sys.setprofile(None)

    threading.setprofile(profile)
    sys.setprofile(profile)
    try:
        call()
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    return ran


def find_leak(names: Sequence[str], call: Callable[[], object], entry: object) -> str | None:
    """Call a scenario a few more times, and describe any state that the modules `names` keep.

    The scenario must have run once already. `entry` is its own code object, which runs in every
    call and so does not show that the modules did any work.
    """
    for name in names:
        if name not in sys.modules:
            raise UsageError(
                f"watch names {name!r}, which the scenario never imports."
                f"{nearest(name, sys.modules)}"
            )
    if not _runs_any_of(names, call, entry):
        return (
            f"a later call handed back a memoised result without running {', '.join(names)}. "
            "Clear the cache at the start of the scenario, or build its objects anew."
        )
    before = _state(names)
    changing = set(before)
    for _ in range(_WATCHED_CALLS):
        call()
        after = _state(names)
        changing = {name for name in changing if before.get(name) != after.get(name)}
        before = after
    if not changing:
        return None
    return (
        f"the global {', '.join(sorted(changing))} keeps changing from call to call. "
        "Reset it, or move it into an object that the scenario makes."
    )
