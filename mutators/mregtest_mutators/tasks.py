"""How asyncio code gathers results in order, and the operators that let go of a task."""

import ast
from collections.abc import Iterator

import libcst as cst

from mregtest import Rewrite, Site, operator
from mregtest_mutators.flow import is_local, kind_of, order_matters
from mregtest_mutators.syntax import (
    ancestors,
    callee,
    enclosing,
    imports,
    inside,
    is_name,
    last_name,
    last_word,
    method_called_on,
    parsed,
    positional,
    receiver,
    same,
    target_of,
    unused_name,
    value_bound,
    values,
    words,
)

AS_COMPLETED = ("asyncio.as_completed", "concurrent.futures.as_completed")
WAITS = ("asyncio.wait", "concurrent.futures.wait")
# To leave one of these running makes no sense, so nobody would.
_ONLY_WAITING = {"sleep", "wait", "acquire", "join", "gather", "drain", "checkpoint"}

Loop = cst.For | cst.ListComp | cst.GeneratorExp


def header_of(node: Loop) -> cst.For | cst.CompFor:
    return node if isinstance(node, cst.For) else node.for_in


def over(node: Loop, items: str, **changes: object) -> Loop:
    """Return a loop or comprehension that goes over other items."""
    changed = header_of(node).with_changes(iter=parsed(items), **changes)
    return changed if isinstance(changed, cst.For) else node.with_changes(for_in=changed)


def uses_asyncio(node: cst.CSTNode, site: Site) -> bool:
    """Return False in a file for trio or AnyIO, where asyncio's loop may not be running."""
    return not imports(node, site, "trio", "anyio", "curio", "twisted")


def awaited_as_completed(node: Loop, site: Site) -> Iterator[cst.CSTNode]:
    """Yield a loop that awaits each job in turn, changed to take them as they finish."""
    loop = header_of(node)
    awaits = [
        one for one in inside(node, cst.Await, site) if same(one.expression, loop.target, site)
    ]
    is_used = any(not isinstance(site.parent(one), cst.Expr) for one in awaits)
    is_plain = not loop.asynchronous and last_name(loop.iter) != "as_completed"
    if is_used and is_plain and order_matters(loop.iter, site) and uses_asyncio(node, site):
        jobs = site.code(loop.iter)
        if isinstance(loop.iter, cst.Tuple | cst.GeneratorExp) and not loop.iter.lpar:
            jobs = f"({jobs})"
        yield over(node, f"{site.use('asyncio.as_completed')}({jobs})")


def results_as_finished(node: Loop, site: Site) -> Iterator[cst.CSTNode | Rewrite]:
    """Yield a loop over the tasks of a `wait` or a TaskGroup, changed to lose their order."""
    loop, function = header_of(node), enclosing(node, cst.FunctionDef, site)
    if function is None or type(loop.iter) is not cst.Name:
        return
    for call in inside(function, cst.Call, site):
        if callee(call, site) in WAITS and same(
            next(iter(positional(call)), None), loop.iter, site
        ):
            if done := _done_set(call, site):
                tests = getattr(loop, "ifs", None)
                others = [test for test in tests or () if not _is_in(test, done, site)]
                yield over(node, done, **({"ifs": others} if tests else {}))
            elif not isinstance(site.parent(site.parent(call) or call), cst.Assign):
                line = enclosing(call, cst.SimpleStatementLine, site)
                if line is not None and function.asynchronous:
                    yield _in_finishing_order(node, site, before=line)
            return
    for block in inside(function, cst.With, site):
        is_group = any(last_name(item.item) == "TaskGroup" for item in block.items)
        fills = any(same(name, loop.iter, site) for name in inside(block.body, cst.Name, site))
        if is_group and fills and block not in ancestors(node, site):
            if isinstance(block.body, cst.IndentedBlock):
                yield _in_finishing_order(node, site, after=block.body.body[-1])
            return


def _done_set(wait: cst.Call, site: Site) -> str | None:
    """Return the variable `done` of `done, pending = wait(...)`, or None."""
    parent = site.parent(wait)
    match target_of(site.parent(parent) if isinstance(parent, cst.Await) else parent):
        case cst.Tuple([cst.Element(cst.Name(done)), _]) if done != "_":
            return done
    return None


def _is_in(test: cst.CompIf, collection: str, site: Site) -> bool:
    return site.code(test.test).endswith(f" in {collection}")


def _in_finishing_order(
    node: Loop, site: Site, before: cst.CSTNode | None = None, after: cst.CSTNode | None = None
) -> Rewrite:
    """Return a change that lists the tasks as they finish, and loops over that list."""
    finished, task = unused_name("finished", node, site), unused_name("task", node, site)
    listing = (
        f"{finished} = []\nfor {task} in {site.code(header_of(node).iter)}:\n"
        f"    {task}.add_done_callback({finished}.append)"
    )
    return Rewrite(
        {node: over(node, finished)},
        insert_before={before: listing} if before else {},
        insert_after={after: listing} if after else {},
    )


def appended_as_completed(step: cst.Assign, site: Site) -> Iterator[Rewrite]:
    """Yield `results[index] = value` in a loop over `as_completed`, changed to an `append`."""
    target = target_of(step)
    if not isinstance(target, cst.Subscript) or type(target.value) is not cst.Name:
        return
    loops = (outer for outer in ancestors(step, site) if isinstance(outer, cst.For))
    if any(callee(loop.iter, site) in AS_COMPLETED for loop in loops):
        match values(target.value, site):
            case [cst.BinaryOperation(cst.List(), cst.Multiply()) | cst.ListComp() as slots]:
                append = f"{target.value.value}.append({site.code(step.value)})"
                yield Rewrite({step: append, slots: "[]"})


