"""Takes hashes and addresses out of a run: sets get one order, and `id` and `hash` one value.

A free site gets the opposite order or value. Left to the interpreter, it could match by luck.
"""

import ast
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from hashlib import sha256
from os.path import realpath
from types import CodeType, SimpleNamespace
from typing import Any
from weakref import WeakSet

from mregtest.model.experiments import Ordering
from mregtest.runtime.diagnostics.arguments import PassedSets
from mregtest.runtime.diagnostics.context import ExperimentContext
from mregtest.runtime.diagnostics.frames import is_suspect, portable, stack_of
from mregtest.runtime.diagnostics.order_sites import with_sites
from mregtest.runtime.diagnostics.sort_keys import sort_keys
from mregtest.runtime.diagnostics.value_summaries import ADDRESS, checksum, summarize
from mregtest.runtime.tracing.builtin_namespace import set_helpers
from mregtest.runtime.tracing.instrumentation import Instruments, instrumented

_SET_ITERATORS = (set.__iter__, frozenset.__iter__, WeakSet.__iter__)
_SETS = (set, frozenset, WeakSet)
_MOST_SAMPLES = 50
_DEEPEST = 4
_ALL_BITS = (1 << 47) - 1


class _OrderedSet(set[Any]):
    """A set that iterates and prints in a given order, and passes for an ordinary one."""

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
    """Return True for a set whose class does not define an order of its own."""
    kind = type(value)
    return issubclass(kind, _SETS) and kind.__iter__ in _SET_ITERATORS


