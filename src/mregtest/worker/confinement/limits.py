"""Sets the system's resource limits on a mutant's process, and on those that it starts."""

import sys
from contextlib import suppress

from mregtest.interpreter import real

if sys.platform != "win32":
    import resource

_MIB = 1 << 20


def limit_resources(memory: int) -> None:
    """Allow `memory` more MiB of data than now, and no file larger than that."""
    if sys.platform == "win32":
        return
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: memory * _MIB}
    with suppress(OSError), real.open("/proc/self/statm", "rb", 0) as figures:
        data_size = int(figures.read().split()[5]) * resource.getpagesize()
        limits[resource.RLIMIT_DATA] = data_size + memory * _MIB
    for kind, limit in limits.items():
        with suppress(OSError, ValueError):  # The hard limit is already lower.
            resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))
