"""The `classic` pack: plain changes to comparisons, arithmetic, logic, constants and statements."""

from collections.abc import Iterator
from typing import TypeVar

import libcst as cst

from mregtest import Site, operator
from mregtest_mutators.syntax import (
    ancestors,
    callee,
    is_literal,
    is_name,
    last_name,
    passed_to,
    positional,
    target_of,
    with_value,
    without,
)

_T = TypeVar("_T")


def _both_ways(*pairs: tuple[_T, _T]) -> dict[_T, _T]:
    """Return a table that maps each side of each pair to the other."""
    return {**dict(pairs), **{second: first for first, second in pairs}}


_COMPARISONS: dict[type, type] = _both_ways(
    (cst.LessThan, cst.LessThanEqual),
    (cst.GreaterThan, cst.GreaterThanEqual),
    (cst.Equal, cst.NotEqual),
    (cst.Is, cst.IsNot),
    (cst.In, cst.NotIn),
)
_ARITHMETIC: dict[type, type] = {
    **_both_ways((cst.Add, cst.Subtract), (cst.Multiply, cst.Divide), (cst.BitAnd, cst.BitOr)),
    **_both_ways((cst.LeftShift, cst.RightShift)),
    cst.FloorDivide: cst.Divide,
    cst.Modulo: cst.FloorDivide,
    cst.Power: cst.Multiply,
    cst.BitXor: cst.BitAnd,
}
_OPPOSITE_METHODS = _both_ways(
    *(("lower", "upper"), ("lstrip", "rstrip"), ("find", "rfind"), ("ljust", "rjust")),
    *(("startswith", "endswith"), ("partition", "rpartition")),
)
_OPPOSITE_BUILTINS = _both_ways(("min", "max"), ("any", "all"))
_TYPE_MAKERS = {"TypeVar", "ParamSpec", "TypeVarTuple", "NewType"}
_TYPE_MODULES = ("typing.", "typing_extensions.", "collections.abc.")
_METADATA = ("version", "author", "maintainer", "email", "copyright", "license", "description")
_DECLARED_NAMES = [f"__{name}__" for name in ("all", "slots", "credits", "title", *_METADATA)]


def _swapped(old: cst.CSTNode, kind: type) -> cst.CSTNode:
    """Return an operator node of class `kind`, with the whitespace of `old`."""
    spaces = {side: getattr(old, side) for side in ("whitespace_before", "whitespace_after")}
    new: cst.CSTNode = kind(**spaces)
    return new


def _is_type(node: cst.CSTNode, site: Site) -> bool:
    """Return True for a generic type such as `Literal["a"]`."""
    generic = site.resolve(node.value) if type(node) is cst.Subscript else None
    return generic is not None and generic.startswith(_TYPE_MODULES)


def _is_declaration(node: cst.CSTNode, site: Site) -> bool:
    """Return True for code in a type, an export list, metadata or the main guard.

    These describe the program, and are no part of its logic.
    """
    child = node
    for parent in ancestors(child, site):
        if type(parent) is cst.Call and last_name(parent) in (*_TYPE_MAKERS, "cast"):
            if last_name(parent) != "cast" or child is parent.args[0]:
                return callee(parent, site).startswith("typing")
        elif type(parent) is cst.Comparison and is_name(parent.left, "__name__"):
            return True
        elif (target := target_of(parent)) is not None:
            return is_name(target, *_DECLARED_NAMES) or _is_type(child, site)
        elif _is_type(parent, site):
            return True
        elif type(parent) is cst.IndentedBlock:
            break
        child = parent
    return False


@operator(
    "comparison",
    matches=cst.Comparison,
    axes=(),
    examples={
        "a < b": "a <= b",
        "a == b not in c": ["a != b not in c", "a == b in c"],
        "__name__ == '__main__'": [],
    },
)
def comparison(node: cst.Comparison, site: Site) -> Iterator[cst.CSTNode]:
    """A comparison moves its boundary or is negated."""
    if is_name(node.left, "__name__"):
        return
    for changed in node.comparisons:
        kind = _COMPARISONS[type(changed.operator)]
        new = changed.with_changes(operator=_swapped(changed.operator, kind))
        yield node.with_changes(
            comparisons=[new if part is changed else part for part in node.comparisons]
        )


