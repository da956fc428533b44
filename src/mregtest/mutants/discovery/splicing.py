"""Turns what an operator yields into text that can replace the original code."""

import re
import textwrap
from dataclasses import dataclass, fields

import libcst as cst

from mregtest.mutants.discovery.site import FileSite
from mregtest.mutants.discovery.syntax_tree import SyntaxTree, child_fields
from mregtest.mutants.mutant import LineEdit, Span, splice

_STATEMENTS = (cst.BaseStatement, cst.BaseSmallStatement)
_SPLICEABLE = (cst.BaseExpression, *_STATEMENTS)

# The precedence of each kind of expression, loosest first.
_BARE, _CONDITIONAL, _ATOM = 0, 1, 15
_PRECEDENCE: dict[type, int] = {
    **dict.fromkeys((cst.Tuple, cst.GeneratorExp, cst.Yield, cst.NamedExpr, cst.Lambda), _BARE),
    cst.IfExp: _CONDITIONAL,
    cst.Or: 2,
    cst.And: 3,
    cst.Not: 4,
    cst.Comparison: 5,
    cst.BitOr: 6,
    cst.BitXor: 7,
    cst.BitAnd: 8,
    **dict.fromkeys((cst.LeftShift, cst.RightShift), 9),
    **dict.fromkeys((cst.Add, cst.Subtract), 10),
    **dict.fromkeys((cst.Multiply, cst.Divide, cst.FloorDivide, cst.Modulo), 11),
    cst.MatrixMultiply: 11,
    **dict.fromkeys((cst.Plus, cst.Minus, cst.BitInvert), 12),
    cst.Power: 13,
    **dict.fromkeys((cst.Await, cst.Integer), 14),
}
_TAKES_ANY_EXPRESSION = (
    *(cst.Arg, cst.Assign, cst.AnnAssign, cst.AugAssign, cst.Return, cst.Expr, cst.Element),
    *(cst.If, cst.While, cst.For, cst.Assert, cst.Index, cst.Slice, cst.DictElement, cst.Param),
    *(cst.ListComp, cst.SetComp, cst.GeneratorExp, cst.DictComp, cst.Lambda, cst.Yield),
)
_DEPENDS_ON_ITS_PLACE = re.compile(r"\b(yield|await|async)\b|:=")


class InvalidReplacement(Exception):
    """What the operator yielded is not code of the right kind."""


@dataclass(frozen=True)
class Splice:
    """One change to a file: the node and text that are replaced, and the new text."""

    node: cst.CSTNode
    span: Span
    original: str
    replacement: str
    other_edits: tuple[LineEdit, ...] = ()


def make_splice(site: FileSite, node: cst.CSTNode, yielded: object) -> Splice:
    """Return the change that puts `yielded` in place of `node`, or raise `InvalidReplacement`."""
    tree = site.tree
    if isinstance(yielded, cst.RemovalSentinel) and not isinstance(node, _STATEMENTS):
        node, yielded = _without(tree, node)
    node, new = _smallest_change(tree, node, _as_node(node, yielded))
    span = site.positions.span(node)
    line = tree.source.lines[span.line - 1]
    if isinstance(node, cst.BaseExpression):
        assert isinstance(new, cst.BaseExpression)
        text = _expression_text(tree, node, new, span)
    else:
        indent = line[: len(line) - len(line.lstrip())]
        text = _statement_text(tree, node, new, indent)
    return Splice(node, span, tree.source.at(span), text)


def _without(tree: SyntaxTree, item: cst.CSTNode) -> tuple[cst.CSTNode, cst.CSTNode]:
    """Return the node that lists an item such as an argument, and that node without the item."""
    parent = tree.parent(item)
    for name in child_fields(type(parent)) if parent else ():
        items = getattr(parent, name)
        if parent and isinstance(items, list | tuple) and item in items:
            kept = [other for other in items if other is not item]
            if kept and hasattr(item, "comma"):  # The list goes on ending as it did.
                ending = ("comma", "whitespace_after_arg", "whitespace_after_param")
                last = {part: getattr(items[-1], part) for part in ending if hasattr(item, part)}
                kept[-1] = kept[-1].with_changes(**last)
            return parent, parent.with_changes(**{name: kept})
    raise InvalidReplacement(f"a {type(item).__name__} cannot be removed from there")


