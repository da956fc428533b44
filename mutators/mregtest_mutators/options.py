"""Finds the options that a node sets: keyword arguments, entries of a dict and assignments."""

from collections.abc import Iterator
from dataclasses import dataclass

import libcst as cst

from mregtest import Site
from mregtest_mutators.parameters import can_be_left_out
from mregtest_mutators.syntax import (
    ancestors,
    inside,
    is_literal,
    is_name,
    last_name,
    last_word,
    parsed,
    passed_to,
    target_of,
    text_of,
    with_value,
    without,
)

_OPTION_WORDS = {
    *("params", "parameters", "config", "cfg", "options", "opts", "kwargs", "kwds", "kw", "args"),
    *("settings", "defaults", "payload", "body", "request", "env", "environ", "hyperparameters"),
}


@dataclass(frozen=True)
class Option:
    """A named value, and the call, dict or statement that sets it."""

    name: str
    value: cst.BaseExpression
    holder: cst.CSTNode
    part: cst.CSTNode  # The argument or the entry, or else the statement.


def options_in(node: cst.CSTNode) -> Iterator[Option]:
    """Yield what a call, a dict, `x["name"] = value` or `x.setdefault("name", value)` sets."""
    match node:
        case cst.Call(args=args):
            for arg in args:
                if arg.keyword is not None:
                    yield Option(arg.keyword.value, arg.value, node, arg)
        case cst.Dict(entries):
            for entry in entries:
                if isinstance(entry, cst.DictElement) and (name := text_of(entry.key)):
                    yield Option(name, entry.value, node, entry)
        case cst.Assign([cst.AssignTarget(cst.Subscript() as target)], value):
            yield Option(last_name(target), value, node, node)
        case cst.Expr(cst.Call(cst.Attribute(attr=cst.Name("setdefault")), [key, given])):
            yield Option(text_of(key.value) or "", given.value, node, node)


def is_an_input(option: Option, site: Site) -> bool:
    """Return False for a dict that seems to report a value, as `{"seed": self.seed}` may."""
    holder, parent = option.holder, site.parent(option.holder)
    if is_name(option.value, "None"):
        return False
    if option.part is holder:
        table = target_of(holder) or inside(holder, cst.Attribute, site)[0]
        return last_word(getattr(table, "value", None)) in _OPTION_WORDS
    name = parent.keyword if isinstance(parent, cst.Arg) else target_of(parent)
    is_passed = isinstance(parent, cst.Arg) and parent.star == "**"
    is_sent = passed_to(holder, site) is not None and last_name(name) == "json"
    return is_literal(option.value) or last_word(name) in _OPTION_WORDS or is_passed or is_sent


def changed(option: Option, value: str) -> cst.CSTNode:
    """Return the holder with another value for the option."""
    if isinstance(option.holder, cst.Call) and isinstance(option.part, cst.Arg):
        return with_value(option.holder, option.part, value)
    new = option.holder.deep_replace(option.value, parsed(value))
    assert isinstance(new, cst.CSTNode)
    return new


def dropped(option: Option, site: Site, if_required: str = "None") -> cst.CSTNode:
    """Return the holder without the option. One that is required gets another value."""
    holder, part = option.holder, option.part
    if isinstance(holder, cst.Call) and isinstance(part, cst.Arg) and last_name(holder) != "dict":
        is_optional = can_be_left_out(holder, part, site)
        return without(holder, part) if is_optional else changed(option, if_required)
    if _is_looked_up(option, site):
        return changed(option, if_required)
    if isinstance(holder, cst.Call) and isinstance(part, cst.Arg):
        return without(holder, part)
    if isinstance(holder, cst.Dict):
        kept = [entry for entry in holder.elements if entry is not part]
        if kept:
            kept[-1] = kept[-1].with_changes(comma=holder.elements[-1].comma)
        return holder.with_changes(elements=kept) if kept else cst.Dict([])
    return cst.Pass()


def _is_looked_up(option: Option, site: Site) -> bool:
    """Return True if the file reads `x["name"]` anywhere, which would fail without the entry."""
    *_, module = ancestors(option.holder, site)
    return any(
        last_name(item) == option.name and not isinstance(site.parent(item), cst.AssignTarget)
        for item in inside(module, cst.Subscript, site)
    )
