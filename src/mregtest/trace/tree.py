"""The JSON tree that stands for a value.

An object whose first key starts with `$` is tagged. It is a leaf (`{"$decimal":"1.50"}`), a
container (`{"$tuple":[1,2]}`) or a record, which holds a name, then perhaps the `$value` that it
wraps, then its fields (`{"$dataclass":"Point","x":1}`).
"""

import json.encoder
from binascii import a2b_base64
from typing import Any, TypeAlias

Tree: TypeAlias = Any

SEQUENCES = ("$tuple", "$set", "$frozenset")

# The `struct` code of each type of number that an array may be packed in.
PACKED_TYPES = {
    "int8": "b",
    "int16": "h",
    "int32": "i",
    "int64": "q",
    "uint8": "B",
    "uint16": "H",
    "uint32": "I",
    "uint64": "Q",
    "bool": "?",
    "float16": "e",
    "float32": "f",
    "float64": "d",
}

quote = json.encoder.encode_basestring
# JSONEncoder builds this anew for every value, which costs more than encoding a small one.
_chunks = vars(json.encoder)["c_make_encoder"](None, None, quote, None, ":", ",", *[False] * 3)


def dumps(tree: Tree) -> str:
    """Return the canonical JSON of a tree."""
    return "".join(_chunks(tree, 0))


def tag_of(tree: Tree) -> str | None:
    """Return the tag of a tagged object, such as "$tuple", or None."""
    if type(tree) is dict:
        first: str = next(iter(tree), "")
        if first.startswith("$"):
            return first
    return None


def text_of(tree: Tree) -> str | None:
    """Return the string that the tree stands for, or None if it is not one."""
    if tag_of(tree) == "$str":
        return "".join(part if type(part) is str else chr(part) for part in tree["$str"])
    return tree if type(tree) is str else None


def bytes_of(tree: Tree) -> bytes | None:
    """Return the bytes that the tree stands for, or None if it is something else."""
    tag = tag_of(tree)
    if tag == "$bytes" and (text := text_of(tree[tag])) is not None:
        return text.encode()
    return a2b_base64(tree[tag]) if tag == "$base64" else None


def entries_of(tree: Tree) -> list[tuple[Tree, Tree]] | None:
    """Return the keys and values of a dict in order, or None if the tree is not one."""
    tag = tag_of(tree)
    if tag == "$dict":
        return [(key, value) for key, value in tree[tag]]
    return list(tree.items()) if tag is None and type(tree) is dict else None


def fields_of(record: dict[str, Tree]) -> Tree:
    """Return the fields of a record, as the tree of a dict."""
    if "$fields" in record:
        return record["$fields"]
    return {name: value for name, value in record.items() if not name.startswith("$")}
