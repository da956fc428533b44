"""Reads and edits the statements of a draft.

Each is kept as text. One that ends in a colon opens a `with` around all that follow.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from mregtest.interpreter.rewriter import Function


def opens_block(statement: str) -> bool:
    return statement.endswith(":")


@lru_cache(maxsize=4096)
def parsed(statement: str) -> ast.stmt:
    """Return a statement's tree, which is shared and must not be changed."""
    return ast.parse(f"{statement} pass" if opens_block(statement) else statement).body[0]


def with_node(statement: str, node: ast.expr, text: str) -> str:
    """Return the statement with other text in the place of one node of its tree."""
    lines = statement.encode().split(b"\n")
    before = [*lines[: node.lineno - 1], lines[node.lineno - 1][: node.col_offset]]
    last = node.end_lineno or node.lineno
    after = [lines[last - 1][node.end_col_offset :], *lines[last:]]
    return b"\n".join(before).decode() + text + b"\n".join(after).decode()


def expressions(node: ast.AST) -> Iterator[ast.expr]:
    """Yield the expressions that may be edited, the outer ones first."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.JoinedStr) or child is getattr(node, "annotation", None):
            continue
        if _is_path(child):
            continue  # Another path would lead to nothing, or to files that come and go.
        if isinstance(child, ast.expr) and not isinstance(getattr(child, "ctx", 0), ast.Store):
            yield child
        yield from expressions(child)


def _is_path(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(op=ast.Div(), right=ast.Constant(str())):
            return True
        case ast.Call(function):
            return ast.unparse(function).endswith(("Path", "path.join", "osp.join", "open"))
    return False


def value_of(statement: str) -> ast.expr | None:
    """Return what a statement computes, if it is an expression or an assignment."""
    node = parsed(statement)
    return node.value if isinstance(node, ast.Expr | ast.Assign) else None


def expression_of(statement: str) -> str:
    """Return what a statement computes, without the name that it gives to that."""
    value = value_of(statement)
    return ast.unparse(value) if value else statement


def receiver_of(statement: str) -> str:
    """Return the variable on which a statement makes its calls."""
    found = re.search(r"(?:self\.)?\w+(?=\.)", expression_of(statement))
    return found[0] if found else ""


def calls_in(statement: str) -> list[ast.Call]:
    """Return the calls that a statement makes itself, the outermost first."""
    value = value_of(statement)
    return [node for node in ast.walk(value) if isinstance(node, ast.Call)] if value else []


def target_of(statement: str) -> str | None:
    """Return the one name that a statement assigns, if it is such an assignment."""
    match parsed(statement):
        case ast.Assign(targets=[ast.Name(name)]):
            return name
    return None


def names_in(node: ast.AST) -> set[str]:
    """Return the names that a node reads or binds. An attribute of `self` counts as a name."""
    names = {one.id for one in ast.walk(node) if isinstance(one, ast.Name)} - {"self"}
    own = (one for one in ast.walk(node) if isinstance(one, ast.Attribute))
    attributes = {f"self.{one.attr}" for one in own if getattr(one.value, "id", "") == "self"}
    return names | attributes | bound_in(node)


def bound_in(node: ast.AST) -> set[str]:
    """Return the names that a statement binds in its own scope."""
    if isinstance(node, Function | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {(node.asname or node.name).partition(".")[0]}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, ast.comprehension | ast.Lambda):
        return set()
    return set().union(*map(bound_in, ast.iter_child_nodes(node)))


def renamed(statement: str, names: Mapping[str, str]) -> str:
    tree = ast.parse(statement)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return ast.unparse(tree)
