"""Small queries and edits of syntax nodes, which many operators share."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TypeVar

import libcst as cst

from mregtest import Site

_Node = TypeVar("_Node", bound=cst.CSTNode)

_PRIMARY = (
    *(cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.List, cst.ListComp, cst.Dict),
    *(cst.DictComp, cst.Set, cst.SetComp, cst.SimpleString, cst.FormattedString),
)


def last_name(node: cst.CSTNode | None) -> str:
    """Return "c" for `a.b.c`, `a.c()` and `a["c"]`, or "" for a node that has no name."""
    if type(node) is cst.Name:
        return node.value
    if type(node) is cst.Attribute:
        return node.attr.value
    if type(node) is cst.Call:
        return last_name(node.func)
    if type(node) is cst.Subscript and isinstance(index := node.slice[0].slice, cst.Index):
        return text_of(index.value) or ""
    return ""


def text_of(node: cst.CSTNode | None) -> str | None:
    """Return the value of a plain string literal, or None."""
    value = node.evaluated_value if type(node) is cst.SimpleString else None
    return value if isinstance(value, str) else None


@cache
def split_name(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))


def words(node: cst.CSTNode | None) -> tuple[str, ...]:
    """Return the words of a node's last name, in lower case, split as snake or camel case."""
    return split_name(last_name(node))


def last_word(node: cst.CSTNode | None) -> str:
    return "".join(words(node)[-1:])


def is_name(node: cst.CSTNode | None, *names: str) -> bool:
    return type(node) is cst.Name and node.value in names


def is_literal(node: cst.CSTNode | None) -> bool:
    """Return True for a number, a plain string, None, True or False."""
    if isinstance(node, cst.UnaryOperation):
        node = node.expression
    return isinstance(node, cst.BaseNumber | cst.SimpleString) or is_name(
        node, "None", "True", "False"
    )


def callee(node: cst.CSTNode | None, site: Site) -> str:
    """Return the dotted name of the imported or built-in function that the node calls, or ""."""
    return (site.resolve(node.func) or "") if type(node) is cst.Call else ""


def receiver(call: cst.CSTNode | None) -> cst.BaseExpression | None:
    """Return `x` for the method call `x.method()`, or None."""
    if type(call) is cst.Call and type(call.func) is cst.Attribute:
        return call.func.value
    return None


def positional(call: cst.Call) -> list[cst.BaseExpression]:
    """Return a call's positional arguments, or [] if a starred one hides their positions."""
    if any(arg.star == "*" for arg in call.args):
        return []
    return [arg.value for arg in call.args if arg.keyword is None and not arg.star]


def argument(call: cst.Call, keyword: str, index: int | None = None) -> cst.Arg | None:
    """Return the argument with this keyword, or else the one at this position, or None."""
    for arg in call.args:
        if arg.keyword is not None and arg.keyword.value == keyword:
            return arg
    return call.args[index] if index is not None and index < len(positional(call)) else None


def without(call: cst.Call, *dropped: cst.Arg | None) -> cst.Call:
    """Return the call without these arguments."""
    kept = [arg for arg in call.args if arg not in dropped]
    if not kept:
        return call.with_changes(args=(), whitespace_before_args=cst.SimpleWhitespace(""))
    last = call.args[-1]
    kept[-1] = kept[-1].with_changes(
        comma=last.comma, whitespace_after_arg=last.whitespace_after_arg
    )
    return call.with_changes(args=kept)


def with_value(call: cst.Call, changed: cst.Arg, value: cst.BaseExpression | str) -> cst.Call:
    """Return the call with a new value for one argument."""
    new = changed.with_changes(value=parsed(value) if isinstance(value, str) else value)
    return call.with_changes(args=[new if arg is changed else arg for arg in call.args])


def calling(call: cst.Call, function: str) -> cst.Call:
    """Return the call with the same arguments to another function."""
    return call.with_changes(func=parsed(function))


def as_argument(node: cst.BaseExpression) -> cst.Arg:
    """Wrap an expression as an argument, in parentheses if it needs them."""
    if isinstance(node, cst.Tuple | cst.GeneratorExp | cst.Yield) and not node.lpar:
        node = node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    return cst.Arg(node)


def parsed(code: str) -> cst.BaseExpression:
    return cst.parse_expression(code)


