"""Takes hashes and addresses out of a run: sets get one order, and `id` and `hash` one value.

A free site gets the opposite order or value. Left to the interpreter, it could match by luck.
"""

import ast
import sys
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterator
from hashlib import sha256
from os.path import realpath
from types import CodeType, FrameType, SimpleNamespace
from typing import Any
from weakref import WeakSet

from mregtest.explain.in_worker.experiment_context import ExperimentContext
from mregtest.explain.in_worker.frames import Stack, portable, span_at, stack_of
from mregtest.explain.in_worker.native_iteration import intercept_set_iteration
from mregtest.explain.in_worker.order_sites import with_sites
from mregtest.explain.in_worker.origins import origin_of
from mregtest.explain.in_worker.set_arguments import PassedSets
from mregtest.explain.in_worker.site_log import SiteLog
from mregtest.explain.in_worker.sort_keys import sort_keys
from mregtest.explain.in_worker.value_summaries import checksum, summarize
from mregtest.interpreter.builtin_namespace import set_helpers
from mregtest.interpreter.library_files import is_suspect
from mregtest.mutants.probes.instrumentation import Instruments, instrumented
from mregtest.trace.encoding.addresses import ADDRESS
from mregtest.worker.protocol.experiments import Ordering
from mregtest.worker.protocol.requests import PlannedCall

_SETS = (set, frozenset, WeakSet)
_MOST_SAMPLES = 50
_DEEPEST = 4
_ORIGIN_FRAMES = 4  # Few, since they are recorded during imports too.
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
    return issubclass(kind, _SETS) and any(kind.__iter__ is usual.__iter__ for usual in _SETS)


class _OrderSites:
    """The helpers that `order_sites.py` inserts, as one public method for each use.

    Each takes a site's key and the value of its expression, and returns what to use in its place.
    `received` is True if the expression holds what a caller supplied.
    """

    def __init__(self, context: ExperimentContext, method: Ordering) -> None:
        self._method = method
        self._context = context
        self._log = SiteLog(context)
        self._samples: dict[str, set[int]] = {}
        self._not_only_sets: set[str] = set()
        # For each function and its real result: the first visit, the number given, and the value.
        self._numbers: dict[tuple[object, int], tuple[str, int, object]] = {}
        self._counts: Counter[str] = Counter()
        self._shared: set[tuple[str, str]] = set()
        self._passed = PassedSets(context.boot)
        self._sort_keys: set[tuple[object, ...]] = set()
        self._at_first_call: dict[str, tuple[Any, Any]] = {}

    def before_call(self, call: PlannedCall) -> None:
        """Give a repeated call the numbers of the first, so that they do not pass for state."""
        if call.name in self._at_first_call or not self._at_first_call:
            saved = self._at_first_call.setdefault(call.name, (self._numbers, self._counts))
            self._numbers, self._counts = saved[0].copy(), saved[1].copy()

    def _visit(
        self, key: str, natural: str, members: object = None, stack: Stack | None = None
    ) -> str:
        """Return the name of this visit of a site, and note what the interpreter would have given.

        Only a site where that varies is suspect.
        """
        use, *span = key.split(" ", 5)[:5]
        name = self._log.visit(
            key,
            use,
            [*map(int, span)],
            lambda: stack or stack_of(sys._getframe()),
            lambda: [] if members is None else origin_of(members),
        )
        if self._context.holds_all:
            if key not in self._samples and key in self._not_only_sets:
                self._context.note("mixed", key=key)
            samples, sample = self._samples.setdefault(key, set()), checksum(natural)
            if len(samples) < _MOST_SAMPLES and sample not in samples:
                samples.add(sample)
                self._context.note("sample", key=key, sample=sample)
        return name

    def _note_sort_keys(self, key: str, members: list[Any]) -> None:
        """Note the keys by which a patch could sort these members."""
        choices = sort_keys(members)
        if (key, *choices.items()) not in self._sort_keys:
            self._sort_keys.add((key, *choices.items()))
            self._context.note("sort keys", key=key, choices=choices)

    def _note_shared(self, visit: str, key: str) -> None:
        """Note that `key` uses a value for which a visit of another site answers."""
        is_read = self._context.holds_all and self._context.experiment.routed
        if is_read and not visit.startswith(key) and (visit, key) not in self._shared:
            self._shared.add((visit, key))
            self._context.note("shared", route=visit, stack=stack_of(sys._getframe()))

    def _note_other_type(self, key: str) -> None:
        """Note that a site may get other things than sets, which a patch must leave alone."""
        if key not in self._not_only_sets:
            self._not_only_sets.add(key)
            if key in self._samples:
                self._context.note("mixed", key=key)

    def _in_order(
        self, key: str, value: Any, *, received: bool = False, whole: bool = True
    ) -> list[Any]:
        """Return a set's members in this site's order, or in that of the caller that supplied it.

        `whole` is False if the site's expression is not the set itself.
        """
        source, stack = self._passed.source_of(key, value) if received else (key, None)
        if received and source == key:  # The patch must go here, where others may supply a list.
            self._note_other_type(key)
        base: Any = next(kind for kind in _SETS if issubclass(type(value), kind))
        members = list(base.__iter__(value))
        summaries = [summarize(member) for member in members]
        visit = self._visit(source, "\0".join(summaries), value, stack)
        self._note_shared(visit, key)
        if (whole or source != key) and self._context.holds_all:
            self._note_sort_keys(source, members)
        order = sorted(
            range(len(members)), key=summaries.__getitem__, reverse=self._method.backwards
        )
        if visit in self._context.free:
            order.reverse()
            if salt := self._method.shuffle and (self._method.shuffle, source):
                order.sort(
                    key=lambda index: sha256(ascii((*salt, summaries[index])).encode()).digest()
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
        return _OrderedSet(self._in_order(key, value, received=received))

    def native(self, value: Any, frame: FrameType) -> list[Any]:
        """Return the members of a set that C or the standard library iterates for this frame."""
        span = " ".join(map(str, span_at(frame.f_code, frame.f_lasti)))
        key = f"native {span} {portable(frame.f_code.co_filename)}"
        received = self._passed.was_passed_by(frame, value)
        return self._in_order(key, value, received=received, whole=False)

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
        visit = self._visit(key, " ".join(addresses))
        # One digit is too short to be taken for an address at a later site.
        return ADDRESS.sub("1" if visit in self._context.free else "0", value)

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
        visit = self._visit(key, str(real))
        if (function, real) not in self._numbers:
            self._counts[key] += 1
            number = checksum(key) << 15 ^ self._counts[key] * 17
            given = number ^ _ALL_BITS if visit in self._context.free else number
            # The value is kept, or its address would be used again.
            self._numbers[function, real] = (visit, given, value)
        first, number, _ = self._numbers[function, real]
        self._note_shared(first, key)
        return number


def install(context: ExperimentContext, method: Ordering) -> None:
    """Install the helpers, and have the loader rewrite every suspect module from now on."""
    sites, loader = _OrderSites(context, method), context.loader
    for use in ("argument", "iterate", "show", "pop", "text", "print", "number"):
        set_helpers({use: getattr(sites, use)})
    intercept_set_iteration(sites.native)
    context.before_call.append(sites.before_call)
    if context.experiment.routed:
        tracemalloc.start(_ORIGIN_FRAMES)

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
