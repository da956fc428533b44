"""Values as canonical, type-tagged JSON. docs/traces.md describes the format."""

from mregtest.model.comparison.display import show
from mregtest.runtime.encoding.encoder import Encoder, plain
from mregtest.runtime.encoding.walk import Unencodable

__all__ = ["Encoder", "Unencodable", "plain", "show"]
