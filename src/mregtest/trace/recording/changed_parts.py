"""Reduces two states of a value to what changed, so that the rest of it counts for nothing."""

from mregtest.trace.tree import Tree, dumps, tag_of

UNCHANGED = object()


def changed_parts(old: Tree, new: Tree) -> Tree:
    """Return the parts of `new` that are not in `old`, or UNCHANGED.

    Of a dict or an object, these are the changed fields. Of a list that only grew, they are the new
    items. Any other value that changed is given whole.
    """
    if old == new and dumps(old) == dumps(new):
        return UNCHANGED
    if type(old) is list and type(new) is list:
        return _changed_items(old, new)
    if type(old) is not dict or type(new) is not dict or tag_of(old) != tag_of(new):
        return new
    # Fields that are gone or have moved can only be shown by the whole.
    if list(new)[: len(old)] != list(old) or tag_of(new) in ("$ndarray", "$column", "$digest"):
        return new
    parts = {
        key: changed_parts(old[key], value) if key in old else value for key, value in new.items()
    }
    tag = tag_of(new)
    return {
        key: new[key] if part is UNCHANGED else part
        for key, part in parts.items()
        if part is not UNCHANGED or key == tag
    }


def _changed_items(old: list[Tree], new: list[Tree]) -> Tree:
    if old and len(old) < len(new) and changed_parts(old, new[: len(old)]) is UNCHANGED:
        return {"$added": new[len(old) :]}
    return new
