"""Keeps the collector away from what exists already, until someone asks it for objects."""

import gc
from functools import cache

from mregtest.runtime import audit


def freeze() -> None:
    _thaw_on_demand()
    gc.freeze()


@cache
def _thaw_on_demand() -> None:
    # These pass over frozen objects. Hypothesis, for one, relies on what they find.
    for event in ("gc.get_objects", "gc.get_referrers"):
        audit.listen(event, lambda _: gc.unfreeze())
