"""Hides the paths that differ from run to run in the lines of a trace."""

import re
from collections.abc import Callable
from json import dumps
from os import sep
from os.path import dirname

from mregtest.worker.protocol.boot import Boot

# On Windows a path has slashes or backslashes, which JSON doubles, and `repr` doubles again.
_SEPARATOR = rb"(?:/|(?:\\\\)+)"


_REST_OF_A_PATH = rb"(?:%s[^/\\\s\"']+)*" % _SEPARATOR


def _as_encoded(path: str) -> bytes:
    """Return a path as it is spelled in the JSON of a trace."""
    return dumps(path, ensure_ascii=False)[1:-1].encode(errors="surrogatepass")


def _without_own_folders(boot: Boot) -> Callable[[bytes], bytes]:
    """Return a filter that hides mregtest's folders, and shows the project at the user's path."""
    workspace = _as_encoded(boot.workspace)
    below = _as_encoded(boot.worker_dir).removeprefix(workspace)
    own = re.compile(re.escape(workspace) + b"(?:%s)?" % re.escape(below))
    parent, outside = _as_encoded(dirname(boot.workspace)), boot.copy.outside_json
    return lambda line: outside(own.sub(b"<mregtest>", line)) if parent in line else line


def canonical_paths(boot: Boot) -> Callable[[bytes], bytes]:
    """Return a filter for trace lines that hides which of several parallel folders a run got.

    The world's own path still shows, and so does a move of the project.
    """
    actual, canonical = _as_encoded(boot.scratch), _as_encoded(boot.canonical_scratch)
    hide = _without_own_folders(boot)
    base, moved = _as_encoded(boot.copy.base), boot.world.moves_project

    def rewrite(line: bytes) -> bytes:
        line = line.replace(actual, canonical)
        return hide(line.replace(base, b"/elsewhere") if moved else line)

    return rewrite


def masked_paths(boot: Boot) -> Callable[[bytes], bytes]:
    """Return a filter for trace lines that hides temporary paths and the project's root.

    It is for tests, which were not written to keep such paths out of their results.
    """
    root = boot.copy.outside(boot.root)
    below = rb"(?:[/\\]+tmp(?:[/\\]+pytest(?:-again\d+)?)?[/\\]+[\w.-]+)?"
    masks = [_Mask(boot.scratch, b"<tmp>", below)]
    if len(root) > 4:
        masks.append(_Mask(root, b"<root>"))
    hide = _without_own_folders(boot)

    def mask(line: bytes) -> bytes:
        line = hide(line)
        for one in masks:
            if one.last_name in line:
                line = one.pattern.sub(one.replacement, line)
        return line

    return mask


def masked_as_json(mask: Callable[[bytes], bytes], data: bytes) -> bytes:
    """Apply a filter for trace lines to raw data, where no backslash of a path is doubled."""
    if sep == "/":
        return mask(data)
    return mask(data.replace(b"\\", b"\\\\")).replace(b"\\\\", b"\\")


class _Mask:
    """Replaces a folder in a trace. On Windows, what follows it is then spelled as on Linux."""

    def __init__(self, folder: str, placeholder: bytes, below: bytes = b"") -> None:
        names = [*map(_as_encoded, folder.split(sep))]
        self.last_name = names[-1]
        self._placeholder = placeholder
        separator, rest = (b"/", b"") if sep == "/" else (_SEPARATOR, _REST_OF_A_PATH)
        self.pattern = re.compile(separator.join(map(re.escape, names)) + below + b"(%s)" % rest)

    def replacement(self, found: re.Match[bytes]) -> bytes:
        return self._placeholder + (found[1] and re.sub(_SEPARATOR, b"/", found[1]))
