"""Lays a statement out as a formatter would: one item to a line, if it is too long for one."""

import ast
import re

from mregtest.suggest.statements import opens_block, parsed

_WIDTH = 88
_INDENT = "    "
_STRING = re.compile(r'''"""[\s\S]*?"""|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*\'''')


def laid_out(statement: str, margin: int, quote: str) -> str:
    """Return a statement for a file that has this quote, where `margin` columns lie before it."""

    def requoted(found: re.Match[str]) -> str:
        text = found[0]
        return text if {"'", '"'} & {*text[1:-1]} else quote + text[1:-1] + quote

    text = statement if opens_block(statement) else _statement(parsed(statement), _WIDTH - margin)
    return _STRING.sub(requoted, text)


def _statement(node: ast.stmt, room: int) -> str:
    text = ast.unparse(node)
    match node:
        case ast.Assert(ast.Compare(left, [ast.Eq()], [value])) if len(text) > room:
            start = f"assert {ast.unparse(left)} == "
            if len(ast.unparse(value)) < len(start) / 4 and not isinstance(left, ast.Call):
                return f"assert (\n{_inside(text.removeprefix('assert '))}\n)"
            if isinstance(left, ast.Call) and len(start) > room:
                start = f"assert {_split(left, 'assert ', room, is_split=True)} == "
            return start + _split(value, start.rpartition("\n")[2], room)
        case ast.Assign(value=value) | ast.Expr(value) if text.endswith(ast.unparse(value)):
            start = text.removesuffix(ast.unparse(value))
            return start + _split(value, start, room)
        case ast.With(body=[inner]):
            return text.partition("\n")[0] + "\n" + _inside(_statement(inner, room - len(_INDENT)))
    return text


def _split(node: ast.AST, start: str, room: int, *, is_split: bool = False) -> str:
    """Return an expression that follows `start` on its line."""
    text = ast.unparse(node)
    if len(start + text) < room and not is_split:
        return text
    match node:
        case ast.Constant(str() as value) if "\n" in value.rstrip():
            return "(\n" + _inside("\n".join(map(repr, value.splitlines(keepends=True)))) + "\n)"
        case ast.List(values) | ast.Tuple(values) | ast.Set(values) if values:
            opening, items = text[0], [("", one) for one in values]
        case ast.Dict(keys, values) if values:
            starts = (f"{ast.unparse(key)}: " if key else "**" for key in keys)
            opening, items = "{", [*zip(starts, values, strict=True)]
        case ast.Call(ast.Name() | ast.Attribute() as called, values, named) if values or named:
            opening, items = ast.unparse(called) + "(", [("", one) for one in values]
            items += [(f"{one.arg}=" if one.arg else "**", one.value) for one in named]
        case _:
            return text
    lines = (f"{label}{_split(one, label, room - len(_INDENT))}," for label, one in items)
    return opening + "\n" + _inside("\n".join(lines)) + "\n" + text[-1]


def _inside(text: str) -> str:
    return _INDENT + text.replace("\n", "\n" + _INDENT)
