"""Notes whether a clamp, sort or rounding ever changed a value.

A mutant that removes one which never did cannot change the run. In mutation testing, a changed
value is called an infection.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from types import BuiltinFunctionType
from typing import Any

from mregtest.interpreter.builtin_namespace import hit, set_helpers
from mregtest.mutants.probes.counters import Probes
from mregtest.mutants.probes.names import CLAMP_TAKEN, IMPURE, RECEIVER_CHANGED, SEEN

_SCALARS = frozenset({int, float, str, bytes, bool, type(None)})
_PURE = (min, max, round, abs)
_COMPARISONS = {"Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge}


def _is_plain(value: object) -> bool:
    """Return True if comparing the value runs none of the user's code."""
    if type(value) is tuple:
        return all(map(_is_plain, value))
    return type(value) in _SCALARS


def _is_same(result: Any, argument: Any) -> bool:
    """Return True if the two are certainly alike in every way. It runs none of the user's code."""
    kind = type(result)
    if result is argument:
        return True
    if kind is not type(argument):
        return False
    if kind is float:
        return bool(result.hex() == argument.hex())
    if kind in _SCALARS:
        return bool(result == argument)
    if kind.__module__ == "numpy" and hasattr(result, "tobytes"):
        same_layout = result.dtype == argument.dtype and result.shape == argument.shape
        return bool(same_layout and result.tobytes() == argument.tobytes())
    return False


class InfectionProbe:
    """Installs the helpers that make probed calls and comparisons for instrumented code.

    It reports each finding as a hit, whose name is the site's probe with a suffix. A site is impure
    if removing it could have some effect other than on its value.
    """

    def __init__(self, probes: Probes, *, settles: bool = True) -> None:
        self._probes = probes
        # A child process may end at any moment, so it cannot count on a call of `settle`.
        self.settles = settles
        self._unfinished: Counter[str] = Counter()
        # For each site, the arguments that were the same number in every call.
        self.bounds: dict[str, list[str | None]] = {}
        set_helpers({"infection_call": partial(self._begin, self._call)})
        set_helpers({"infection_if": partial(self._begin, self._compare)})

    @staticmethod
    def switch_off() -> None:
        """Make the calls and comparisons from now on with no look at their values."""

        def compare(comparison: str, left: Any, right: Any) -> Any:
            return _COMPARISONS[comparison](left, right)

        set_helpers({"infection_call": defaultdict(lambda: operator.call).__getitem__})
        set_helpers({"infection_if": defaultdict(lambda: compare).__getitem__})

    def settle(self) -> None:
        """Report each site that began and never ended as impure, since it raised an exception."""
        for site in +self._unfinished:
            hit(site + IMPURE)
        self._unfinished.clear()

    def _begin(self, finish: Callable[..., Any], site: str) -> Callable[..., Any]:
        """Note that a site's arguments are about to be evaluated, and return what takes them."""
        self._unfinished[site] += 1
        if not self.settles:
            hit(site + IMPURE)
        return partial(finish, site, self._probes.steps)

    def _end(self, site: str, steps: int, arguments: tuple[Any, ...], *, pure: bool) -> None:
        """Report that a site ran. It is impure if the code under audit took a step meanwhile."""
        self._unfinished[site] -= 1
        hit(site + SEEN)
        if not pure or steps != self._probes.steps:
            hit(site + IMPURE)
        numbers = [repr(argument) if _is_small_number(argument) else None for argument in arguments]
        before = self.bounds.setdefault(site, numbers)
        if before != numbers:
            before[:] = [old if old == new else None for old, new in zip(before, numbers)]  # noqa: B905

    def _compare(self, site: str, steps: int, comparison: str, left: Any, right: Any) -> Any:
        """Evaluate the comparison of an `if` that clamps, and report if it is taken."""
        result = _COMPARISONS[comparison](left, right)
        pure = _is_plain(left) and _is_plain(right)
        if not pure:
            result = bool(result)
        if result:
            hit(site + CLAMP_TAKEN)
        self._end(site, steps, (left, right), pure=pure)
        return result

    def _call(self, site: str, steps: int, callee: Any, /, *arguments: Any, **options: Any) -> Any:
        """Make a probed call, and report which of its inputs the result differs from."""
        receiver = getattr(callee, "__self__", None)
        if callee is sorted and len(arguments) == 1:
            items = list(arguments[0])
            result: Any = sorted(items, **options)
            # A set's order can move with the heap, which no baseline pins down.
            unordered = isinstance(arguments[0], set | frozenset | Iterator) and len(items) > 1
            reordered = any(map(operator.is_not, items, result))
            if reordered or (unordered and not _is_plain(tuple(items))):
                hit(f"{site}#0")
            pure = not unordered and "key" not in options and all(map(_is_plain, items))
        elif type(callee) is BuiltinFunctionType and type(receiver) is list:
            items = receiver.copy()
            result = callee(*arguments, **options)
            if any(map(operator.is_not, items, receiver)):
                hit(site + RECEIVER_CHANGED)
            pure = "key" not in options and all(map(_is_plain, items))
        else:
            result = callee(*arguments, **options)
            for index, argument in enumerate(arguments):
                if not _is_same(result, argument):
                    hit(f"{site}#{index}")
            if receiver is None or not _is_same(result, receiver):
                hit(site + RECEIVER_CHANGED)
            known = any(callee is function for function in _PURE)
            pure = known and not options and all(map(_is_plain, arguments))
        self._end(site, steps, arguments, pure=pure)
        return result


def _is_small_number(value: object) -> bool:
    return type(value) is float or (type(value) is int and value.bit_length() < 64)
