"""Small questions about nodes, and small edits, that many operators share."""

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
    """`c` for `a.b.c`, `a.c()` and `a["c"]`; empty for what has no name."""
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
    value = node.evaluated_value if type(node) is cst.SimpleString else None
    return value if isinstance(value, str) else None


@cache
def _split(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))


def words(node: cst.CSTNode | None) -> tuple[str, ...]:
    """The words of a node's last name, in snake or camel case."""
    return _split(last_name(node))


def last_word(node: cst.CSTNode | None) -> str:
    return "".join(words(node)[-1:])


def is_name(node: cst.CSTNode | None, *names: str) -> bool:
    return type(node) is cst.Name and node.value in names


def is_literal(node: cst.CSTNode | None) -> bool:
    if isinstance(node, cst.UnaryOperation):
        node = node.expression
    return isinstance(node, cst.BaseNumber | cst.SimpleString) or is_name(
        node, "None", "True", "False"
    )


def callee(node: cst.CSTNode | None, site: Site) -> str:
    """The dotted name of the imported or built-in function that the node calls, or empty."""
    return (site.resolve(node.func) or "") if type(node) is cst.Call else ""


def receiver(call: cst.CSTNode | None) -> cst.BaseExpression | None:
    """`x` for the method call `x.method()`."""
    if type(call) is cst.Call and type(call.func) is cst.Attribute:
        return call.func.value
    return None


def positional(call: cst.Call) -> list[cst.BaseExpression]:
    """Empty when one is starred, since their places are then unknown."""
    if any(arg.star == "*" for arg in call.args):
        return []
    return [arg.value for arg in call.args if arg.keyword is None and not arg.star]


def argument(call: cst.Call, keyword: str, index: int | None = None) -> cst.Arg | None:
    for arg in call.args:
        if arg.keyword is not None and arg.keyword.value == keyword:
            return arg
    return call.args[index] if index is not None and index < len(positional(call)) else None


def without(call: cst.Call, *dropped: cst.Arg | None) -> cst.Call:
    kept = [arg for arg in call.args if arg not in dropped]
    if not kept:
        return call.with_changes(args=(), whitespace_before_args=cst.SimpleWhitespace(""))
    last = call.args[-1]
    kept[-1] = kept[-1].with_changes(
        comma=last.comma, whitespace_after_arg=last.whitespace_after_arg
    )
    return call.with_changes(args=kept)


def with_value(call: cst.Call, changed: cst.Arg, value: cst.BaseExpression | str) -> cst.Call:
    new = changed.with_changes(value=parsed(value) if isinstance(value, str) else value)
    return call.with_changes(args=[new if arg is changed else arg for arg in call.args])


def calling(call: cst.Call, function: str) -> cst.Call:
    return call.with_changes(func=parsed(function))


def as_argument(node: cst.BaseExpression) -> cst.Arg:
    if isinstance(node, cst.Tuple | cst.GeneratorExp | cst.Yield) and not node.lpar:
        node = node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    return cst.Arg(node)


def parsed(code: str) -> cst.BaseExpression:
    return cst.parse_expression(code)


def operand(node: cst.BaseExpression, site: Site) -> str:
    """Code that is safe beside any operator."""
    return site.code(node) if node.lpar or isinstance(node, _PRIMARY) else f"({site.code(node)})"


def ancestors(node: cst.CSTNode, site: Site) -> Iterator[cst.CSTNode]:
    while (parent := site.parent(node)) is not None:
        yield parent
        node = parent


def enclosing(node: cst.CSTNode, kind: type[_Node], site: Site) -> _Node | None:
    return next((parent for parent in ancestors(node, site) if type(parent) is kind), None)


def inside(node: cst.CSTNode, kind: type[_Node], site: Site) -> list[_Node]:
    return [found for found in site.walk(node) if type(found) is kind]


def passed_to(node: cst.CSTNode, site: Site) -> cst.Call | None:
    """The call that takes the node as an argument."""
    holder = site.parent(node)
    call = site.parent(holder) if type(holder) is cst.Arg and not holder.star else None
    return call if type(call) is cst.Call else None


def method_called_on(node: cst.CSTNode, site: Site) -> str:
    holder = site.parent(node)
    if type(holder) is cst.Attribute:
        call = site.parent(holder)
        if type(call) is cst.Call and call.func is holder:
            return holder.attr.value
    return ""


def target_of(node: cst.CSTNode | None) -> cst.BaseExpression | None:
    """The one target of an assignment."""
    if type(node) is cst.Assign and len(node.targets) == 1:
        return node.targets[0].target
    return node.target if type(node) is cst.AnnAssign and node.value else None


def value_bound(binding: cst.CSTNode, site: Site) -> cst.BaseExpression | None:
    """The value that a plain assignment gives to this target."""
    holder = site.parent(binding)
    if type(holder) is cst.AssignTarget:
        holder = site.parent(holder)
    return holder.value if isinstance(holder, cst.Assign | cst.AnnAssign | cst.NamedExpr) else None


def values(node: cst.CSTNode, site: Site) -> list[cst.BaseExpression]:
    """All that is plainly assigned to a variable."""
    return [value for bound in site.bindings(node) if (value := value_bound(bound, site))]


def parameter(node: cst.CSTNode, site: Site) -> cst.Param | None:
    holders = (site.parent(bound) for bound in site.bindings(node))
    return next((holder for holder in holders if type(holder) is cst.Param), None)


def statements(block: cst.CSTNode | None) -> list[cst.CSTNode]:
    """The statements directly in a block, with lines opened up."""
    found: list[cst.CSTNode] = []
    for statement in getattr(block, "body", ()):
        found += statement.body if type(statement) is cst.SimpleStatementLine else [statement]
    return found


def same(left: cst.CSTNode | None, right: cst.CSTNode | None, site: Site) -> bool:
    if left is None or right is None or type(left) is not type(right):
        return False
    return site.code(left) == site.code(right)
