"""The ways to change one literal of a test. Each yields the text that may take a node's place."""

import ast
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy

Edit = Callable[[ast.expr], Iterator[str]]

_LARGE = 1000
_LONGEST_TEXT = 2000


def items_of(node: ast.expr) -> list[ast.AST] | None:
    """Return the items of a display, or the keywords of a call. An entry of a dict is a dict."""
    match node:
        case ast.List(elts) | ast.Tuple(elts) | ast.Set(elts):
            return None if any(isinstance(one, ast.Slice) for one in elts) else [*elts]
        case ast.Dict(keys, values):
            return [ast.Dict([key], [value]) for key, value in zip(keys, values, strict=True)]
        case ast.Call(keywords=[_, *_] as keywords):
            return [*keywords]
    return None


def _with_items(node: ast.expr, items: Sequence[ast.AST]) -> str:
    new = type(node)(**{name: getattr(node, name) for name in node._fields})
    if isinstance(new, ast.Dict):
        new.keys, new.values = ([vars(one)[part][0] for one in items] for part in new._fields)
    else:
        setattr(new, "keywords" if isinstance(new, ast.Call) else "elts", [*items])
    return ast.unparse(new)


def _moved(item: ast.AST, direction: int) -> ast.AST:
    """Return a copy of an item that sorts after it, or with -1 before it."""
    item = deepcopy(item)

    def constants(node: ast.AST) -> Iterator[ast.Constant]:
        yield from [node] if isinstance(node, ast.Constant) else []
        for child in ast.iter_child_nodes(node):
            yield from constants(child)

    for node in constants(item):
        if isinstance(node.value, str) and "://" not in node.value:
            node.value = ("z" if direction > 0 else "A") + node.value
            break
        if isinstance(node.value, int | float) and not isinstance(node.value, bool):
            node.value += 7 * direction
            break
    return item


def reordered(node: ast.expr) -> Iterator[str]:
    if len(items := items_of(node) or []) > 1:
        yield _with_items(node, items[::-1])
    match node:
        case ast.Call(ast.Name("range")):
            yield f"list({ast.unparse(node)})[::-1]"
        case ast.Constant(str() as text) if text.isalnum() and text != text[::-1]:
            yield repr(text[::-1])
        case ast.Constant(str() as text) if "://" not in text:
            for separator in [one for one in ("\n", ",", " ") if one in text.strip()][:1]:
                yield repr(separator.join(text.strip().split(separator)[::-1]))


def retyped(node: ast.expr) -> Iterator[str]:
    """Give a list in the place of what cannot change, and an iterator in the place of a list."""
    match node:
        case ast.Tuple(elts) if items_of(node):
            yield ast.unparse(ast.List(elts))
        case ast.Call(ast.Name("range")):
            yield f"list({ast.unparse(node)})"
        case ast.List():
            yield f"iter({ast.unparse(node)})"


def extended(node: ast.expr) -> Iterator[str]:
    """Add items that are out of order, or that tie."""
    match node:
        case ast.Constant(str() as text) if {"=", ":", "\n"} & {*text} and "://" not in text:
            yield repr(f"z{text.rstrip()}\n{text}")
        case ast.Call(keywords=[*_, ast.keyword(str() as name, value)] as keywords):
            yield _with_items(node, [ast.keyword(f"z{name}", value), *keywords])
    if isinstance(node, ast.Call) or (items := items_of(node)) is None:
        return
    if not items:
        yield "{'b': 1, 'a': 2}" if isinstance(node, ast.Dict) else "['b', 'c', 'a']"
        return
    yield _with_items(node, [_moved(items[0], 1), *items, _moved(items[0], -1)])
    if not isinstance(node, ast.Dict | ast.Set):
        yield _with_items(node, [*items, items[0]])


def with_words(words: Sequence[str]) -> Edit:
    """Return the edit that adds these to a list of strings, which may have to be known names."""

    def edit(node: ast.expr) -> Iterator[str]:
        own = [getattr(one, "value", None) for one in getattr(node, "elts", ())]
        if own and all(isinstance(one, str) for one in own):
            new = [ast.Constant(word) for word in words if word not in own]
            for count in dict.fromkeys([min(len(new), 3), 1] if new else ()):
                yield _with_items(node, [*new[:count], *(items_of(node) or ())])

    return edit


def emptied(node: ast.expr) -> Iterator[str]:
    if items_of(node) and not isinstance(node, ast.Set):
        yield _with_items(node, [])


def shortened(node: ast.expr) -> Iterator[str]:
    """Drop half of the items, or one."""
    items = items_of(node) or []
    half = len(items) // 2
    fewer = [items[:half], items[half:]] if half > 1 else []
    fewer += [items[:at] + items[at + 1 :] for at in range(len(items))][:: 1 + len(items) // 5]
    yield from (_with_items(node, own) for own in fewer if own or isinstance(node, ast.Call))


def numbers(bounds: Sequence[float]) -> Edit:
    """Return the edit that pushes a number just past each of these bounds, and far out."""

    def edit(node: ast.expr) -> Iterator[str]:
        match node:
            case ast.Constant(int() | float() as old) if not isinstance(old, bool):
                near = (bound + offset for bound in bounds for offset in (1, -1))
                for new in dict.fromkeys([*near, (old or 1) * _LARGE, -old or -1, 0]):
                    if new != old:
                        yield ast.unparse(ast.Constant(new))

    return edit


def texts(change: Callable[[str], Sequence[str]]) -> Edit:
    """Return the edit that changes a string. A URL stays, so that no other host is called."""

    def edit(node: ast.expr) -> Iterator[str]:
        match node:
            case ast.Constant(str() as old) if "://" not in old and len(old) < _LONGEST_TEXT:
                yield from (repr(new) for new in change(old) if new != old)

    return edit


def other_value(node: ast.expr) -> Iterator[str]:
    if isinstance(node, ast.Constant) and (new := ast.unparse(_moved(node, 1))) != ast.unparse(
        node
    ):
        yield new