def _as_node(node: cst.CSTNode, yielded: object) -> cst.CSTNode:
    """Return what an operator yielded as a node. Several statements come back as a module."""
    if isinstance(yielded, cst.CSTNode):
        return yielded
    if isinstance(yielded, cst.RemovalSentinel) and isinstance(node, _STATEMENTS):
        return cst.Pass()
    if isinstance(yielded, cst.FlattenSentinel):
        return cst.Module([_as_line(statement) for statement in yielded.nodes])
    if not isinstance(yielded, str):
        raise InvalidReplacement(f"{yielded!r} is neither a libcst node nor source text")
    try:
        if isinstance(node, _STATEMENTS):
            return cst.parse_module(textwrap.dedent(yielded) if yielded[:1] == " " else yielded)
        return _without_parentheses(cst.parse_expression(f"({yielded})"))
    except (cst.ParserSyntaxError, cst.CSTValidationError) as error:
        raise InvalidReplacement(f"{yielded!r} does not parse") from error


def _without_parentheses(node: cst.BaseExpression) -> cst.BaseExpression:
    if isinstance(node, cst.Tuple) and not node.elements:
        return cst.Tuple([])
    return node.with_changes(lpar=(), rpar=())


def _as_line(node: cst.CSTNode) -> cst.SimpleStatementLine | cst.BaseCompoundStatement:
    """Wrap a node as a statement that stands on a line of its own."""
    if isinstance(node, cst.BaseExpression):
        node = cst.Expr(node)
    if isinstance(node, cst.BaseSmallStatement):
        return cst.SimpleStatementLine([node.with_changes(semicolon=cst.MaybeSentinel.DEFAULT)])
    if isinstance(node, cst.SimpleStatementLine):
        return node.with_changes(trailing_whitespace=cst.TrailingWhitespace())
    if isinstance(node, cst.BaseCompoundStatement):
        return node
    raise InvalidReplacement(f"a {type(node).__name__} cannot stand for a statement")


def _smallest_change(
    tree: SyntaxTree, node: cst.CSTNode, new: cst.CSTNode
) -> tuple[cst.CSTNode, cst.CSTNode]:
    """Return the smallest whole expression or statement that changes, and its replacement."""
    parent = tree.parent(node)
    if isinstance(node, cst.BaseExpression):
        if isinstance(new, cst.BaseExpression):
            return node, new
        if isinstance(parent, cst.Expr):
            return parent, new
        raise InvalidReplacement(f"a {type(new).__name__} cannot stand for an expression")
    if not isinstance(node, _STATEMENTS):
        enclosing = next(
            (ancestor for _, ancestor in tree.lineage(node) if isinstance(ancestor, _SPLICEABLE)),
            None,
        )
        if enclosing is None:
            raise InvalidReplacement("a whole module cannot be replaced")
        changed = enclosing.deep_replace(node, new)
        assert isinstance(changed, cst.CSTNode)
        return enclosing, changed
    best: tuple[cst.CSTNode, cst.CSTNode] = node, new
    while not isinstance(node, cst.BaseExpression) and (step := _only_change(node, new)):
        node, new = step
        kind = cst.BaseExpression if isinstance(node, cst.BaseExpression) else _STATEMENTS
        if isinstance(node, kind) and isinstance(new, kind):
            best = node, new
    return best


def _only_change(old: cst.CSTNode, new: cst.CSTNode) -> tuple[cst.CSTNode, cst.CSTNode] | None:
    """Return the old and new child if two nodes differ in exactly one child, or else None."""
    if type(old) is not type(new):
        return None
    changes = []
    for field in fields(old):
        before, after = getattr(old, field.name), getattr(new, field.name)
        if isinstance(before, list | tuple) and len(before) == len(after):
            changes += [pair for pair in zip(before, after, strict=True) if pair[0] is not pair[1]]
        elif before is not after:
            changes.append((before, after))
    if len(changes) == 1 and all(isinstance(side, cst.CSTNode) for side in changes[0]):
        return changes[0]
    return None


def _precedence(node: cst.BaseExpression) -> int:
    return _PRECEDENCE.get(type(getattr(node, "operator", node)), _ATOM)


