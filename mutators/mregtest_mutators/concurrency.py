"""The operators that remove fences, or gather results in order of completion."""

from collections.abc import Iterator

import libcst as cst

from mregtest import Rewrite, Site, operator
from mregtest_mutators.flow import annotation, order_matters
from mregtest_mutators.syntax import (
    callee,
    calling,
    enclosing,
    inside,
    is_literal,
    is_name,
    last_name,
    operand,
    parsed,
    positional,
    receiver,
    same,
    statements,
    target_of,
    values,
    words,
)
from mregtest_mutators.tasks import (
    appended_as_completed,
    awaited_as_completed,
    results_as_finished,
)

_FENCE_WORDS = {
    *("generation", "gen", "epoch", "version", "term", "revision", "rev", "fence", "seq"),
    *("seqno", "incarnation", "ballot", "etag", "lease", "nonce"),
}
_EXITS = (cst.Return, cst.Continue, cst.Raise, cst.Break)


def _is_fence(comparison: cst.Comparison, site: Site) -> bool:
    """Return True if a comparison seems to reject stale work by its generation or version."""
    sides = (comparison.left, comparison.comparisons[0].comparator)
    # A constant or an imported version is a check of compatibility, not of staleness.
    if len(comparison.comparisons) > 1 or any(
        is_literal(side)
        or isinstance(side, cst.Tuple)
        or last_name(side).isupper()
        or last_name(side).startswith(("__", "Version", "parse"))
        for side in sides
    ):
        return False
    tables = [side.value for side in sides if isinstance(side, cst.Subscript)]
    is_stored = any(isinstance(side, cst.Attribute | cst.Subscript | cst.Call) for side in sides)
    named = [node for node in (*sides, *tables) if _is_named_as_a_fence(node)]
    is_own = any(is_name(part, "self") for part in site.walk(comparison))
    return is_stored and len(named) >= (1 if is_own else 2)


def _is_named_as_a_fence(node: cst.CSTNode) -> bool:
    named = [word for word in words(node) if word not in ("id", "token", "number", "num")]
    return bool(named) and named[-1].removesuffix("s") in _FENCE_WORDS


@operator(
    "drop-fence",
    matches=(cst.Comparison, cst.Call),
    axes=("schedule", "state"),
    examples={
        "if reply.epoch != self.epoch: raise Stale": "if False: raise Stale",
        "if term < self.current_term or done: raise Stale": "if False or done: raise Stale",
        "if generation == self.generation: apply()": "if True: apply()",
        "if row.version > cached.version: store(row)": "if True: store(row)",
        "if self.is_stale(reply): raise Stale": "if False: raise Stale",
        "if sys.version_info < (3, 12): raise Old": [],
        "if self.version == 2: upgrade()": [],
    },
)
def drop_fence(node: cst.Comparison | cst.Call, site: Site) -> Iterator[str]:
    """A guard against a stale generation, epoch or version lets everything through."""
    guard, is_negated = site.parent(node), False
    while isinstance(guard, cst.BooleanOperation | cst.UnaryOperation):
        is_negated ^= isinstance(guard.operator, cst.Not)
        guard = site.parent(guard)
    if not isinstance(guard, cst.If):
        return
    if isinstance(node, cst.Call):
        if words(node)[:2] in [("is", "stale"), ("is", "superseded"), ("stale",)]:
            yield "False"
    elif _is_fence(node, site):
        match node.comparisons[0].operator:
            case cst.Equal() | cst.Is():
                yield "True"
            case cst.NotEqual() | cst.IsNot():
                yield "False"
            case cst.LessThan() | cst.LessThanEqual() | cst.GreaterThan() | cst.GreaterThanEqual():
                steps = statements(guard.body)
                stores = any(isinstance(target_of(step), cst.Attribute) for step in steps)
                rejects = isinstance(steps[-1], _EXITS) and not stores
                yield str(rejects == is_negated)


def _pool_type(pool: cst.BaseExpression, site: Site) -> str:
    """Return "executor" for concurrent.futures, "pool" for multiprocessing, or else ""."""
    binders = [site.parent(site.parent(bound) or bound) for bound in site.bindings(pool)]
    makers = [
        *values(pool, site),
        *(binder.item for binder in binders if isinstance(binder, cst.WithItem)),
        pool,
    ]
    for name in [annotation(pool, site), *map(last_name, makers)]:
        if "executor" in name.lower():
            return "executor"
        if name.endswith("Pool"):
            return "pool"
    return ""


