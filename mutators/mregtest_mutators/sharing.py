"""The operator that makes all instances or calls share what each had to itself."""

import ast
from collections.abc import Iterator

import libcst as cst

from mregtest import Definition, Rewrite, Site, operator
from mregtest_mutators.apis import GENERATORS
from mregtest_mutators.flow import CHANGING_METHODS, is_changed, is_local
from mregtest_mutators.state import CONSTRUCTORS, CONTAINERS, function_name, is_fresh
from mregtest_mutators.syntax import (
    ancestors,
    callee,
    enclosing,
    inside,
    is_name,
    last_name,
    method_called_on,
    parsed,
    statements,
    target_of,
    unused_name,
    values,
    with_value,
    words,
)

# A library's class with such a name keeps state between calls of its methods.
_STATEFUL_WORDS = {"parser", "tokenizer", "lexer", "scanner", "visitor", "builder", "markdown"}


def _shared_default(default: cst.Name, site: Site) -> cst.BaseExpression | None:
    """Return the empty container that a function makes for a default of None, if any."""
    parameter = site.parent(default)
    if not isinstance(parameter, cst.Param):
        return None
    guards = [site.parent(use) for use in site.reads(parameter.name)]
    if not any(isinstance(guard, cst.Comparison) for guard in guards):
        return None  # `given or []` would still make a new one.
    for value in values(parameter.name, site):
        for option in (value.body, value.orelse) if isinstance(value, cst.IfExp) else (value,):
            is_plain = (
                isinstance(option, cst.List | cst.Dict) or callee(option, site) == "builtins.set"
            )
            if is_plain and is_fresh(option, site) and is_changed(parameter.name, site):
                return option
    return None


def _can_run_at_import(value: cst.BaseExpression, site: Site) -> bool:
    """Return True if all that a value names exists before the top-level statement around it."""
    *_, outermost, module = ancestors(value, site)
    assert isinstance(module, cst.Module)
    earlier = module.body[: module.body.index(outermost)]
    for name in inside(value, cst.Name, site):
        parent = site.parent(name)
        if (
            getattr(parent, "attr", None) is not name
            and getattr(parent, "keyword", None) is not name
        ):
            for bound in site.bindings(name):
                *_, statement, _ = ancestors(bound, site)
                is_conditional = isinstance(statement, cst.If | cst.Try)
                if is_local(name, site) or is_conditional or statement not in earlier:
                    return False
    return True


def _place_for_attribute(step: cst.CSTNode, name: str, site: Site) -> cst.CSTNode | None:
    """Return the statement in front of which the class can get this attribute, or None."""
    owner = enclosing(step, cst.ClassDef, site)
    if owner is None or owner.decorators or not isinstance(owner.body, cst.IndentedBlock):
        return None
    taken = {
        last_name(target_of(one) or getattr(one, "name", None)) for one in statements(owner.body)
    }
    if not taken.isdisjoint((name, "__slots__")):
        return None
    return next(one for one in owner.body.body if not isinstance(one, cst.SimpleStatementLine))


def _as_class_attribute(step: cst.Assign | cst.AnnAssign, name: str, site: Site) -> Rewrite:
    """Return the change that moves an attribute's first value from the instance to its class."""
    assert step.value
    value, owner = site.code(step.value), site.function.rpartition(".")[0].replace(".", "_")
    # Released ids come from this form of the change.
    in_globals = f"{site.use('builtins.globals')}().setdefault({f'_{owner}_{name}'!r}, {value})"
    id_from = step.with_changes(value=parsed(in_globals))
    if (place := _place_for_attribute(step, name, site)) and _can_run_at_import(step.value, site):
        declaration = {place: f"{name} = {value}\n"}
        return Rewrite({step: cst.RemoveFromParent()}, declaration, id_from=id_from)
    # The value needs the constructor's arguments, so the first instance makes it for all.
    shared = f"_shared_{name.lstrip('_')}"
    kept = f"{site.use('builtins.getattr')}(self, {shared!r}, {value})"
    assignment = f"self.{name} = {site.use('builtins.type')}(self).{shared} = {kept}"
    return Rewrite({step: assignment}, id_from=id_from)


