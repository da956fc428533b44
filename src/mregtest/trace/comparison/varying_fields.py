"""Finds the fields that differ between runs of one world, so that the rest can be compared.

A field's path starts with the name of its event and of the event's function, file or stream. It
stands for all such events, and for every item of each list on the way.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from mregtest.trace.comparison.divergence import parse_event
from mregtest.trace.tree import Tree, dumps, tag_of

Path = tuple[str, ...]
_Event = tuple[Path, Tree]

_ORDER: Path = ()  # The order of events that have different names or functions.
_ANY_ITEM = "[*]"
_OUTCOME = "outcome"


def varying_fields(traces: Iterable[Iterable[bytes]]) -> frozenset[Path]:
    first, *others = (_events(trace) for trace in traces)
    return frozenset(path for other in others for path in _differences(first, other))


def steady_part(trace: Iterable[bytes], varying: frozenset[Path]) -> list[bytes]:
    """Return the lines of a trace without these fields."""
    events = [one for one in _events(trace) if varying.isdisjoint((one[0], one[0][:1]))]
    if _ORDER in varying:
        events.sort(key=lambda event: (event[0][0] == _OUTCOME, event[0]))
    texts = (dumps([path[0], _without(payload, path, varying)]) for path, payload in events)
    return [f"{text}\n".encode(errors="backslashreplace") for text in texts]


def _events(trace: Iterable[bytes]) -> list[_Event]:
    return [
        ((name, next(iter(payload), "") if type(payload) is dict else ""), payload)
        for name, payload in filter(None, map(parse_event, trace))
    ]


def _differences(one: Sequence[_Event], other: Sequence[_Event]) -> Iterator[Path]:
    if [path for path, _ in one] != [path for path, _ in other]:
        yield _ORDER
    groups: dict[Path, tuple[list[Tree], list[Tree]]] = defaultdict(lambda: ([], []))
    for side, events in enumerate((one, other)):
        for path, payload in events:
            groups[path][side].append(payload)
    for path, (left, right) in groups.items():
        if not (left and right):
            yield path[:1]  # Its key may be what varies, as a file's name can.
        elif len(left) != len(right):
            yield path
        else:
            for pair in zip(left, right, strict=True):
                yield from _differing_parts(*pair, path)


def _differing_parts(one: Tree, other: Tree, path: Path) -> Iterator[Path]:
    if dumps(one) == dumps(other):
        return
    left, right = _parts(one), _parts(other)
    is_alike = type(one) is type(other) and [key for key, _ in left] == [key for key, _ in right]
    if not (left and is_alike):
        yield path
        return
    for (segment, old), (_, new) in zip(left, right, strict=True):
        yield from _differing_parts(old, new, (*path, segment))


def _parts(tree: Tree) -> list[tuple[str, Tree]]:
    if type(tree) is list:
        return [(_ANY_ITEM, item) for item in tree]
    parts = list(tree.items()) if type(tree) is dict else []
    # A record's private fields are in the order of their values, so one that varies moves.
    return [*parts[:1], *sorted(parts[1:])] if tag_of(tree) else parts


def _without(tree: Tree, path: Path, varying: frozenset[Path]) -> Tree:
    if path in varying:
        return {"$ignored": None}
    if not any(other[: len(path)] == path for other in varying):
        return tree
    parts = [(segment, _without(part, (*path, segment), varying)) for segment, part in _parts(tree)]
    return dict(parts) if type(tree) is dict else [part for _, part in parts] if parts else tree