@operator(
    "arithmetic",
    matches=(cst.BinaryOperation, cst.AugAssign, cst.UnaryOperation),
    axes=(),
    examples={
        "a + b": "a - b",
        "a / b ** c": ["a * b ** c", "a / (b * c)"],
        "n += step": ["n -= step", "n = step"],
        "-x": "x",
        "'%s' % name": [],
    },
)
def arithmetic(
    node: cst.BinaryOperation | cst.AugAssign | cst.UnaryOperation, site: Site
) -> Iterator[cst.CSTNode]:
    """An arithmetic or bitwise operator becomes its counterpart."""
    if isinstance(node, cst.UnaryOperation):
        if isinstance(node.operator, cst.Minus | cst.BitInvert):
            yield node.expression
    elif isinstance(node, cst.AugAssign):
        plain = getattr(cst, type(node.operator).__name__.removesuffix("Assign"))
        if plain in _ARITHMETIC:
            kind = getattr(cst, _ARITHMETIC[plain].__name__ + "Assign")
            yield node.with_changes(operator=_swapped(node.operator, kind))
        yield cst.Assign([cst.AssignTarget(node.target)], node.value)
    elif type(node.operator) in _ARITHMETIC and not any(
        isinstance(side, cst.BaseString) for side in (node.left, node.right)
    ):
        yield node.with_changes(operator=_swapped(node.operator, _ARITHMETIC[type(node.operator)]))


@operator(
    "boolean",
    matches=(cst.BooleanOperation, cst.UnaryOperation, cst.If, cst.IfExp),
    axes=(),
    examples={
        "a and b": "a or b",
        "not a": "a",
        "if ready: go()": "if not ready: go()",
        "a if b else c": "a if not b else c",
    },
)
def boolean(
    node: cst.BooleanOperation | cst.UnaryOperation | cst.If | cst.IfExp, site: Site
) -> Iterator[cst.CSTNode]:
    """`and` and `or` change places, or a condition is negated."""
    if isinstance(node, cst.BooleanOperation):
        kind = cst.Or if isinstance(node.operator, cst.And) else cst.And
        yield node.with_changes(operator=_swapped(node.operator, kind))
    elif isinstance(node, cst.UnaryOperation):
        if isinstance(node.operator, cst.Not):
            yield node.expression
    elif (
        isinstance(node.test, cst.Name | cst.Attribute | cst.Call | cst.Subscript)
        and last_name(node.test) != "TYPE_CHECKING"
        and not is_literal(node.test)
    ):
        yield node.with_changes(test=cst.UnaryOperation(cst.Not(), node.test))


@operator(
    "constant",
    matches=(cst.Integer, cst.Float, cst.SimpleString, cst.Name),
    axes=(),
    examples={
        "n = 0x10": "n = 17",
        "x = 0.5": "x = 1.5",
        "on = True": "on = False",
        "s = 'ab'": ["s = 'XXabXX'", "s = 'AB'"],
        "__all__ = ['a']": [],
        "__version__ = '1.0'": [],
        "from typing import Optional\nMaybe = Optional['Node']": [],
        "def f(x: 'int'):\n    'Docs.'": [],
    },
)
def constant(
    node: cst.Integer | cst.Float | cst.SimpleString | cst.Name, site: Site
) -> Iterator[cst.CSTNode]:
    """A number grows by one, a truth value flips, or a string changes."""
    if type(node) is cst.Name and node.value not in ("True", "False"):
        return
    if _is_declaration(node, site):
        return
    if isinstance(node, cst.Name):
        yield cst.Name(str(node.value == "False"))
    elif isinstance(node, cst.SimpleString):
        opening, text = node.prefix + node.quote, node.raw_value
        yield cst.SimpleString(f"{opening}XX{text}XX{node.quote}")
        if "\\" not in text and text.isascii():
            other = text.upper() if text.islower() else text.lower()
            yield cst.SimpleString(opening + other + node.quote)
    elif (value := node.evaluated_value) + 1 != value and value < 10**100:
        yield type(node)(repr(value + 1))