def _changes_itself(made: Definition) -> bool:
    """Return True for a class with a method, besides its constructor, that changes `self`."""
    methods = getattr(made.node, "body", ())
    for method in (one for one in methods if getattr(one, "name", "") not in CONSTRUCTORS):
        for node in ast.walk(method):
            match node:
                case ast.Attribute(ast.Name("self"), _, ast.Store()) | ast.Subscript(
                    ast.Attribute(ast.Name("self")), _, ast.Store()
                ):
                    return True
                case ast.Attribute(ast.Attribute(ast.Name("self")), name):
                    if name in CHANGING_METHODS:
                        return True
    return False


def _is_made_for_one_call(call: cst.Call, site: Site) -> bool:
    """Return True for a new object with state, which only its function uses."""
    if not last_name(call).lstrip("_")[:1].isupper() or not function_name(call, site):
        return False
    variable = target_of(site.parent(call))
    uses = site.reads(variable) if variable and is_local(variable, site) else [call]
    stays = all(isinstance(site.parent(use), cst.Attribute) for use in uses)
    methods = {method_called_on(use, site) for use in uses} - {""}
    if not stays or not methods or methods & {"seed", "reset", "clear"}:
        return False
    if made := site.definition(call.func):
        return isinstance(made.node, ast.ClassDef) and _changes_itself(made)
    if not methods.isdisjoint(("add_argument", "add_option", "add_subparsers")):
        return False  # A parser of arguments refuses to be given the same option twice.
    return callee(call, site) in GENERATORS or not _STATEFUL_WORDS.isdisjoint(words(call))


def _made_once(call: cst.Call, site: Site) -> Rewrite:
    *_, outermost, _ = ancestors(call, site)
    name = unused_name("_" + "_".join(words(call)).upper(), call, site)
    return Rewrite({call: name}, insert_before={outermost: f"{name} = {site.code(call)}\n\n"})


@operator(
    "share-state",
    matches=(cst.Assign, cst.AnnAssign, cst.Name, cst.Call),
    axes=("state",),
    examples={
        "class A:\n    def __init__(self): self.log = []\n    def add(self): self.log.append(1)": (
            "class A:\n    log = []\n\n    def __init__(self): pass\n"
            "    def add(self): self.log.append(1)"
        ),
        "class A:\n    def __init__(self, n): self.rng = random.Random(n)": (
            "class A:\n    def __init__(self, n): self.rng = type(self)._shared_rng = "
            "getattr(self, '_shared_rng', random.Random(n))"
        ),
        "def parse(text): return Tokenizer().run(text)": (
            "_TOKENIZER = Tokenizer()\n\n\ndef parse(text): return _TOKENIZER.run(text)"
        ),
        "def f(seen=None):\n    if seen is None: seen = []\n    seen.append(1)": (
            "def f(seen=[]):\n    if seen is None: seen = []\n    seen.append(1)"
        ),
        "dataclasses.field(default_factory=list)": (
            "dataclasses.field(default_factory=lambda shared=list(): shared)"
        ),
        "class A:\n    def __init__(self): self.size = 0": [],
        "def parse(text): return Tokenizer(text).run()": [],
        "def main():\n    parser = argparse.ArgumentParser()\n    parser.add_argument('-v')": [],
    },
)
def share_state(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode | Rewrite]:
    """State of one instance or call is shared by all, as a class attribute or a global."""
    if type(node) is cst.Name:
        if node.value == "None":
            yield from filter(None, [_shared_default(node, site)])
    elif isinstance(node, cst.Call):
        for arg in node.args:
            if last_name(arg.keyword) in ("default_factory", "factory") and is_name(
                arg.value, *CONTAINERS
            ):
                yield with_value(node, arg, f"lambda shared={site.code(arg.value)}(): shared")
        if _is_made_for_one_call(node, site) and _can_run_at_import(node, site):
            yield _made_once(node, site)
    elif isinstance(target := target_of(node), cst.Attribute) and is_name(target.value, "self"):
        assert isinstance(node, cst.Assign | cst.AnnAssign)
        if (
            function_name(node, site) in CONSTRUCTORS
            and is_fresh(node.value, site)
            and (callee(node.value, site) in GENERATORS or is_changed(target, site))
        ):
            yield _as_class_attribute(node, target.attr.value, site)
