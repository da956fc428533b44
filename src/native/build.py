"""The build hook that compiles the preloaded library. If that fails, the wheel goes without it."""

import os
import platform
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCES = sorted(map(str, Path(__file__).parent.glob("*.c")))
IN_WHEEL = "mregtest/worlds/libworld.so"


def link_options(*, is_glibc: bool) -> list[str]:
    """Return the options that leave each symbol, with no version, to the program's C library."""
    # Before glibc 2.34, `dlsym` lay in a library that not every program loads.
    libdl = ["-Wl,--no-as-needed", "-l:libdl.so.2"] if is_glibc else []
    return ["-shared", "-fPIC", "-nodefaultlibs", *SOURCES, *libdl, "-lgcc"]


class CompileHook(BuildHookInterface):  # type: ignore[type-arg]
    """Adds the preloaded library to a wheel, or to the source tree for an editable install."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        is_editable = version == "editable"
        library = Path(self.root, "src", IN_WHEEL) if is_editable else Path(self._folder.name, "so")
        if sys.platform != "linux" or not self._compile(library) or is_editable:
            return
        build_data["force_include"][str(library)] = IN_WHEEL
        # It needs none of Python's headers, so one wheel serves every version.
        system = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{system}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()

    def _compile(self, library: Path) -> bool:
        """Return False if there is no library. An empty CC asks for that."""
        if not (compiler := shlex.split(os.environ.get("CC", "cc"))):
            return False
        options = link_options(is_glibc=platform.libc_ver()[0] == "glibc")
        try:
            subprocess.run([*compiler, "-O2", "-o", str(library), *options], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"mregtest's worlds will not reach native code: {error}")
            return False
        return True
