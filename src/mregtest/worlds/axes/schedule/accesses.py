"""Finds the instructions of a function that read or write what another thread may see."""

import dis
import zlib
from functools import cache
from os.path import sep
from types import CodeType
from typing import Literal, NamedTuple

from mregtest.interpreter.library_files import OWN_FOLDER, STANDARD_LIBRARY

Kind = Literal["read", "write", "variable", "lock"]  # "variable" is a read of a global or cell.

# The locks and data of these belong to the test run, and not to the code under audit.
_TOOLS = ("_pytest", "pytest", "pluggy", "hypothesis", "coverage", "vcr", "_distutils_hack")
_READS = {"LOAD_ATTR", "LOAD_METHOD"}
_WRITES = {"STORE_ATTR", "DELETE_ATTR", "STORE_DEREF", "STORE_GLOBAL", "DELETE_GLOBAL"}
_ITEM_READS = {"BINARY_SUBSCR", "BINARY_SLICE", "CONTAINS_OP", "FOR_ITER"}
_ITEM_WRITES = {"STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE"}
_CHANGING_METHODS = {
    *("append", "appendleft", "extend", "insert", "add", "update", "setdefault", "pop", "popleft"),
    *("popitem", "remove", "discard", "clear", "sort", "reverse", "move_to_end", "write", "seek"),
    *("put", "put_nowait", "get_nowait", "set", "set_result"),
}
# With the GIL, a thread is switched only when it enters a function, ends a call or loops.
_GIL_SWITCHES = ("RESUME", "CALL", "JUMP_BACKWARD", "POP_JUMP_BACKWARD", "BEFORE_WITH")


class Access(NamedTuple):
    """One instruction that may touch shared data."""

    site: int  # The same in every process, and whatever probes the function has.
    kind: Kind
    name: str  # Of the attribute or variable, or of the container for an item.
    follows_gil_switch: bool  # The GIL could pass between the access before it and this one.


@cache
def is_watched(filename: str) -> bool:
    """Return True for any file but those of the standard library, the test tools and mregtest."""
    _, is_installed, inside = filename.rpartition(f"-packages{sep}")
    if filename.startswith(("<", OWN_FOLDER)):
        return False
    if is_installed:
        return not inside.startswith(_TOOLS)
    return not filename.startswith(STANDARD_LIBRARY)


def site_of(code: CodeType, *details: object) -> int:
    return zlib.crc32(ascii((code.co_qualname, *details)).encode())


def accesses_of(code: CodeType) -> dict[int, Access]:
    """Return the accesses of a code object by the offsets of their instructions."""
    found: dict[int, Access] = {}
    seen: dict[tuple[Kind, str], int] = {}
    # An item's instruction starts in the source where its container does.
    loaded_at: dict[object, str] = {}
    last_loaded, follows_switch, offset = "", True, None
    for instruction in dis.get_instructions(code):
        operation, place = instruction.opname, instruction.positions
        # Python reports a long instruction at its prefix.
        offset = instruction.offset if offset is None else offset
        if operation == "EXTENDED_ARG":
            continue
        start = place and (place.lineno, place.col_offset)
        if described := _described(instruction, loaded_at.get(start, last_loaded), last_loaded):
            seen[described] = seen.get(described, 0) + 1
            site = site_of(code, *described, seen[described])
            found[offset] = Access(site, *described, follows_switch)
            follows_switch = False
        follows_switch |= operation.startswith(_GIL_SWITCHES)
        if operation.startswith("LOAD_") and operation != "LOAD_CONST":
            names = (
                instruction.argval if type(instruction.argval) is tuple else [instruction.argval]
            )
            last_loaded = loaded_at[start] = str(names[0])
        offset = None
    return found


def _described(
    instruction: dis.Instruction, container: str, last_loaded: str
) -> tuple[Kind, str] | None:
    operation, name = instruction.opname, str(instruction.argval)
    if name.startswith("__mreg_"):
        return None
    if operation in _ITEM_READS or (operation == "BINARY_OP" and instruction.argrepr == "[]"):
        # A loop over an argument of a comprehension, or over a new object, shares nothing.
        return None if container.startswith((".", "range", "__mreg_")) else ("read", container)
    if operation in _ITEM_WRITES:
        return "write", container
    if operation in _READS:
        return ("write", last_loaded) if name in _CHANGING_METHODS else ("read", name)
    if operation in _WRITES:
        return "write", name
    return ("variable", name) if operation in ("LOAD_GLOBAL", "LOAD_DEREF") else None