@operator(
    "drop-await",
    matches=cst.Expr,
    axes=("schedule", "clock"),
    examples={
        "async def f(self): await self.flush()": (
            "async def f(self): asyncio.create_task(self.flush())"
        ),
        "from log import save\nasync def f(): await save()\n# file: log.py\n"
        "async def save(): ...": "from log import save\nasync def f(): asyncio.create_task(save())",
        "def f(previous): previous.result()": "def f(previous): pass",
        "async def f(previous): await previous": "async def f(previous): pass",
        "for thread in threads: thread.join()": "for thread in threads: pass",
        "async def f(self): rows = await self.fetch()": [],
        "async def f(self): await self.ready.wait()": [],
        "import trio\nasync def f(self): await self.flush()": [],
    },
)
def drop_await(node: cst.Expr, site: Site) -> Iterator[cst.CSTNode | str]:
    """A call, task or thread is left running, so the code after it no longer waits."""
    match node.value:
        case cst.Await(cst.Name() | cst.Attribute()):
            yield cst.Pass()
        case cst.Call(cst.Attribute(attr=cst.Name("result" | "join")), []):
            yield cst.Pass()
        case cst.Await(cst.Call() as call) if _can_be_a_task(call, site):
            yield f"{site.use('asyncio.create_task')}({site.code(call)})"


def _can_be_a_task(call: cst.Call, site: Site) -> bool:
    function = site.definition(call.func)
    # Any other callable may give a future, which `create_task` refuses.
    is_coroutine = (
        isinstance(function.node, ast.AsyncFunctionDef)
        if function
        else is_name(receiver(call), "self")
    )
    return is_coroutine and _ONLY_WAITING.isdisjoint(words(call)) and uses_asyncio(call, site)


def _is_task(node: cst.CSTNode, site: Site) -> bool:
    """Return True for a new task that no task group holds, or a variable that is given one."""
    return any(
        type(value) is cst.Call
        and last_name(value) in ("create_task", "ensure_future")
        and last_word(receiver(value)) not in ("group", "taskgroup", "tg")
        for value in [node, *values(node, site)]
    )


def _task_stored_by(use: cst.CSTNode, site: Site) -> cst.CSTNode | None:
    """Return `task` for `use.add(task)`, `use.append(task)` or `use[key] = task`, or None."""
    access = site.parent(use)
    step = site.parent(access) if access else None
    if isinstance(step, cst.Call) and method_called_on(use, site) in ("add", "append"):
        stored = next(iter(positional(step)), None)
    else:
        stored = value_bound(access, site) if isinstance(access, cst.Subscript) else None
    return stored if stored and _is_task(stored, site) else None


def _weak_form(value: cst.BaseExpression, variable: cst.CSTNode, site: Site) -> str | None:
    """Return the weak class to use for an empty set or dict that keeps tasks alive, or None."""
    is_empty = not (getattr(value, "args", None) or getattr(value, "elements", None))
    if not is_empty or (kind := kind_of(value, site)) not in ("set", "dict"):
        return None
    tasks = [task for use in site.reads(variable) if (task := _task_stored_by(use, site))]
    if not tasks or is_local(variable, site):
        return None
    if kind == "set":
        return "weakref.WeakSet"
    # A dict that keeps finished tasks is read for their results, which would be gone.
    methods = {method_called_on(use, site) for task in tasks for use in site.reads(task)}
    return "weakref.WeakValueDictionary" if "add_done_callback" in methods else None


@operator(
    "drop-reference",
    matches=(cst.Assign, cst.AnnAssign, cst.Expr),
    axes=("gc",),
    examples={
        "running = set()\ndef start(job): running.add(asyncio.create_task(job))": (
            "running = weakref.WeakSet()\ndef start(job): running.add(asyncio.create_task(job))"
        ),
        "kept = []\ndef start(job): kept.append(asyncio.create_task(job))": (
            "kept = []\ndef start(job): asyncio.create_task(job)"
        ),
        "def start(self): self._pump = loop.create_task(pump())": (
            "def start(self): loop.create_task(pump())"
        ),
        "def start(self): self._pump = loop.create_task(pump())\nself._pump.cancel()": [],
        "running = set()\ndef start(job): running.add(group.create_task(job))": [],
    },
)
def drop_reference(
    node: cst.Assign | cst.AnnAssign | cst.Expr, site: Site
) -> Iterator[cst.CSTNode | str]:
    """Nothing keeps a running task alive, so the cycle collector may destroy it."""
    if isinstance(node, cst.Expr):
        if last_name(node.value) == "append" and (kept := receiver(node.value)):
            tasks = {use: _task_stored_by(use, site) for use in site.reads(kept)}
            if (task := tasks.get(kept)) and all(tasks.values()) and not is_local(kept, site):
                yield site.code(task) if isinstance(task, cst.Call) else "pass"
        return
    target, value = target_of(node), node.value
    if target is None or value is None:
        return
    if isinstance(target, cst.Attribute) and _is_task(value, site):
        *_, module = ancestors(node, site)
        namesakes = (
            one for one in inside(module, cst.Attribute, site) if same(one.attr, target.attr, site)
        )
        is_read = (value_bound(one, site) in (None, one) for one in namesakes)
        # Code in other files may wait for a public one.
        if target.attr.value.startswith("_") and not any(is_read):
            yield site.code(value) if isinstance(value, cst.Call) else "pass"
    elif weak := _weak_form(value, target, site):
        yield node.with_changes(value=parsed(f"{site.use(weak)}()"))
