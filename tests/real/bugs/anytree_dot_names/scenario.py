"""A small tree in the DOT language."""

from anytree import Node
from anytree.exporter import UniqueDotExporter


def scenario():
    root = Node("plants")
    for name in ("ferns", "mosses"):
        Node(name, parent=root)
    return list(UniqueDotExporter(root))
