"""Shows encoded values as a person would write them."""

from collections.abc import Iterable, Iterator

from mregtest.trace.tree import Tree, bytes_of, entries_of, fields_of, tag_of, text_of

_BRACKETS = {"$tuple": ("(", ")"), "$set": ("{", "}"), "$frozenset": ("frozenset({", "})")}
_BARE = ("$float", "$int", "$enum", "$constant")
_ANGLED = ("$class", "$function", "$module", "$opaque", "$cycle", "$cut", "$ignored", "$digest")
_CONSTRUCTORS = {"$decimal": "Decimal", "$fraction": "Fraction", "$uuid": "UUID", "$path": "Path"}
_RECORDS = ("$object", "$dataclass", "$namedtuple", "$model", "$exception", "$custom")


def show(tree: Tree, width: int = 120) -> str:
    """Return Python-like text of at most `width` characters."""
    text = ""
    for piece in _pieces(tree, width):
        text += piece
        if len(text) > width:
            return text[: width - 3] + "..."
    return text


def _pieces(tree: Tree, width: int) -> Iterator[str]:
    """Yield the text in pieces, so that a huge value costs no more than the part that is shown."""
    tag = tag_of(tree)
    if (text := text_of(tree)) is not None:
        yield repr(text[:width])
    elif (data := bytes_of(tree)) is not None:
        yield repr(data[:width])
    elif type(tree) is list:
        yield from _listed("[", (_pieces(item, width) for item in tree), "]")
    elif (entries := entries_of(tree)) is not None:
        pairs = (_labelled(f"{show(key, width // 2 + 1)}: ", item, width) for key, item in entries)
        yield from _listed("{", pairs, "}") if width > 4 else ["{...}"]
    elif tag is None:
        yield repr(tree)
    elif tag in _BRACKETS:
        opening, closing = _BRACKETS[tag]
        if tag == "$tuple" and len(tree[tag]) == 1:
            closing = ",)"
        elif tag != "$tuple" and not tree[tag]:
            opening, closing = f"{tag[1:]}(", ")"
        yield from _listed(opening, (_pieces(item, width) for item in tree[tag]), closing)
    elif tag in _BARE and (tag != "$enum" or "$value" not in tree or "." in str(tree[tag])):
        yield str(tree[tag])
    elif tag in ("$cut", "$events") and "$digest" in tree:
        noun = "events" if tag == "$events" else "more"
        yield f"<{tree[tag]:,} {noun} with digest {tree['$digest'][:16]}>"
    elif tag in _ANGLED:
        yield f"<{tag[1:]}>" if tree[tag] is None else f"<{tag[1:]} {tree[tag]}>"
    else:
        yield from _call(tag, tree, width)


def _call(tag: str, tree: Tree, width: int) -> Iterator[str]:
    """Return the pieces of a value that is written as a call, such as `Point(x=1)`."""
    named = tag in _RECORDS or tag == "$enum"
    leading = [] if named else tree[tag] if type(tree[tag]) is list else [tree[tag]]
    arguments = [_pieces(argument, width) for argument in leading[:width]]
    if "$value" in tree:
        arguments.append(_pieces(tree["$value"], width))
    for name, item in entries_of(fields_of(tree)) or ():
        if tag == "$exception" and name == "args" and type(item) is list:
            arguments += [_pieces(argument, width) for argument in item[:width]]
        else:
            arguments.append(_labelled(f"{text_of(name) or '?'}=", item, width))
    callee = str(tree[tag]).rpartition("<locals>.")[2] if named else _CONSTRUCTORS.get(tag, tag[1:])
    return _listed(f"{callee}(", arguments, ")")


def _labelled(label: str, tree: Tree, width: int) -> Iterator[str]:
    yield label
    yield from _pieces(tree, width)


def _listed(opening: str, items: Iterable[Iterator[str]], closing: str) -> Iterator[str]:
    yield opening
    for index, item in enumerate(items):
        if index:
            yield ", "
        yield from item
    yield closing