def _unordered_map(call: cst.Call, pool: cst.BaseExpression, site: Site) -> cst.Call | str | None:
    """Return a pool's `map` call rewritten to give its results in order of completion."""
    kind, operands, owner = _pool_type(pool, site), positional(call), operand(pool, site)
    if last_name(call) == "imap" and not callee(call, site).startswith("itertools"):
        return calling(call, f"{owner}.imap_unordered")
    if kind == "pool":
        unordered = calling(call, f"{owner}.imap_unordered")
        return f"{site.use('builtins.list')}({site.code(unordered)})"
    if kind == "executor" and len(operands) >= 2:
        work, *inputs = (operand(value, site) for value in operands)
        rows = f"{site.use('builtins.zip')}({', '.join(inputs)})"
        submitted = f"{owner}.submit({work}, *_args) for _args in {rows}"
        completed = f"{site.use('concurrent.futures.as_completed')}([{submitted}])"
        return f"(_done.result() for _done in {completed})"
    return None


@operator(
    "completion-order",
    matches=(cst.Call, cst.For, cst.ListComp, cst.GeneratorExp, cst.Await, cst.Assign),
    axes=("schedule", "clock"),
    examples={
        "[f.result() for f in futures]": (
            "[f.result() for f in concurrent.futures.as_completed(futures)]"
        ),
        "out = pool.imap(work, xs)": "out = pool.imap_unordered(work, xs)",
        "out = executor.map(work, xs)": (
            "out = (_done.result() for _done in concurrent.futures.as_completed("
            "[executor.submit(work, *_args) for _args in zip(xs)]))"
        ),
        "async def f(): return await asyncio.gather(*jobs)": (
            "async def f(): return [await _done for _done in asyncio.as_completed([*jobs])]"
        ),
        "async def f(): return [await job for job in jobs]": (
            "async def f(): return [await job for job in asyncio.as_completed(jobs)]"
        ),
        "async def f():\n    done, _ = await asyncio.wait(ts)\n"
        "    return [t.result() for t in ts]": (
            "async def f():\n    done, _ = await asyncio.wait(ts)\n"
            "    return [t.result() for t in done]"
        ),
        "async def f():\n    async with TaskGroup() as g:\n        ts = start(g)\n"
        "    return [t.result() for t in ts]": (
            "async def f():\n    async with TaskGroup() as g:\n        ts = start(g)\n"
            "        finished = []\n        for task in ts:\n"
            "            task.add_done_callback(finished.append)\n"
            "    return [t.result() for t in finished]"
        ),
        "out = [None] * n\nfor f in concurrent.futures.as_completed(at): out[at[f]] = f.result()": (
            "out = []\nfor f in concurrent.futures.as_completed(at): out.append(f.result())"
        ),
        "async def f(): await asyncio.gather(*jobs)": [],
        "sorted(f.result() for f in futures)": [],
    },
)
def completion_order(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode | str | Rewrite]:
    """Results are gathered in the order they finish, not the order they were asked for."""
    is_used = not isinstance(site.parent(node), cst.Expr)
    if isinstance(node, cst.Call):
        if (
            last_name(node) in ("map", "imap")
            and (pool := receiver(node))
            and is_used
            and order_matters(node, site)
        ):
            yield from filter(None, [_unordered_map(node, pool, site)])
    elif isinstance(node, cst.Assign):
        yield from appended_as_completed(node, site)
    elif isinstance(node, cst.Await):
        call = node.expression
        if (
            isinstance(call, cst.Call)
            and callee(call, site) == "asyncio.gather"
            and is_used
            and not any(arg.keyword for arg in call.args)
            and order_matters(node, site)
        ):
            jobs = ", ".join(f"{arg.star}{operand(arg.value, site)}" for arg in call.args)
            yield f"[await _done for _done in {site.use('asyncio.as_completed')}([{jobs}])]"
    elif isinstance(node, cst.For | cst.ListComp | cst.GeneratorExp):
        loop = node if isinstance(node, cst.For) else node.for_in
        waits = any(
            last_name(call) == "result"
            and same(receiver(call), loop.target, site)
            and not isinstance(site.parent(call), cst.Expr)
            for call in inside(node, cst.Call, site)
        )
        is_plain = last_name(loop.iter) != "as_completed" and not inside(node, cst.Await, site)
        function = enclosing(node, cst.FunctionDef, site)
        is_threaded = function is None or function.asynchronous is None
        if waits and is_plain and is_threaded and order_matters(loop.iter, site):
            finished = parsed(site.use("concurrent.futures.as_completed"))
            changed = loop.with_changes(iter=cst.Call(finished, [cst.Arg(loop.iter)]))
            yield changed if loop is node else node.with_changes(for_in=changed)
        elif waits and not is_threaded and order_matters(loop.iter, site):
            yield from results_as_finished(node, site)
        elif not is_threaded:
            yield from awaited_as_completed(node, site)
