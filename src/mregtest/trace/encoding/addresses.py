"""Masks the addresses of objects, where they say nothing about a result."""

import re


def _addresses_near(known: int) -> range:
    """Return where this process puts objects and the stacks of threads, going by one object."""
    on_linux = range(0x2A00_0000_0000, 0x8000_0000_0000, 8)
    if known in on_linux:
        return on_linux
    # Elsewhere the heap lies among numbers that programs use too, so little more than it counts.
    return range(max(known // 16, known - 2**32) & -16, min(known * 64, known + 2**32), 16)


ADDRESSES = _addresses_near(id(object()))
SHORTEST_ID = len(str(ADDRESSES.start))

_DIGITS = "[0-9a-fA-F]{6,}"
ADDRESS = re.compile(f"(?<= at 0x){_DIGITS}")  # As the default `repr` shows it.

# Stored hashes and the names of tests rest on exactly what each of these masks.
_IN_TEXT = re.compile(rf"(?<=\bat 0x){_DIGITS}|(?<= id=')[0-9]{{6,}}(?='>)")
_IN_DATA = re.compile(ADDRESS.pattern.encode())
_IN_A_TEST_ID = re.compile("(?<=0x)[0-9a-f]{6,16}")
_LONG_NUMBER = re.compile(rf"(?<![0-9.])[0-9]{{{SHORTEST_ID},15}}(?![0-9])")


def are_ids(value: object) -> bool:
    """Return True for an object's `id()` or default hash, and for a tuple that holds one."""
    items = value if type(value) is tuple else (value,)
    return any(
        type(item) is int and (item in ADDRESSES or item << 4 in ADDRESSES) for item in items
    )


def without_addresses(text: str) -> str:
    return _IN_TEXT.sub("...", text) if "at 0x" in text or " id='" in text else text


def data_without_addresses(data: bytes) -> bytes:
    return _IN_DATA.sub(b"...", data)


def name_without_addresses(test_id: str) -> str:
    return _IN_A_TEST_ID.sub("", test_id)


def without_ids(text: str) -> str:
    """Mask each `id()` in a name that a library has made up, as for a parameter of a query."""
    return _LONG_NUMBER.sub(lambda found: "..." if int(found[0]) in ADDRESSES else found[0], text)
