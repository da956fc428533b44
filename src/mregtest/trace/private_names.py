"""Private names in the trace of a test. They are shown in reports, and count in no hash.

A name is private if any of its dotted parts starts with an underscore and is no special name such
as `__init__`. It is written with `$$` in front, as a key or as the name of a class or function.
"""

import re
from functools import lru_cache

MARK = "$$"

_PRIVATE_PART = re.compile(r"(?:^|\.)_(?!_\w+__(?:\.|$))")
_NAMING_TAGS = rb"class|custom|dataclass|enum|exception|function|model|namedtuple|object|opaque"
# No key of the user's starts with `$`, and a quote inside a string follows a backslash.
_MARKED = re.compile(rb'"\$(?<=[{,]"\$)(?:\$(?=[^"]*":)|(%s)":"\$\$)([^"]*)"' % _NAMING_TAGS)


@lru_cache(maxsize=8192)
def marked_if_private(name: str) -> str:
    return MARK + name if _PRIVATE_PART.search(name) else name


def without_private_names(lines: bytes) -> bytes:
    """Return whole lines of a trace as they are hashed."""
    return _MARKED.sub(b'"$$"', lines) if b'"$$' in lines else lines


def readable(line: bytes, like: bytes = b"") -> bytes:
    """Return a line with its marks taken off.

    Private names that only `like` has stand in for those that it lacks, so that a rename does not
    show as a change.
    """
    own, others = ([found[2] for found in _MARKED.finditer(text)] for text in (line, like))
    gone = [name for name in dict.fromkeys(own) if name not in others]
    new = [name for name in dict.fromkeys(others) if name not in own]
    renamed = dict(zip(gone, new, strict=True)) if len(gone) == len(new) else {}

    def unmarked(found: re.Match[bytes]) -> bytes:
        tag = b'"$%s":' % found[1] if found[1] else b""
        return b'%s"%s"' % (tag, renamed.get(found[2], found[2]))

    return _MARKED.sub(unmarked, line)
