"""What the function that a call leads to does with an argument, wherever it is defined."""

import ast
from functools import lru_cache

import libcst as cst

from mregtest import Parameter, Site
from mregtest_mutators.syntax import positional


def receiving_parameter(call: cst.Call, arg: cst.Arg, site: Site) -> Parameter | None:
    """Return the parameter that takes an argument, if the project defines the function."""
    function = site.definition(call.func)
    if function is None:
        return None
    parameters = function.parameters or ()
    if arg.keyword is None:
        in_order = [one for one in parameters if one.kind.startswith("positional")]
        return dict(zip(call.args[: len(positional(call))], in_order, strict=False)).get(arg)
    named = (one for one in parameters if one.kind in ("positional", "keyword-only"))
    return next((one for one in named if one.name == arg.keyword.value), None)


def can_be_left_out(call: cst.Call, arg: cst.Arg, site: Site) -> bool:
    """Return False if the call would fail without the argument, or other arguments would move."""
    receiving = receiving_parameter(call, arg, site)
    if arg.keyword is not None:
        return receiving is None or receiving.default is not None
    is_last = arg is call.args[len(positional(call)) - 1]
    return is_last and receiving is not None and receiving.default is not None


@lru_cache(maxsize=256)
def default_sources(parameter: Parameter) -> set[str]:
    """Return the dotted names in a parameter's default, or in what stands in for None."""
    if parameter.default is None:
        return set()
    values = [ast.parse(parameter.default, mode="eval").body]
    if parameter.default == "None":
        values = _fallbacks(parameter)
    names = (node for value in values for node in _outermost_names(value))
    return set(filter(None, map(parameter.owner.resolve, names)))


def methods_called_on(parameter: Parameter) -> set[str]:
    return {
        call.func.attr
        for call in _calls(parameter)
        if isinstance(call.func, ast.Attribute) and _is(call.func.value, parameter)
    }


def passed_on_to(parameter: Parameter) -> set[str | None]:
    """Return the dotted names of the functions that a parameter is given to."""
    return {
        parameter.owner.resolve(call.func)
        for call in _calls(parameter)
        if any(_is(value, parameter) for value in (*call.args, *(k.value for k in call.keywords)))
    }


def _calls(parameter: Parameter) -> list[ast.Call]:
    return [node for node in ast.walk(parameter.owner.node) if isinstance(node, ast.Call)]


def _is(node: ast.AST, parameter: Parameter) -> bool:
    return isinstance(node, ast.Name) and node.id == parameter.name


def _fallbacks(parameter: Parameter) -> list[ast.expr]:
    """Return what is assigned to a parameter, or is chosen in its place by `or` or `if`."""
    found: list[ast.expr] = []
    for node in ast.walk(parameter.owner.node):
        match node:
            case ast.Assign([target], value) if _is(target, parameter):
                found.append(value)
            case ast.BoolOp(ast.Or(), [first, *rest]) if _is(first, parameter):
                found += rest
            case ast.IfExp(_, body, other) if _is(body, parameter) or _is(other, parameter):
                found += [body, other]
    return found


def _outermost_names(node: ast.AST) -> list[ast.expr]:
    """Return the names and attribute chains in an expression: `a.b`, but not its `a`."""
    inner = node
    while isinstance(inner, ast.Attribute):
        inner = inner.value
    if isinstance(inner, ast.Name) and isinstance(node, ast.expr):
        return [node]
    return [name for child in ast.iter_child_nodes(inner) for name in _outermost_names(child)]
