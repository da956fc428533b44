"""Finds the first place where two traces differ, and describes it in the user's terms."""

import json
from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple

from mregtest.trace.comparison.contents import (
    HIDDEN_DIFFERENCE,
    bytes_difference,
    first_difference,
    text_difference,
)
from mregtest.trace.comparison.folding import (
    Contents,
    digest_in,
    folded_events,
    nothing_kept,
    packed_difference,
    unfolded_items,
)
from mregtest.trace.display import show
from mregtest.trace.field_paths import Segment, format_path, key_segment
from mregtest.trace.lines import Divergence, FoldedDivergence
from mregtest.trace.private_names import readable, without_private_names
from mregtest.trace.secrets.redaction import redacted, redacted_text
from mregtest.trace.tree import (
    SEQUENCES,
    Tree,
    bytes_of,
    dumps,
    entries_of,
    fields_of,
    tag_of,
    text_of,
)

_ARRAYS = ("$ndarray", "$column", "$tensor")
MISSING = "<missing>"
_NO_EVENT = "<no more events>"
_WIDTH, _LEAD_IN, _LONGEST_SHOWN = 120, 30, 100_000


class _Inside(NamedTuple):
    """Two parts that hold the difference, and the segments that lead to them."""

    segments: list[Segment]
    expected: Tree
    actual: Tree


class _Found(NamedTuple):
    """The difference as text for each side, and the last segments that lead to it."""

    segments: list[Segment]
    expected: str
    actual: str


class _FoundFolded(_Found):
    """A difference that lies somewhere inside a digest."""


def first_divergence(
    expected: Iterable[bytes],
    actual: Iterable[bytes],
    *,
    run: int,
    contents: Contents = nothing_kept,
    first_event: int = 0,
) -> Divergence | None:
    """Return the first difference, or None. Only one line of each trace is held at a time."""
    event = first_event
    for old, new in zip_longest(expected, actual):
        blocks = folded_events(old), folded_events(new)
        if old != new and _as_hashed(old) != _as_hashed(new):
            inside = [block and contents(block.digest) for block in blocks]
            if inside[0] and inside[1]:
                lines = inside[0].splitlines(), inside[1].splitlines()
                return first_divergence(*lines, run=run, contents=contents, first_event=event)
            return event_divergence(old, new, run=run, event=event, contents=contents)
        event += blocks[0].events if blocks[0] else 1
    return None


def _as_hashed(line: bytes | None) -> bytes | None:
    return None if line is None else without_private_names(line.rstrip())


def event_divergence(
    expected: bytes | None,
    actual: bytes | None,
    *,
    run: int,
    event: int,
    contents: Contents = nothing_kept,
) -> Divergence:
    """Return where two events differ. None stands for a trace that has ended."""
    old = parse_event(expected and readable(expected, like=actual or b""))
    new = parse_event(actual and readable(actual))
    if old is None or new is None or old[0] != new[0]:
        name = (old or new or ("event",))[0]
        field = redacted_text(format_path(name, ()))
        return Divergence(run, event, field, _show_event(old), _show_event(new))
    # What differs is looked for in the redacted values first, so no part of a secret is shown.
    segments, found = _descend(old[0], old[1], new[1], contents, redacts=True)
    if found is None:
        segments, _ = _descend(old[0], old[1], new[1], contents, redacts=False)
        found = _Found([], *HIDDEN_DIFFERENCE)
    kind = FoldedDivergence if isinstance(found, _FoundFolded) else Divergence
    return kind(
        run, event, redacted_text(format_path(old[0], segments)), found.expected, found.actual
    )


def _descend(
    name: str, old: Tree, new: Tree, contents: Contents, *, redacts: bool
) -> tuple[list[Segment], _Found | None]:
    """Return the path to a difference, and its description unless redaction hides it."""
    segments: list[Segment] = []
    part: _Inside | _Found = _Inside([], old, new)
    while isinstance(part, _Inside):
        old, new = part.expected, part.actual
        if (
            redacts and not part.segments
        ):  # These are the whole payloads, or what a digest stood for.
            old, new = redacted(old, [name, *segments]), redacted(new, [name, *segments])
            if _same(old, new) and not _same(part.expected, part.actual):
                return segments, None
        part = _unfold(old, new, contents) or _narrow(old, new)
        segments += part.segments
    return segments, part