@operator(
    "return-value",
    matches=(cst.Return, cst.Lambda),
    axes=(),
    examples={
        "def f(): return x": "def f(): return None",
        "lambda: x": "lambda: None",
        "def f(): return None": [],
    },
)
def return_value(node: cst.Return | cst.Lambda, site: Site) -> Iterator[cst.CSTNode]:
    """A function returns None in place of its result."""
    field = "value" if isinstance(node, cst.Return) else "body"
    if (result := getattr(node, field)) is not None and not is_name(result, "None"):
        spaced = {"whitespace_after_return": cst.SimpleWhitespace(" ")} if field == "value" else {}
        yield node.with_changes(**{field: cst.Name("None")}, **spaced)


@operator(
    "statement",
    matches=(cst.Expr, cst.Raise, cst.Del, cst.Break, cst.Continue, cst.Assign, cst.AnnAssign),
    axes=(),
    examples={
        "items.append(x)": "pass",
        "total = a": "total = None",
        "total = None": "total = ''",
        "for x in xs: break": "for x in xs: continue",
        "raise Full": "pass",
    },
)
def statement(node: cst.BaseSmallStatement, site: Site) -> Iterator[cst.CSTNode]:
    """A statement is removed, an assignment loses its value, or `break` and `continue` swap."""
    if isinstance(node, cst.Assign | cst.AnnAssign):
        target, value = target_of(node), node.value
        is_type = isinstance(value, cst.Call) and last_name(value) in _TYPE_MAKERS
        is_unpacked = isinstance(target, cst.Tuple | cst.List)
        if value and not (is_type or is_unpacked or _is_declaration(value, site)):
            empty = cst.SimpleString("''") if is_name(value, "None") else cst.Name("None")
            yield node.with_changes(value=empty)
    elif isinstance(node, cst.Break | cst.Continue):
        yield cst.Continue() if isinstance(node, cst.Break) else cst.Break()
    elif not isinstance(node, cst.Expr) or isinstance(node.value, cst.Call | cst.Await):
        yield cst.Pass()


@operator(
    "call",
    matches=cst.Call,
    axes=(),
    examples={
        "f(a, k=b)": ["f(None, k=b)", "f(a, k=None)", "f(a)"],
        "s.lower()": "s.upper()",
        "any(xs)": "all(xs)",
    },
)
def call(node: cst.Call, site: Site) -> Iterator[cst.CSTNode]:
    """An argument becomes None or is left out, or a call becomes its opposite."""
    name, is_builtin = last_name(node), callee(node, site).startswith("builtins.")
    if name in (*_TYPE_MAKERS, "cast", "super") or (
        passed_to(node, site) and _is_declaration(node, site)
    ):
        return
    if isinstance(node.func, cst.Attribute) and name in _OPPOSITE_METHODS:
        opposite = node.func.with_changes(attr=cst.Name(_OPPOSITE_METHODS[name]))
        yield node.with_changes(func=opposite)
    elif is_builtin and name in _OPPOSITE_BUILTINS:
        yield node.with_changes(
            func=cst.parse_expression(site.use(f"builtins.{_OPPOSITE_BUILTINS[name]}"))
        )
    if is_builtin and len(node.args) == len(positional(node)) == 1:
        return  # `len(None)` and its like only crash.
    for arg in node.args:
        if not arg.star and not is_name(arg.value, "None"):
            yield with_value(node, arg, cst.Name("None"))
        if arg.keyword is not None:
            yield without(node, arg)


def mregtest_operators() -> list[object]:
    return [comparison, arithmetic, boolean, constant, return_value, statement, call]
