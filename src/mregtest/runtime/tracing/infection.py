"""Notes whether a clamp, sort or rounding ever changed a value."""

import operator
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from types import BuiltinFunctionType
from typing import Any

from mregtest.model.probes import GUARD_TAKEN, IMPURE, RECEIVER_CHANGED, SEEN
from mregtest.runtime.tracing.builtin_namespace import hit, set_helpers
from mregtest.runtime.tracing.probes import Probes

_SCALARS = frozenset({int, float, str, bytes, bool, type(None)})
_PURE = (min, max, round, abs)
_COMPARISONS = {"Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge}


def _is_plain(value: object) -> bool:
    """Whether comparing it runs none of the user's code."""
    if type(value) is tuple:
        return all(map(_is_plain, value))
    return type(value) in _SCALARS


def _is_same(result: Any, argument: Any) -> bool:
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
    def __init__(self, probes: Probes, *, settles: bool = True) -> None:
        self._probes = probes
        self.settles = settles  # Not in a child process, which may end at any moment.
        self._unfinished: Counter[str] = Counter()
        # For each site, the arguments that were the same number in every call.
        self.bounds: dict[str, list[str | None]] = {}
        set_helpers({"witness": partial(self._open, self._call)})
        set_helpers({"guard": partial(self._open, self._compare)})

    def settle(self) -> None:
        """A site that raised mattered, whatever its values were."""
        for site in +self._unfinished:
            hit(site + IMPURE)
        self._unfinished.clear()

    def _open(self, finish: Callable[..., Any], site: str) -> Callable[..., Any]:
        self._unfinished[site] += 1
        if not self.settles:
            hit(site + IMPURE)
        return partial(finish, site, self._probes.steps)

    def _close(self, site: str, steps: int, arguments: tuple[Any, ...], *, pure: bool) -> None:
        self._unfinished[site] -= 1
        hit(site + SEEN)
        if not pure or steps != self._probes.steps:
            hit(site + IMPURE)
        numbers = [repr(it) if _is_small_number(it) else None for it in arguments]
        before = self.bounds.setdefault(site, numbers)
        if before != numbers:
            before[:] = [old if old == new else None for old, new in zip(before, numbers)]  # noqa: B905

    def _compare(self, site: str, steps: int, sign: str, left: Any, right: Any) -> Any:
        result = _COMPARISONS[sign](left, right)
        pure = _is_plain(left) and _is_plain(right)
        if not pure:
            result = bool(result)
        if result:
            hit(site + GUARD_TAKEN)
        self._close(site, steps, (left, right), pure=pure)
        return result

    def _call(self, site: str, steps: int, callee: Any, /, *arguments: Any, **options: Any) -> Any:
        receiver = getattr(callee, "__self__", None)
        if callee is sorted and len(arguments) == 1:
            (source,) = arguments
            items = list(source)
            result: Any = sorted(items, **options)
            # A set's order can move with the heap, which no baseline pins down.
            unordered = isinstance(source, set | frozenset | Iterator) and len(items) > 1
            if any(map(operator.is_not, items, result)) or (unordered and not _is_plain((*items,))):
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
        self._close(site, steps, arguments, pure=pure)
        return result


def _is_small_number(value: object) -> bool:
    return type(value) is float or (type(value) is int and value.bit_length() < 64)
