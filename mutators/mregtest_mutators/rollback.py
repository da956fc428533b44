"""The operator that removes the code which undoes a failed update."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.flow import is_local
from mregtest_mutators.syntax import (
    ancestors,
    callee,
    enclosing,
    inside,
    last_name,
    last_word,
    same,
    statements,
    target_of,
    values,
    words,
)

_UNDO_WORDS = {"rollback", "restore", "undo", "revert", "abort", "unwind", "refund"}
_SAVED_WORDS = {
    "old",
    "prev",
    "previous",
    "saved",
    "snapshot",
    "orig",
    "original",
    "backup",
    "before",
}


def _failure_path(node: cst.CSTNode, site: Site) -> cst.CSTNode | None:
    """Return the `except`, `finally` or `__exit__` that holds the node, or None."""
    for parent in ancestors(node, site):
        if isinstance(parent, cst.FunctionDef):
            return parent if parent.name.value in ("__exit__", "__aexit__") else None
        if isinstance(parent, cst.ExceptHandler | cst.ExceptStarHandler | cst.Finally):
            return parent
    return None


def _puts_back(target: cst.CSTNode | None, value: cst.CSTNode, site: Site) -> bool:
    """Return True if `value` seems to have been saved from `target` earlier."""
    if target is None or is_local(target, site) or not isinstance(value, cst.Name | cst.Attribute):
        return False
    parts = (part for saved in values(value, site) for part in site.walk(saved))
    return not _SAVED_WORDS.isdisjoint(words(value)) or any(
        same(part, target, site) for part in parts
    )


def _undoes(step: cst.CSTNode, path: cst.CSTNode | None, site: Site) -> bool:
    """Return True if a statement seems to undo earlier work. `path` is its `_failure_path`."""
    is_handler = isinstance(path, cst.ExceptHandler)
    if isinstance(path, cst.ExceptHandler) and last_name(path.type) == "StopIteration":
        return False
    match step:
        case cst.Expr(cst.Call() as call) | cst.Expr(cst.Await(cst.Call() as call)):
            if not _UNDO_WORDS.isdisjoint(words(call)) and callee(call, site) != "os.abort":
                is_conditional = enclosing(step, cst.If, site) is not None
                return path is not None or (is_conditional and last_word(call) != "abort")
            if path is not None and any(_SAVED_WORDS & set(words(arg.value)) for arg in call.args):
                return last_name(call) in (
                    "update",
                    "extend",
                    "setstate",
                    "seek",
                    "chdir",
                    "setattr",
                )
            takes_back = last_name(call) in ("pop", "remove", "discard", "appendleft", "unlink")
            return takes_back and is_handler and bool(inside(path or step, cst.Raise, site))
        case cst.Assign(value=value) if path is not None:
            target = target_of(step)
            if isinstance(target, cst.Tuple):
                return any(_puts_back(part.value, value, site) for part in target.elements)
            return _puts_back(target, value, site)
        case cst.AugAssign(target) | cst.Del(target) if is_handler and path is not None:
            attempt = site.parent(path)
            is_passed_on = isinstance(statements(getattr(path, "body", None))[-1], cst.Raise)
            changes = (
                inside(attempt.body, cst.AugAssign, site) if isinstance(attempt, cst.Try) else []
            )
            is_reversal = any(same(change.target, target, site) for change in changes)
            is_state = not is_local(target, site) and last_name(target) != "args"
            return is_state and (is_passed_on or is_reversal)
    return False


@operator(
    "drop-rollback",
    matches=(cst.Expr, cst.Assign, cst.AugAssign, cst.Del),
    axes=("state",),
    examples={
        "try: apply()\nexcept Error: db.rollback()": "try: apply()\nexcept Error: pass",
        "was = self.mode\ntry: apply()\nfinally: self.mode = was": (
            "was = self.mode\ntry: apply()\nfinally: pass"
        ),
        "try: send()\nexcept Full: self.n += 1; raise": "try: send()\nexcept Full: pass; raise",
        "if not ok: self.restore(saved)": "if not ok: pass",
        "try: apply()\nexcept Error: log('failed')": [],
    },
)
def drop_rollback(node: cst.BaseSmallStatement, site: Site) -> Iterator[cst.CSTNode]:
    """A failure path no longer restores what was changed, so half an update stays."""
    if _undoes(node, _failure_path(node, site), site):
        yield cst.Pass()
