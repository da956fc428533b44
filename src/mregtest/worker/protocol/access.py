"""What a run asks the controller before it does anything outside its own folders."""

from dataclasses import dataclass
from typing import Literal

# A file in each worker's folder, whose fields end with a zero byte: the controller's port, the
# worker's key, and the run's own folders. `src/native/files.c` reads it too.
ACCESS_FILE = "access"

Action = Literal[
    "write",  # Open a file for writing, and create it if it is missing.
    "modify",  # Change the content, mode, owner or times of what exists.
    "modify-link",  # The same, but of a symbolic link itself.
    "create",  # Make a file, folder or link. It fails if the path exists.
    "created",  # Say which name the C library has chosen for a temporary file.
    "remove",
    "move",  # Rename `source` to `path`.
    "link",  # Make `path` a hard link to `source`.
    "port",  # Use the port in `path`. With no port, use another machine or an unknown program.
    "own-port",  # Say which port the system has chosen for a server of the run's.
]


@dataclass(frozen=True)
class Access:
    """One operation, reported before it happens. Paths are absolute."""

    action: Action
    path: str = ""
    source: str = ""