class _OrderSites:
    """The helpers that `order_sites.py` inserts, as one public method for each use.

    Each takes a site's key and the value of its expression, and returns what to use in its place.
    `received` is True if the expression holds what a caller supplied.
    """

    def __init__(self, context: ExperimentContext, shuffle: int) -> None:
        self._shuffle = shuffle
        self._context = context
        self._takes_notes = not context.free  # Only the run that holds every site is read.
        self._samples: dict[str, set[int]] = {}
        self._not_only_sets: set[str] = set()
        # For each function and its real result: the first site, the number given, and the value.
        self._numbers: dict[tuple[object, int], tuple[str, int, object]] = {}
        self._counts: Counter[str] = Counter()
        self._shared: set[tuple[str, str]] = set()
        self._passed = PassedSets(context.boot)
        self._sort_keys: set[tuple[object, ...]] = set()

    def _note_sample(self, key: str, natural: str) -> None:
        """Note what the interpreter would have given. Only a site where it varies is suspect."""
        if not self._takes_notes:
            return
        if key not in self._samples:
            self._samples[key] = set()
            use, *span = key.split(" ", 5)[:5]
            self._context.note(
                "site",
                key=key,
                use=use,
                span=[*map(int, span)],
                stack=self._passed.stacks.get(key) or stack_of(sys._getframe()),
            )
            if key in self._not_only_sets:
                self._context.note("mixed", key=key)
        samples, sample = self._samples[key], checksum(natural)
        if len(samples) < _MOST_SAMPLES and sample not in samples:
            samples.add(sample)
            self._context.note("sample", key=key, sample=sample)

    def _note_sort_keys(self, key: str, members: list[Any]) -> None:
        """Note the keys by which a patch could sort these members."""
        choices = sort_keys(members)
        if (key, *choices.items()) not in self._sort_keys:
            self._sort_keys.add((key, *choices.items()))
            self._context.note("sort keys", key=key, choices=choices)

    def _note_shared(self, first: str, key: str) -> None:
        """Note that `key` uses a value for which the site `first` answers."""
        if self._takes_notes and first != key and (first, key) not in self._shared:
            self._shared.add((first, key))
            self._context.note("shared", key=first, other=key)

    def _note_other_type(self, key: str) -> None:
        """Note that a site may get other things than sets, which a patch must leave alone."""
        if key not in self._not_only_sets:
            self._not_only_sets.add(key)
            if key in self._samples:
                self._context.note("mixed", key=key)

    def _in_order(self, key: str, value: Any, *, whole: bool = True) -> list[Any]:
        """Return a set's members in this site's order. `whole` is False for a nested set."""
        members = list(value)
        summaries = [summarize(member) for member in members]
        self._note_sample(key, "\0".join(summaries))
        if whole and self._takes_notes:
            self._note_sort_keys(key, members)
        order = sorted(range(len(members)), key=summaries.__getitem__)
        if key in self._context.free:
            order.reverse()
            if salt := self._shuffle:
                order.sort(
                    key=lambda index: sha256(ascii((salt, key, summaries[index])).encode()).digest()
                )
        return [members[index] for index in order]

    def argument(self, key: str, value: Any, received: bool) -> Any:
        """Remember that a set was passed here, and return the value unchanged."""
        if _is_set(value):
            self._passed.add(key, value, received=received)
        else:
            self._note_other_type(key)
        return value

    def iterate(self, key: str, value: Any, received: bool) -> Any:
        """Return a set in order. One that a caller supplied is ordered as that caller's site."""
        if not _is_set(value):
            self._note_other_type(key)
            return value
        if len(value) < 2:
            return value
        source = self._passed.source_of(key, value) if received else key
        if source != key:
            self._note_sample(key, "")
            self._note_shared(source, key)
        elif received:  # The patch must go here, where other callers may supply a list.
            self._note_other_type(key)
        return _OrderedSet(self._in_order(source, value))

    def show(self, key: str, value: Any, received: bool) -> Any:
        """Return a value that is about to become text, with every set in it in order."""
        return self._with_ordered_sets(key, self.iterate(key, value, received), _DEEPEST)

    def _with_ordered_sets(self, key: str, value: Any, depth: int) -> Any:
        """Return a copy whose nested sets are in order, or the value itself if it has none."""
        kind = type(value)
        if _is_set(value) and len(value) > 1:
            return _OrderedSet(self._in_order(key, value, whole=False))
        if not depth or kind not in (list, tuple, dict):
            return value
        old = list(value.values() if kind is dict else value)
        new = [self._with_ordered_sets(key, item, depth - 1) for item in old]
        if all(before is after for before, after in zip(old, new, strict=True)):
            return value
        return dict(zip(value, new, strict=True)) if kind is dict else kind(new)

    def pop(self, key: str, value: Any) -> Any:
        """Return an object whose `pop` removes the set's first member in order."""
        if not _is_set(value) or len(value) < 2:
            return value
        first = self._in_order(key, value)[0]
        return SimpleNamespace(pop=lambda: value.remove(first) or first)

    def text(self, key: str, value: Any) -> Any:
        """Return a text with a fixed digit in the place of each address."""
        if type(value) is not str or not (addresses := ADDRESS.findall(value)):
            return value
        self._note_sample(key, " ".join(addresses))
        # One digit is too short to be taken for an address at a later site.
        return ADDRESS.sub("1" if key in self._context.free else "0", value)

    def print(self, key: str, value: Any) -> Any:
        """Return an argument of `print` as text without addresses."""
        return self.text(key, str(value))

    def number(self, key: str, function: Any) -> Any:
        """Return a replacement for `id` or `hash` whose results are the same in every run."""
        if function is not id and function is not hash:
            return function
        return lambda value: self._number(key, function, value)

    def _number(self, key: str, function: Callable[[Any], int], value: object) -> int:
        """Return the fixed number of a value.

        The site that asks first decides, so that a table filled at one site can be read at another.
        """
        real = function(value)
        self._note_sample(key, str(real))
        if (function, real) not in self._numbers:
            self._counts[key] += 1
            number = checksum(key) << 15 ^ self._counts[key] * 17
            given = number ^ _ALL_BITS if key in self._context.free else number
            # The value is kept, or its address would be used again.
            self._numbers[function, real] = (key, given, value)
        first, number, _ = self._numbers[function, real]
        self._note_shared(first, key)
        return number


def install(context: ExperimentContext, method: Ordering) -> None:
    """Install the helpers, and have the loader rewrite every suspect module from now on."""
    sites, loader = _OrderSites(context, method.shuffle), context.loader
    for use in ("argument", "iterate", "show", "pop", "text", "print", "number"):
        set_helpers({use: getattr(sites, use)})

    def build(source: str, path: str) -> CodeType:
        tree = with_sites(ast.parse(source, path), portable(path))
        shown = context.boot.audited.get(realpath(path))
        if shown is None:
            return compile(tree, path, "exec", dont_inherit=True)
        return instrumented(tree, path, shown, Instruments(context.boot.probes != "none", traced))

    def rewrite(source: str, path: str) -> CodeType | None:
        if not is_suspect(path):
            return None
        try:
            return loader.cache.get(source, path, f"sites {traced}", lambda: build(source, path))
        except RecursionError:
            return None

    traced = context.is_worker and context.boot.kind == "test"
    loader.rewrite = rewrite
