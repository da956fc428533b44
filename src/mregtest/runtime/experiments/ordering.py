"""Takes hashes and addresses out of a run: sets get one order, and `id` and `hash` one value.

A free site gets the opposite order or value. Left to the interpreter, it could match by luck.
"""

import ast
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from enum import Enum
from hashlib import sha256
from os.path import realpath
from types import CodeType, SimpleNamespace
from typing import Any
from weakref import WeakSet

from mregtest.runtime.experiments.bench import Bench
from mregtest.runtime.experiments.frames import is_suspect, portable, stack_of
from mregtest.runtime.experiments.order_sites import with_sites
from mregtest.runtime.experiments.portraits import ADDRESS, SCALARS, checksum, fields, portrait
from mregtest.runtime.instrument import Instruments, instrumented
from mregtest.runtime.probes import helpers

_SET_ITERATORS = (set.__iter__, frozenset.__iter__, WeakSet.__iter__)
_SETS = (set, frozenset, WeakSet)
_MOST_SAMPLES = 50
_DEEPEST = 4
_ALL_BITS = (1 << 47) - 1


class _OrderedSet(set[Any]):
    """Still a set to whatever asks."""

    def __init__(self, members: list[Any]) -> None:
        super().__init__(members)
        self._members = members

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members)

    def __repr__(self) -> str:
        return f"{{{repr(self._members)[1:-1]}}}"

    def __reduce__(self) -> tuple[Any, ...]:
        return set, (self._members,)


def _is_set(value: Any) -> bool:
    kind = type(value)
    return issubclass(kind, _SETS) and kind.__iter__ in _SET_ITERATORS


def _sort_key(members: list[Any]) -> str:
    """The `key=` that a patch would need to sort these, if any."""
    kinds = set(map(type, members))
    if kinds <= {int, float} or kinds in ({str}, {bytes}, {tuple}):
        return ""
    if all(issubclass(kind, Enum) for kind in kinds):
        return "lambda member: member.name"
    if kinds <= {frozenset}:
        return "sorted"
    if len(kinds) == 1 and type(members[0]).__lt__ is not vars(object)["__lt__"]:
        return ""
    attributes = [fields(member) for member in members]
    for name in sorted(attributes[0], key=lambda name: name != "name"):
        values = [own.get(name) for own in attributes]
        if set(map(type, values)) in ({str}, {int}) and len(set(values)) == len(values):
            return f"lambda member: member.{name}"
    return (
        "repr" if kinds <= SCALARS or not all(map(callable, members)) else "lambda it: it.__name__"
    )


class _Sites:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._surveying = not bench.free
        self._samples: dict[str, set[int]] = {}
        self._not_only_sets: set[str] = set()
        self._numbers: dict[tuple[object, int], tuple[str, int, object]] = {}
        self._counts: Counter[str] = Counter()
        self._shared: set[tuple[str, str]] = set()

    def _meet(self, key: str, natural: str, members: list[Any] | None = None) -> None:
        """Note what the interpreter would have given. Only sites where that varies are suspects."""
        if not self._surveying:
            return
        if key not in self._samples:
            self._samples[key] = set()
            use, *span = key.split(" ", 5)[:5]
            self._bench.note(
                "site",
                key=key,
                use=use,
                span=[*map(int, span)],
                stack=stack_of(sys._getframe()),
                sort_key=_sort_key(members) if members else None,
            )
            if key in self._not_only_sets:
                self._bench.note("mixed", key=key)
        samples, sample = self._samples[key], checksum(natural)
        if len(samples) < _MOST_SAMPLES and sample not in samples:
            samples.add(sample)
            self._bench.note("sample", key=key, sample=sample)

    def _in_order(self, key: str, value: Any, *, whole: bool = True) -> list[Any]:
        members = list(value)
        portraits = [portrait(member) for member in members]
        self._meet(key, "\0".join(portraits), members if whole else None)
        order = sorted(range(len(members)), key=portraits.__getitem__)
        if key in self._bench.free:
            order.reverse()
            if salt := self._bench.spec.get("shuffle"):
                order.sort(
                    key=lambda at: sha256(ascii((salt, key, portraits[at])).encode()).digest()
                )
        return [members[at] for at in order]

    def iterate(self, key: str, value: Any) -> Any:
        if _is_set(value):
            return _OrderedSet(self._in_order(key, value)) if len(value) > 1 else value
        if key not in self._not_only_sets:
            self._not_only_sets.add(key)
            if key in self._samples:
                self._bench.note("mixed", key=key)
        return value

    def show(self, key: str, value: Any) -> Any:
        return self._within(key, self.iterate(key, value), _DEEPEST)

    def _within(self, key: str, value: Any, depth: int) -> Any:
        """A copy only if it holds a set."""
        kind = type(value)
        if _is_set(value) and len(value) > 1:
            return _OrderedSet(self._in_order(key, value, whole=False))
        if not depth or kind not in (list, tuple, dict):
            return value
        old = list(value.values() if kind is dict else value)
        new = [self._within(key, item, depth - 1) for item in old]
        if all(before is after for before, after in zip(old, new, strict=True)):
            return value
        return dict(zip(value, new, strict=True)) if kind is dict else kind(new)

    def pop(self, key: str, value: Any) -> Any:
        if not _is_set(value) or len(value) < 2:
            return value
        first = self._in_order(key, value)[0]
        return SimpleNamespace(pop=lambda: value.remove(first) or first)

    def text(self, key: str, value: Any) -> Any:
        if type(value) is not str or not (addresses := ADDRESS.findall(value)):
            return value
        self._meet(key, " ".join(addresses))
        # Too short to be taken for an address at a later site.
        return ADDRESS.sub("1" if key in self._bench.free else "0", value)

    def print(self, key: str, value: Any) -> Any:
        return self.text(key, str(value))

    def number(self, key: str, function: Any) -> Any:
        if function is not id and function is not hash:
            return function
        return lambda value: self._number(key, function, value)

    def _number(self, key: str, function: Callable[[Any], int], value: object) -> int:
        """The site that asks first decides, so that a table filled here can be read there."""
        real = function(value)
        self._meet(key, str(real))
        if (function, real) not in self._numbers:
            self._counts[key] += 1
            number = checksum(key) << 15 ^ self._counts[key] * 17
            turned = number ^ _ALL_BITS if key in self._bench.free else number
            # The value is kept, or its address would be used again.
            self._numbers[function, real] = (key, turned, value)
        first, number, _ = self._numbers[function, real]
        if self._surveying and first != key and (first, key) not in self._shared:
            self._shared.add((first, key))
            self._bench.note("shared", key=first, other=key)
        return number


def install(bench: Bench) -> None:
    sites, loader = _Sites(bench), bench.loader
    for use in ("iterate", "show", "pop", "text", "print", "number"):
        helpers[f"__mreg_{use}__"] = getattr(sites, use)

    def build(source: str, path: str) -> CodeType:
        tree = with_sites(ast.parse(source, path), portable(path))
        shown = bench.boot["audited"].get(realpath(path))
        if shown is None:
            return compile(tree, path, "exec", dont_inherit=True)
        return instrumented(tree, path, shown, Instruments(bench.boot["probes"], traced))

    def rewrite(source: str, path: str) -> CodeType | None:
        if not is_suspect(path):
            return None
        try:
            return loader.cache.get(source, path, f"sites {traced}", lambda: build(source, path))
        except RecursionError:
            return None

    traced = bench.is_worker and bench.boot["kind"] == "test"
    loader.rewrite = rewrite
