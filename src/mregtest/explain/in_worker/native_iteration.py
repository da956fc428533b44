"""Passes every iteration of a set through a function, also one that is made in C."""

import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from mregtest.explain.in_worker.frames import suspect_caller
from mregtest.interpreter.patching import Function, assign_to_builtin_type

_TP_ITER = 62  # The number of that slot in the stable ABI.


class _Iterable:
    """A class whose C slot calls whatever `__iter__` the type of the object has."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError


def intercept_set_iteration(in_order: Callable[[Any, FrameType], list[Any]]) -> None:
    """Take the order of a set from `in_order(the set, the suspect frame that is running)`."""
    try:
        import ctypes
    except ImportError:
        return

    def ordered(kind: Any) -> Function:
        usual, length, is_finalizing = kind.__iter__, kind.__len__, sys.is_finalizing

        def iterate(members: Any) -> Any:
            # While Python shuts down, the globals of this module may be gone.
            if is_finalizing() or length(members) < 2:
                return usual(members)
            frame = suspect_caller(sys._getframe().f_back)
            return usual(members) if frame is None else iter(in_order(members, frame))

        return iterate

    prototype = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_int)
    slot_of = prototype(("PyType_GetSlot", ctypes.pythonapi))
    for kind in (set, frozenset):
        assign_to_builtin_type(kind, {"__iter__": ordered(kind)})
        # C code calls the slot and not the method. The slot's offset differs between builds.
        count = type.__basicsize__ // ctypes.sizeof(ctypes.c_size_t)
        words = (ctypes.c_size_t * count).from_address(id(kind))
        offset = next(index for index in range(count) if words[index] == slot_of(kind, _TP_ITER))
        words[offset] = slot_of(_Iterable, _TP_ITER)
