"""The operators that remove a lock or a semaphore, or hold it for less."""

from collections.abc import Iterator, Sequence

import libcst as cst

from mregtest import Rewrite, Site, operator
from mregtest_mutators.flow import CHANGING_METHODS, is_local
from mregtest_mutators.syntax import (
    callee,
    enclosing,
    inside,
    last_name,
    last_word,
    method_called_on,
    statements,
    target_of,
    values,
)

_MODULES = ("threading", "asyncio", "multiprocessing")
_LOCKS = {f"{module}.{name}" for module in _MODULES for name in ("Lock", "RLock")}
_SEMAPHORES = {f"{module}.{kind}Semaphore" for module in _MODULES for kind in ("", "Bounded")}
_LOCK_WORDS = ("lock", "rlock", "mutex", "sem", "sema", "semaphore")


def _only_holds_a_lock(item: cst.WithItem, block: cst.With, site: Site) -> bool:
    """Return True if an item is a lock or semaphore, and its block does not wait on it."""
    makers = {callee(value, site) for value in values(item.item, site)}
    is_lock = last_word(item.item) in _LOCK_WORDS or bool(makers & (_LOCKS | _SEMAPHORES))
    calls = {last_name(call) for call in inside(block, cst.Call, site)}
    return is_lock and calls.isdisjoint(("wait", "wait_for", "notify", "notify_all", "release"))


def _without_item(item: cst.WithItem, block: cst.With) -> dict[cst.CSTNode, object]:
    """Return the replacement that takes one item out of a `with`, or the `with` with its last."""
    if len(block.items) > 1:
        return {item: cst.RemoveFromParent()}
    if isinstance(block.body, cst.IndentedBlock):
        return {block: cst.Module([]).with_changes(body=block.body.body)}
    return {block: cst.FlattenSentinel(block.body.body)}


def _plain_uses(lock: cst.CSTNode, site: Site) -> list[cst.CSTNode]:
    """Return the statements that acquire and release a lock, if one function does only that."""
    steps: list[cst.CSTNode] = []
    for use in site.reads(lock):
        line = enclosing(use, cst.SimpleStatementLine, site)
        match line.body if line and method_called_on(use, site) in ("acquire", "release") else ():
            case [cst.Expr(cst.Call(args=[]) | cst.Await(cst.Call(args=[]))) as step]:
                steps.append(step)
            case _:
                return []
    return steps if len({enclosing(step, cst.FunctionDef, site) for step in steps}) == 1 else []


@operator(
    "drop-lock",
    matches=(cst.Name, cst.Attribute, cst.Call),
    axes=("schedule",),
    examples={
        "with self._lock: n += 1": "n += 1",
        "m = threading.Lock()\nwith m, open(p):\n    n += 1": (
            "m = threading.Lock()\nwith open(p):\n    n += 1"
        ),
        "async def f(self):\n    async with self.sem:\n        a()  # Why.\n        b()": (
            "async def f(self):\n    a()  # Why.\n    b()"
        ),
        "m = threading.Lock()\nm.acquire()\nn += 1\nm.release()": "m = threading.Lock()\n\nn += 1",
        "m = threading.Lock()\nif m.acquire(False): n += 1": (
            "m = threading.Semaphore(2**30)\nif m.acquire(False): n += 1"
        ),
        "with self.lock: self.lock.wait()": [],
        "with self.block: pass": [],
    },
)
def drop_lock(node: cst.BaseExpression, site: Site) -> Iterator[str | Rewrite]:
    """A lock or semaphore is no longer held, so concurrent work can interleave."""
    parent = site.parent(node)
    if type(parent) is cst.WithItem and parent.asname is None:
        block = site.parent(parent)
        assert isinstance(block, cst.With)
        if _only_holds_a_lock(parent, block, site):
            # Released ids come from this form of the change.
            id_from = f"{site.use('contextlib.nullcontext')}()"
            yield Rewrite(_without_item(parent, block), id_from=id_from)
    elif (function := callee(node, site)) in _LOCKS and (target := target_of(parent)):
        methods = {method_called_on(use, site) for use in site.reads(target)}
        if "acquire" in methods and "locked" not in methods:
            always_free = f"{site.use(function.partition('.')[0] + '.Semaphore')}(2**30)"
            removals = dict.fromkeys(_plain_uses(target, site), cst.RemoveFromParent())
            yield Rewrite(removals, id_from=always_free) if removals else always_free


def _writes_shared_data(step: cst.CSTNode, site: Site) -> bool:
    if isinstance(step, cst.Expr):
        return isinstance(step.value, cst.Call) and last_name(step.value) in CHANGING_METHODS
    target = step.target if isinstance(step, cst.AugAssign) else target_of(step)
    return target is not None and not isinstance(target, cst.Tuple) and not is_local(target, site)


def _holding(block: cst.With, body: Sequence[cst.CSTNode]) -> cst.With:
    return block.with_changes(body=cst.IndentedBlock([]).with_changes(body=body), leading_lines=())


@operator(
    "narrow-lock",
    matches=cst.With,
    axes=("schedule",),
    examples={
        "with self.lock:\n    if key not in self.seen:\n        self.seen.add(key)": (
            "if key not in self.seen:\n    with self.lock:\n        self.seen.add(key)"
        ),
        "with self.lock:\n    if self.done:\n        return\n    start()": (
            "if self.done:\n    return\nwith self.lock:\n    start()"
        ),
        "with self.lock:\n    n = self.n\n    self.n = n + 1": (
            "with self.lock:\n    n = self.n\nself.n = n + 1"
        ),
        "with self.lock:\n    self.n += 1": [],
    },
)
def narrow_lock(node: cst.With, site: Site) -> Iterator[cst.CSTNode]:
    """The check, or the last write, moves out of a locked block."""
    item, *others = node.items
    if others or item.asname or not isinstance(node.body, cst.IndentedBlock):
        return
    if not _only_holds_a_lock(item, node, site):
        return
    first, *rest = lines = node.body.body
    if isinstance(first, cst.If) and first.orelse is None:
        leaves = isinstance(statements(first.body)[-1], cst.Return | cst.Raise)
        if leaves and rest:
            yield cst.Module([]).with_changes(body=[first, _holding(node, rest)])
        elif not leaves and isinstance(first.body, cst.IndentedBlock):
            checked = first.with_changes(body=cst.IndentedBlock([_holding(node, first.body.body)]))
            after = [_holding(node, rest)] if rest else []
            yield cst.Module([checked, *after])
    if rest and _writes_shared_data(statements(node.body)[-1], site):
        yield cst.Module([]).with_changes(body=[_holding(node, lines[:-1]), lines[-1]])
