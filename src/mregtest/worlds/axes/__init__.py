"""The axes, which are the things that differ between worlds, and the code that varies them.

To add an axis, write a module or folder with its name (`dir_order` for `dir-order`) that defines
`AXIS = AxisDefinition(...)`, and add the name to `BUILT_IN_AXES` in `worlds/world.py`.
"""