def _unfold(old: Tree, new: Tree, contents: Contents) -> _Inside | _Found | None:
    """Look into the digests at the top of two trees. Return None if there is none to look into."""
    tag = tag_of(old) if tag_of(old) == tag_of(new) else None
    if type(old) is list and type(new) is list:
        sides = unfolded_items(old, new, contents)
        return None if sides[0] is old and sides[1] is new else _Inside([], *sides)
    if tag in ("$dict", *SEQUENCES):
        sides = unfolded_items(old[tag], new[tag], contents)
        if sides[0] is old[tag] and sides[1] is new[tag]:
            return None
        # An entry that stands for equal ones is None, and has no place in a dict.
        kept = [side if tag != "$dict" else [*filter(None, side)] for side in sides]
        return _Inside([], {tag: kept[0]}, {tag: kept[1]})
    if tag in _ARRAYS and old[tag] == new[tag] and old.get("shape") == new.get("shape"):
        left, right = (_stored(side["$value"], contents) for side in (old, new))
        if left and right and left != right:
            indexes, *numbers = packed_difference(old[tag], old.get("shape", []), left, right)
            return _Found([*indexes], numbers[0], numbers[1])
    left, right = (_stored(side, contents) or _content(side) for side in (old, new))
    if tag == "$cut" and left and right:  # The fields of an object.
        return _Inside([], *(json.loads(readable(side, like=right))[0] for side in (left, right)))
    if "$digest" in (tag_of(old), tag_of(new)) and left is not None and right is not None:
        return _Found([], *bytes_difference(left, right))
    return None


def _stored(tree: Tree, contents: Contents) -> bytes | None:
    tree = tree["$bytes"] if tag_of(tree) == "$bytes" else tree
    digest = digest_in(tree)
    return contents(digest) if digest else None


def _is_digest(tree: Tree) -> bool:
    return tag_of(tree) == "$events" or digest_in(tree) is not None


def parse_event(line: bytes | None) -> tuple[str, Tree] | None:
    """Return the name and payload of a line of a trace, or None if there is no line."""
    if not line:
        return None
    try:
        name, payload = json.loads(line)
    except (ValueError, TypeError, RecursionError):  # A process that dies may leave half a line.
        return "event", line.decode(errors="replace")
    return str(name), payload


def _show_event(event: tuple[str, Tree] | None) -> str:
    if event is None:
        return _NO_EVENT
    return f"{redacted_text(event[0])} {show(redacted(event[1], event[:1]))}"


def _same(old: Tree, new: Tree) -> bool:
    """Return True if two trees are written alike.

    `==` alone takes 1 for True and 0.0 for -0.0, and overlooks the order of keys.
    """
    return bool(old == new) and dumps(old) == dumps(new)


def _narrow(old: Tree, new: Tree) -> _Inside | _Found:
    """Go one level into two trees that differ."""
    if _is_digest(old) or _is_digest(new):
        return _FoundFolded([], *_shown_apart(old, new))
    if (old_text := text_of(old)) is not None and (new_text := text_of(new)) is not None:
        return _Found([], *text_difference(old_text, new_text))
    if (old_data := _content(old)) is not None and (new_data := _content(new)) is not None:
        if old_data != new_data:
            return _Found([], *bytes_difference(old_data, new_data))
    elif type(old) is list and type(new) is list:
        return _in_sequences(old, new) or _whole(old, new)
    elif (old_items := entries_of(old)) is not None and (new_items := entries_of(new)) is not None:
        return _in_entries(old_items, new_items) or _whole(old, new)
    elif (tag := tag_of(old)) is not None and tag == tag_of(new):
        return _in_tagged(tag, old, new) or _whole(old, new)
    return _whole(old, new)


def _content(tree: Tree) -> bytes | None:
    """Return text or bytes as bytes, since a file may be text in one run and not in another."""
    return tree.encode(errors="surrogatepass") if type(tree) is str else bytes_of(tree)


def _whole(old: Tree, new: Tree) -> _Found:
    return _Found([], *_shown_apart(old, new))


