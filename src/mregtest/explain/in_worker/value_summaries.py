"""Short texts for values, which depend on neither hash order nor addresses.

They run none of the user's code, and consume nothing.
"""

import io
from collections import deque
from enum import Enum
from itertools import islice
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType, WrapperDescriptorType
from typing import Any
from zlib import crc32

from mregtest.trace.encoding.addresses import ADDRESS
from mregtest.trace.encoding.raw import SCALARS, attributes_of

_LARGEST_SET = 200
_LARGEST_BUFFER = 1 << 20
_DIGESTS = frozenset({"_hashlib", "_blake2", "_md5", "_sha1", "_sha2", "_sha256"})


def checksum(text: str) -> int:
    return crc32(text.encode(errors="surrogatepass"))


def summarize(value: object, budget: int = 60) -> str:
    """Return a short text for a value. `budget` is about how many of its parts are read."""
    try:
        return _summary(value, budget)
    except Exception:  # Closed, half built, or changed by another thread.
        return type(value).__name__


def _summary(value: Any, budget: int) -> str:
    kind = type(value)
    if kind is str:
        return ADDRESS.sub("", value) if " at 0x" in value else value
    if kind in SCALARS:
        return repr(value)
    if issubclass(kind, type | FunctionType | MethodType):
        return f"{value.__module__}.{value.__qualname__}"
    if issubclass(kind, Enum):
        return f"{kind.__name__}.{value._name_}"
    if issubclass(kind, PurePath):
        return PurePath.__str__(value)
    if kind in (io.StringIO, io.BytesIO):
        return summarize(value.getvalue())
    if kind.__module__ in _DIGESTS:
        return str(value.hexdigest())
    if kind.__module__ == "numpy" and hasattr(kind, "tobytes"):
        whole = value.nbytes <= _LARGEST_BUFFER and not value.dtype.hasobject
        return f"array {value.shape} {crc32(value.tobytes()) if whole else ''}"
    if budget < 1 or issubclass(kind, ModuleType):
        return str(kind.__name__)
    return f"{kind.__name__}({','.join(_parts(value, budget))})"


def _parts(value: Any, budget: int) -> list[str]:
    """Return the summaries of a container's items or of an object's attributes."""
    kind = type(value)
    for unordered in (set, frozenset):
        if issubclass(kind, unordered):
            members: list[object] = [*islice(unordered.__iter__(value), _LARGEST_SET + 1)]
            if len(members) > _LARGEST_SET:
                return [str(unordered.__len__(value))]
            return sorted(summarize(member, budget // (len(members) + 1)) for member in members)
    if issubclass(kind, dict):
        return _ends(dict.keys(value), budget // 2) + _ends(dict.values(value), budget // 2)
    for ordered in (list, tuple, deque):
        if issubclass(kind, ordered):
            return _ends(value if kind is ordered else [*ordered.__iter__(value)], budget)
    own = attributes_of(value)
    if not own and type(kind.__repr__) is WrapperDescriptorType:
        return [summarize(repr(value))]
    # A cached hash is the one field that is expected to differ.
    return _ends([field for name, field in own.items() if "hash" not in name], budget)


def _ends(items: Any, budget: int) -> list[str]:
    """Return the length and the first and last items, since containers change at their ends."""
    half = budget // 2 + 1
    many = len(items) > 2 * half
    shown = [*islice(items, half), *islice(reversed(items), half)] if many else [*items]
    return [str(len(items)), *(summarize(item, budget // (len(shown) + 1)) for item in shown)]
