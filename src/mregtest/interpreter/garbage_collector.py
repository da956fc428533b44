"""Saves the garbage collector from scanning the objects that start-up made."""

import gc
from functools import cache

from mregtest.interpreter import audit_hook


def freeze() -> None:
    """Exempt all present objects from collection, until some code asks `gc` to list objects."""
    _unfreeze_on_demand()
    gc.freeze()


@cache
def _unfreeze_on_demand() -> None:
    # These functions skip frozen objects, and libraries such as Hypothesis need to find them all.
    for event in ("gc.get_objects", "gc.get_referrers"):
        audit_hook.listen(event, lambda _: gc.unfreeze())