def _shown_apart(old: Tree, new: Tree) -> tuple[str, str]:
    """Describe two trees that differ, so that the part in which they do is never cut off."""
    texts = show(old, _LONGEST_SHOWN), show(new, _LONGEST_SHOWN)
    if texts[0] == texts[1]:
        return text_difference(dumps(old), dumps(new))
    start = first_difference(*texts) - _LEAD_IN
    if start < _WIDTH - 2 * _LEAD_IN:
        return show(old, _WIDTH), show(new, _WIDTH)
    one, other = (
        f"...{text[start:][:_WIDTH]}{'...' if len(text) > start + _WIDTH else ''}" for text in texts
    )
    return one, other


def _in_tagged(tag: str, old: Tree, new: Tree) -> _Inside | _Found | None:
    if tag == "$tuple":
        return _in_sequences(old[tag], new[tag])
    if tag in ("$added", "$bytes"):
        return _Inside([], old[tag], new[tag])
    if tag in SEQUENCES and any(map(_is_digest, [*old[tag][:1], *new[tag][:1]])):
        return _FoundFolded([], *_shown_apart(old, new))
    if tag in SEQUENCES:
        return _in_sets(old[tag], new[tag])
    if tag in ("$enum", "$numpy") or not _same(old[tag], new[tag]):
        return None
    if not _same(old.get("$value"), new.get("$value")):
        shapes = old.get("shape"), new.get("shape")
        if tag in _ARRAYS and shapes[0] != shapes[1]:
            return _Found(["shape"], show(shapes[0]), show(shapes[1]))
        return _Inside([], old.get("$value"), new.get("$value"))
    fields = fields_of(old), fields_of(new)
    if tag_of(fields[0]) is None and tag_of(fields[1]) is None:
        # Private fields are in the order of their values, so one that changes may move.
        aligned = {name: fields[1][name] for name in fields[0] if name in fields[1]} | fields[1]
        fields = fields if _same(fields[0], aligned) else (fields[0], aligned)
    return None if _same(*fields) else _Inside([], *fields)


def _in_sequences(old: list[Tree], new: list[Tree]) -> _Inside | _Found | None:
    for index, (left, right) in enumerate(zip(old, new, strict=False)):
        if not _same(left, right):
            return _Inside([index], left, right)
    if len(old) == len(new):
        return None
    index = min(len(old), len(new))
    shown = [show(side[index]) if index < len(side) else MISSING for side in (old, new)]
    return _Found([index], *shown)


def _in_sets(old: list[Tree], new: list[Tree]) -> _Found | None:
    def lacking(members: list[Tree], others: list[Tree]) -> list[Tree]:
        present = set(map(dumps, others))
        return [member for member in members if dumps(member) not in present]

    gone, added = lacking(old, new), lacking(new, old)
    if gone and added:
        return _Found([], *(f"a set with {text}" for text in _shown_apart(gone[0], added[0])))
    if not gone and not added:
        return None
    texts = [
        f"a set {'with' if own else 'without'} {show([*gone, *added][0])}" for own in (gone, added)
    ]
    return _Found([], *texts)


def _in_entries(
    old: list[tuple[Tree, Tree]], new: list[tuple[Tree, Tree]]
) -> _Inside | _Found | None:
    for index, (left, right) in enumerate(zip_longest(old, new)):
        if left and right and _is_digest(left[0]) and not _same(left[0], right[0]):
            return _FoundFolded([], *_shown_apart(left[0], right[0]))
        if left is None or right is None or not _same(left[0], right[0]):
            return _in_keys(old[index:], new[index:], "..., " if index else "")
        if not _same(left[1], right[1]):
            return _Inside([key_segment(left[0])], left[1], right[1])
    return None


def _in_keys(old: list[tuple[Tree, Tree]], new: list[tuple[Tree, Tree]], before: str) -> _Found:
    """Describe two lists of entries whose first keys differ: a missing key, or another order."""
    if old and dumps(old[0][0]) not in {dumps(key) for key, _ in new}:
        return _Found([key_segment(old[0][0])], show(old[0][1]), MISSING)
    if new and dumps(new[0][0]) not in {dumps(key) for key, _ in old}:
        return _Found([key_segment(new[0][0])], MISSING, show(new[0][1]))
    keys = [[key for key, _ in side] for side in (old, new)]
    orders = [text.removeprefix("[") for text in _shown_apart(*keys)]
    return _Found([], *(f"keys in the order [{before}{order}" for order in orders))
