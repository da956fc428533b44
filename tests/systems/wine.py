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
LIBRARIES += ["hatchling", "pip"]

# A process starts ten times as slowly under Wine, so the tests of other areas would take hours.
TESTS = ["systems", "unit", "project", "discovery", "replay/test_recording.py"]
TESTS += ["safety/test_copy.py", "audit/test_packets.py"]
DEFAULT_ARGUMENTS = ["-n", "auto", "--dist", "loadfile", *(f"tests/{path}" for path in TESTS)]

# Rust's wheels ask this library for random bytes, and Wine 8 lacks it.
FORWARDING = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"

# Wine 8 also lacks CopyFile2, which `shutil.copy2` calls.
COPY_FILE = """\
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
    with (python / "Lib/shutil.py").open("a") as module:
        module.write(COPY_FILE)


def install_mregtest(python):
    """Install the pure wheel, as a user of Windows gets it."""
    pip = [sys.executable, "-m", "pip", "--quiet"]
    target = ["--target", python / "Lib/site-packages", "--upgrade", "--no-compile"]
    system = ["--platform", "win_amd64", "--python-version", VERSION, "--only-binary", ":all:"]
    with tempfile.TemporaryDirectory() as folder:
        run(*pip, "wheel", "--no-deps", "-w", folder, REPOSITORY, env=os.environ | {"CC": ""})
        run(*pip, "install", *target, *system, *Path(folder).glob("*.whl"), *LIBRARIES)


def run_module(python, *arguments):
    """Return the exit code. Windows Python cannot write to the files and terminals of Linux."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = ["wine", python / "python.exe", "-m", *arguments]
    with subprocess.Popen(command, cwd=REPOSITORY, **streams) as process:
        while chunk := process.stdout.read1():
            os.write(1, chunk)
    return process.returncode


def main():
    folder, arguments = Path(sys.argv[1]).resolve(), sys.argv[2:] or DEFAULT_ARGUMENTS
    python = folder / "python"
    os.environ["WINEPREFIX"], os.environ["WINEDEBUG"] = str(folder / "wine"), "-all"
    os.environ["WINEPATH"] = f"Z:{python};Z:{python}/Library/bin".replace("/", "\\")
    # NumPy needs more than Wine's own ucrtbase has, the mount manager slows each `stat`, and the
    # debugger would keep a crashed process waiting.
    os.environ["WINEDLLOVERRIDES"] = "ucrtbase=n,b;mountmgr.sys,winedbg.exe=d"
    os.environ.pop("VIRTUAL_ENV", None)
    if not python.exists():
        install_python(python)
    if not (folder / "wine").exists():
        run("wine", "winecfg", "-v", "win10")
    install_mregtest(python)
    run_module(python, "compileall", "-q", "-x", r"\btests?\b|lib2to3", python / "Lib")
    sys.exit(run_module(python, "pytest", *arguments))


if __name__ == "__main__":
    main()
