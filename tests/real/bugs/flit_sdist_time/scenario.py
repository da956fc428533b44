"""The digest of a source distribution, built from files whose times are fixed."""

import hashlib
import os
import tempfile
from pathlib import Path

from flit_core.sdist import SdistBuilder

FILES = {
    "pyproject.toml": '[project]\nname = "tides"\nversion = "1.0"\ndescription = "Tides"\n',
    "tides.py": "HOURS = 12.42\n",
}


def scenario():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for name, text in FILES.items():
            (root / name).write_text(text, encoding="utf-8")
            os.utime(root / name, (1_600_000_000, 1_600_000_000))
        archive = SdistBuilder.from_ini_path(root / "pyproject.toml").build(root / "dist")
        return hashlib.sha256(archive.read_bytes()).hexdigest()
