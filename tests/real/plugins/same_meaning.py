import libcst as cst

import mregtest


# An axis is named so that its mutants are tried in every world.
@mregtest.operator("same-meaning", matches=(cst.Assign, cst.Return), axes=["hash-order"])
def same_meaning(node, site):
    """A value passes through a new list, which changes the code and the heap but no result."""
    if node.value is not None:
        wrapped = cst.parse_expression(f"[({site.code(node.value)})][0]")
        yield node.with_changes(value=wrapped)