def operand(node: cst.BaseExpression, site: Site) -> str:
    """Return the node's code, in parentheses unless it is safe beside any operator."""
    return site.code(node) if node.lpar or isinstance(node, _PRIMARY) else f"({site.code(node)})"


def ancestors(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode]:
    """Yield the nodes that hold this one, innermost first."""
    while (parent := site.parent(node)) is not None:
        yield parent
        node = parent


def enclosing(node: cst.CSTNode, kind: type[_Node], site: Site) -> _Node | None:
    """Return the innermost node of this class that holds the node, or None."""
    return next((parent for parent in ancestors(node, site) if type(parent) is kind), None)


def inside(node: cst.CSTNode, kind: type[_Node], site: Site) -> list[_Node]:
    """Return the nodes of this class within the node, itself included."""
    return [found for found in site.walk(node) if type(found) is kind]


def passed_to(node: cst.CSTNode, site: Site) -> cst.Call | None:
    """Return the call that takes the node as an argument, or None."""
    parent = site.parent(node)
    call = site.parent(parent) if type(parent) is cst.Arg and not parent.star else None
    return call if type(call) is cst.Call else None


def method_called_on(node: cst.CSTNode, site: Site) -> str:
    """Return "method" if the node is the `x` of `x.method()`, or else ""."""
    parent = site.parent(node)
    if type(parent) is cst.Attribute:
        call = site.parent(parent)
        if type(call) is cst.Call and call.func is parent:
            return parent.attr.value
    return ""


def target_of(node: cst.CSTNode | None) -> cst.BaseExpression | None:
    """Return the target of an assignment that has exactly one, or None."""
    if type(node) is cst.Assign and len(node.targets) == 1:
        return node.targets[0].target
    return node.target if type(node) is cst.AnnAssign and node.value else None


def value_bound(binding: cst.CSTNode, site: Site) -> cst.BaseExpression | None:
    """Return the value that a plain assignment gives to this target, or None."""
    parent = site.parent(binding)
    if type(parent) is cst.AssignTarget:
        parent = site.parent(parent)
    return parent.value if isinstance(parent, cst.Assign | cst.AnnAssign | cst.NamedExpr) else None


def values(node: cst.CSTNode, site: Site) -> list[cst.BaseExpression]:
    """Return every value that a plain assignment gives to a variable."""
    return [value for bound in site.bindings(node) if (value := value_bound(bound, site))]


def parameter(node: cst.CSTNode, site: Site) -> cst.Param | None:
    """Return the parameter that a name stands for, or None."""
    parents = (site.parent(bound) for bound in site.bindings(node))
    return next((parent for parent in parents if type(parent) is cst.Param), None)


def statements(block: cst.CSTNode | None) -> list[cst.CSTNode]:
    """Return the statements directly in a block. A line of several gives each of them."""
    found: list[cst.CSTNode] = []
    for statement in getattr(block, "body", ()):
        found += statement.body if type(statement) is cst.SimpleStatementLine else [statement]
    return found


def same(left: cst.CSTNode | None, right: cst.CSTNode | None, site: Site) -> bool:
    """Return True if two nodes have the same class and the same code."""
    if left is None or right is None or type(left) is not type(right):
        return False
    return site.code(left) == site.code(right)


def shortened(node: cst.Tuple | cst.List) -> cst.BaseExpression:
    """Return a tuple or list without its last element."""
    *kept, last = node.elements
    comma = cst.Comma() if len(kept) == 1 and isinstance(node, cst.Tuple) else last.comma
    return node.with_changes(elements=[*kept[:-1], kept[-1].with_changes(comma=comma)])


def unused_name(wanted: str, node: cst.CSTNode, site: Site) -> str:
    """Return a name for a new variable that the node's file does not use yet."""
    *_, module = ancestors(node, site)
    taken = {name.value for name in inside(module, cst.Name, site)}
    while wanted in taken:
        wanted += "_"
    return wanted


def imports(node: cst.CSTNode, site: Site, *packages: str) -> bool:
    """Return True if the node's file imports one of these packages."""
    *_, module = ancestors(node, site)
    found = (one for one in site.walk(module) if type(one) in (cst.Import, cst.ImportFrom))
    return any(is_name(part, *packages) for statement in found for part in site.walk(statement))