def _expression_text(
    tree: SyntaxTree, node: cst.BaseExpression, new: cst.BaseExpression, span: Span
) -> str:
    """Return the code of `new`, in parentheses if the place of `node` needs them."""
    if new.lpar and new.lpar is node.lpar:  # The parentheses lie outside the span, so they stay.
        new = _without_parentheses(new)
    text = tree.module.code_for_node(new)
    if "\n" in text:
        text = _indented(tree, [_as_line(new)], _block_indent(tree, node))
    if node.lpar or new.lpar:
        return text
    parent, precedence = tree.parent(node), _precedence(new)
    if precedence == _BARE:
        fits = type(new) is type(node)
    elif type(parent) in _TAKES_ANY_EXPRESSION:
        fits = True
    elif type(parent) is cst.CompFor:
        fits = precedence > _CONDITIONAL
    else:
        fits = precedence >= _precedence(node) > _BARE or (
            precedence >= _PRECEDENCE[cst.Integer]
            and type(parent) is not cst.Attribute
            and type(new) is not cst.Await
        )
    before = tree.source.lines[span.line - 1][: span.column][-1:]
    after = tree.source.lines[span.end_line - 1][span.end_column :][:1]
    joins_next_token = any(
        re.fullmatch(r"\w[\w'\"]|\w\w", pair) for pair in (before + text[0], text[-1] + after)
    )
    doubles_brace = type(parent) is cst.FormattedStringExpression and text[0] == "{"
    breaks_line = "\n" in text and not compiles(f"async def _(): _ = {text}")
    return text if fits and not (joins_next_token or doubles_brace or breaks_line) else f"({text})"


def _block_indent(tree: SyntaxTree, node: cst.CSTNode) -> str:
    """Return the indentation of the block that holds `node`."""
    blocks = [
        ancestor
        for _, ancestor in tree.lineage(node)
        if isinstance(ancestor, cst.IndentedBlock | cst.Match)
    ]
    return "".join(block.indent or tree.module.default_indent for block in reversed(blocks))


def _statement_text(tree: SyntaxTree, node: cst.CSTNode, new: cst.CSTNode, indent: str) -> str:
    """Return the code of `new`, laid out to stand where the statement `node` stood."""
    parts = list(new.body) if isinstance(new, cst.Module) else [new]
    *earlier, last = parts or [cst.Pass()]
    # A comment after the last line lies outside the span, so it stays where it is.
    lines = [part if type(part) is cst.SimpleStatementLine else _as_line(part) for part in earlier]
    lines.append(_as_line(last))
    lines[0] = lines[0].with_changes(leading_lines=())
    indent = indent.rpartition("\f")[2]
    parent = tree.parent(node)
    if isinstance(parent, cst.If) and parent.orelse is node:
        if len(lines) == 1 and isinstance(lines[0], cst.If):
            return "el" + _indented(tree, lines, indent)
        indent += tree.module.default_indent
        return f"else:\n{indent}{_indented(tree, lines, indent)}"
    if isinstance(parent, cst.SimpleStatementSuite) and len(lines) > 1:
        return "; ".join(_indented(tree, [line], indent) for line in lines)
    return _indented(tree, lines, indent)


def _indented(
    tree: SyntaxTree, lines: list[cst.SimpleStatementLine | cst.BaseCompoundStatement], indent: str
) -> str:
    """Return the code of statements, with every line but the first indented.

    libcst does the indenting, because only it knows which line breaks lie inside strings.
    """
    block = cst.IndentedBlock(lines, indent=indent) if indent else cst.Module(lines)
    return tree.module.code_for_node(block).strip()


def compiles(code: str) -> bool:
    try:
        compile(code, "<mutant>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    return True


def is_in_format_string(tree: SyntaxTree, node: cst.CSTNode) -> bool:
    """Return True if the node lies in a replacement field of an f-string or t-string."""
    return any(
        type(ancestor).__name__.endswith("StringExpression") for _, ancestor in tree.lineage(node)
    )


def compiles_in_place(site: FileSite, change: Splice) -> bool:
    """Return True if the file still compiles after the change.

    This compiles as little as decides it. Otherwise a long function would cost its length squared.
    """
    tree, text, node = site.tree, change.replacement, change.node
    if change.other_edits:
        whole_file = tree.source.text
        mutated = splice(whole_file, change.span, text, change.other_edits)
        return compiles(mutated) or not compiles(whole_file)
    # Removing an assignment can leave a `nonlocal` with nothing to refer to.
    has_nonlocal = cst.Nonlocal in tree.by_kind
    if text == "pass" and not has_nonlocal:
        return True
    if (
        isinstance(node, cst.BaseExpression)
        and not _DEPENDS_ON_ITS_PLACE.search(text)
        and not (has_nonlocal and ":=" in change.original)
        and not is_in_format_string(tree, node)
        and type(tree.parent(node)) is not cst.ConcatenatedString
    ):
        return compiles(f"({text})")
    span, whole = change.span, site.positions.span(tree.outermost(node))
    first = whole.line
    code = "\n".join(tree.source.lines[first - 1 : whole.end_line])
    moved = Span(span.line - first + 1, span.column, span.end_line - first + 1, span.end_column)
    # An example may be a fragment, such as a lone `return`.
    return compiles(splice(code, moved, text)) or not compiles(code)
