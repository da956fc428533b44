"""Runs tests on Windows CPython under Wine.

python tests/systems/wine.py FOLDER [ARGUMENTS OF PYTEST]

It needs Wine 8 or later, micromamba and GNU ld. The Python and Wine's own files are kept in FOLDER.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
VERSION = "3.12"
# pip reads markers for the system that it runs on, so it would leave out the first two.
LIBRARIES = ["colorama", "tzdata", "cryptography", "jsonschema", "numpy", "pandas", "pydantic"]
LIBRARIES += ["freezegun", "pytest-asyncio", "pytest-timeout", "pytest-xdist", "securesystemslib"]

# Rust's wheels ask this library for random bytes, and Wine 8 lacks it.
FORWARDING = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"

# Wine 8 also lacks CopyFile2, which `shutil.copy2` calls.
COPY_FILE = """\
import _winapi
import sys


def CopyFile2(source, target, flags, progress=None):
    import ctypes

    sys.audit("_winapi.CopyFile2", source, target, flags)
    if not ctypes.windll.kernel32.CopyFileW(source, target, False):
        raise ctypes.WinError()


_winapi.CopyFile2 = CopyFile2
"""


def run(*command, **options):
    subprocess.run([*map(str, command)], check=True, **options)


def install_python(python):
    create = ["micromamba", "create", "-qy", "--platform", "win-64", "-c", "conda-forge"]
    run(*create, "-p", python, f"python={VERSION}", env=os.environ | {"CONDA_OVERRIDE_WIN": "10"})
    shutil.rmtree(python / "lib", ignore_errors=True)  # It differs from `Lib` only by case.
    (python / "DLLs/_wmi.pyd").unlink()  # It aborts under Wine.
    (definition := python / "bcryptprimitives.def").write_text(FORWARDING)
    run(
        "ld",
        "-m",
        "i386pep",
        "--shared",
        "-e",
        "0",
        definition,
        "-o",
        definition.with_suffix(".dll"),
    )
    packages = python / "Lib/site-packages"
    (packages / "wine_copy_file.py").write_text(COPY_FILE)
    (packages / "wine_copy_file.pth").write_text("import wine_copy_file\n")


def install_mregtest(python):
    """Install the pure wheel, as a user of Windows gets it."""
    pip = [sys.executable, "-m", "pip", "--quiet"]
    target = ["--target", python / "Lib/site-packages", "--upgrade", "--no-compile"]
    system = ["--platform", "win_amd64", "--python-version", VERSION, "--only-binary", ":all:"]
    with tempfile.TemporaryDirectory() as folder:
        run(*pip, "wheel", "--no-deps", "-w", folder, REPOSITORY, env=os.environ | {"CC": ""})
        run(*pip, "install", *target, *system, *Path(folder).glob("*.whl"), *LIBRARIES)


def main():
    folder, arguments = Path(sys.argv[1]).resolve(), sys.argv[2:]
    python = folder / "python"
    os.environ["WINEPREFIX"], os.environ["WINEDEBUG"] = str(folder / "wine"), "-all"
    os.environ["WINEPATH"] = f"Z:{python};Z:{python}/Library/bin".replace("/", "\\")
    # NumPy needs more than Wine's own ucrtbase has, and the mount manager slows each `stat`.
    os.environ["WINEDLLOVERRIDES"] = "ucrtbase=n,b;mountmgr.sys=d"
    os.environ.pop("VIRTUAL_ENV", None)
    if not python.exists():
        install_python(python)
    if not (folder / "wine").exists():
        run("wine", "winecfg", "-v", "win10")
    install_mregtest(python)
    # Windows Python cannot use the pipes and terminals of Linux as its standard input.
    wine, options = ["wine", python / "python.exe", "-m"], {"stdin": subprocess.DEVNULL}
    run(*wine, "compileall", "-q", "-x", r"\btests?\b|lib2to3", python / "Lib", **options)
    sys.exit(subprocess.call([*wine, "pytest", *arguments], cwd=REPOSITORY, **options))


if __name__ == "__main__":
    main()
