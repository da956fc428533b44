"""Encodes values as canonical, type-tagged JSON. docs/traces.md describes the format.

`Encoder` turns an event into a line of a trace. `Walk` encodes the built-in scalars and containers
itself, and asks `kinds.handler_for` about any other class. Throughout, `at` is a value's position
among the `ignore` patterns, or None where no pattern can match.
"""

from mregtest.trace.display import show
from mregtest.trace.encoding.encoder import Encoder, LenientEncoder, plain
from mregtest.trace.encoding.walk import Unencodable

__all__ = ["Encoder", "LenientEncoder", "Unencodable", "plain", "show"]
