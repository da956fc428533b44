"""The vector instructions that NumPy may use. They decide the order of ties, and the last bits."""

import functools
import os
import sys
from importlib.util import find_spec

from mregtest.worlds.axis_definition import Variables
from mregtest.worlds.world import Draw

_DISABLED, _ENABLED = "NPY_DISABLE_CPU_FEATURES", "NPY_ENABLE_CPU_FEATURES"
_WIDEST = ("512", "V4", "SVE")
# NumPy refuses a name that it was not built to choose at run time, and the names differ by release.
_LIST_OPTIONAL = """
import numpy, sys
core = next(m for name, m in sys.modules.items() if name.endswith("core._multiarray_umath"))
print(*(name for name in core.__cpu_dispatch__ if core.__cpu_features__[name]))
"""


def vector_variables(draw: Draw) -> Variables:
    """Runs 3, 7 and so on get none of the optional ones. Runs 6, 14 and so on lack the widest."""
    index = draw.part("vector instructions").index
    if (index % 4 != 3 and index % 8 != 6) or _DISABLED in os.environ or _ENABLED in os.environ:
        return {}
    disabled = [name for name in _optional() if index % 2 or any(map(name.__contains__, _WIDEST))]
    return {_DISABLED: " ".join(disabled)} if disabled else {}


@functools.cache
def _optional() -> list[str]:
    if find_spec("numpy") is None:
        return []
    # Imported here to spare the start-up time of workers. Only the controller gets this far.
    import subprocess

    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-c", _LIST_OPTIONAL]
    listed = subprocess.run(command, capture_output=True, env=variables, check=False)
    return listed.stdout.decode("ascii", "replace").split()
