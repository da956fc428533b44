"""Runs tests on Windows CPython under Wine.

python tests/systems/wine.py FOLDER [TESTS...]

It needs Wine 8 or later, micromamba and GNU ld. The Python and Wine's own files are kept in FOLDER.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from xml.etree import ElementTree

REPOSITORY = Path(__file__).resolve().parents[2]
VERSION = "3.12"
NO_TESTS = 5  # The exit code of pytest if a whole file is skipped.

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
    uv = [sys.executable, "-m", "uv", "--quiet"]
    target = ["--target", python / "Lib/site-packages", "--reinstall-package", "mregtest"]
    system = ["--python-platform", "windows", "--python-version", VERSION]
    with tempfile.TemporaryDirectory() as folder:
        run(*uv, "build", "--wheel", "-o", folder, REPOSITORY, env=os.environ | {"CC": ""})
        (wheel,) = Path(folder).glob("*.whl")
        wanted = [f"{wheel}[http,signing]", "--group", f"{REPOSITORY}/pyproject.toml:test"]
        run(*uv, "pip", "install", *target, *system, *wanted)


def on_core(core, folder, *command):
    """Run a Windows program with a Wine of its own on one core. Return its exit code and output.

    Each call on a file waits for Wine's server, which takes twice as long from another core.
    """
    done = subprocess.run(
        ["taskset", "--cpu-list", str(core), "wine", *command],
        cwd=REPOSITORY,
        env=os.environ | {"WINEPREFIX": str(folder / f"wine-{core}")},
        # Windows Python cannot use the files and terminals of Linux.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return done.returncode, done.stdout.decode(errors="replace")


def all_tests():
    """The files that `pytest` collects, the largest first. Unit tests are quick, and go as one."""
    options = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["pytest"]
    left_out = {"unit", *options["ini_options"]["norecursedirs"]}
    files = [
        path for path in REPOSITORY.glob("tests/*/test_*.py") if path.parent.name not in left_out
    ]
    files.sort(key=lambda path: -path.stat().st_size)
    return [*(str(path.relative_to(REPOSITORY)) for path in files), "tests/unit"]


def run_tests(folder, free_cores, tests):
    """Count the tests by outcome, and the skipped ones by reason."""
    core = free_cores.get()
    results = folder / f"results-{core}.xml"
    results.unlink(missing_ok=True)
    pytest = [folder / "python/python.exe", "-m", "pytest", "-q", f"--junit-xml={results}"]
    code, output = on_core(core, folder, *pytest, "-pno:cacheprovider", tests)
    print(f"{tests}\n{output}", flush=True)
    counts = Counter()
    for case in ElementTree.parse(results).iter("testcase") if results.exists() else ():
        if (skipped := case.find("skipped")) is not None:
            counts[f"skipped: {skipped.get('message')}"] += 1
        elif case.find("failure") is None and case.find("error") is None:
            counts["passed"] += 1
    if code not in (0, NO_TESTS):
        counts[f"failed: {tests}"] += 1
    free_cores.put(core)
    return counts


def main():
    folder, tests = Path(sys.argv[1]).resolve(), sys.argv[2:] or all_tests()
    python = folder / "python"
    os.environ["WINEDEBUG"] = "-all"
    os.environ["WINEPATH"] = f"Z:{python};Z:{python}/Library/bin".replace("/", "\\")
    # NumPy needs more than Wine's own ucrtbase has, the mount manager slows each `stat`, and the
    # debugger would keep a crashed process waiting.
    os.environ["WINEDLLOVERRIDES"] = "ucrtbase=n,b;mountmgr.sys,winedbg.exe=d"
    os.environ.pop("VIRTUAL_ENV", None)
    if not python.exists():
        install_python(python)
    install_mregtest(python)
    cores, free_cores = os.sched_getaffinity(0), SimpleQueue()
    for core in cores:
        on_core(core, folder, "winecfg", "-v", "win10")
        free_cores.put(core)
    compile_all = ["-m", "compileall", "-q", "-x", r"\btests?\b|lib2to3", python / "Lib"]
    on_core(min(cores), folder, python / "python.exe", *compile_all)
    with ThreadPoolExecutor(len(cores)) as threads:
        counts = sum(threads.map(partial(run_tests, folder, free_cores), tests), Counter())
    print(*(f"{count:5} {outcome}" for outcome, count in counts.most_common()), sep="\n")
    sys.exit(any(outcome.startswith("failed") for outcome in counts))


if __name__ == "__main__":
    main()
