"""The preloaded library by itself, on each C library and under the sanitizers."""

import os
import runpy
import shutil
import subprocess
import time
from functools import cache
from pathlib import Path

import pytest

from mregtest.engine.worker_spec import native_state_for
from mregtest.worlds import native
from mregtest.worlds.world import World
from support import REPOSITORY

pytestmark = pytest.mark.skipif(not native.IS_BUILT, reason="the library was not compiled")

NAMES = [*"abcdefghi", "z" * 255]
PLAIN_START = 1_577_836_800
# The folder of conda-forge's `sysroot_linux-64=2.28`.
SYSROOT = os.environ.get("MREGTEST_OLD_GLIBC", "")
COMPILERS = {
    "usual": ["cc"],
    "sanitized": ["cc", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
    "musl": ["musl-gcc"],
    # With only --sysroot, Debian's compiler still finds its own C library first.
    "old glibc": ["cc", f"--sysroot={SYSROOT}", f"-B{SYSROOT}/usr/lib64", f"-L{SYSROOT}/lib64"],
}
OLD_LOADER = [f"{SYSROOT}/lib64/ld-linux-x86-64.so.2", "--library-path", f"{SYSROOT}/lib64"]


@pytest.fixture(scope="module")
def run_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    link_options = runpy.run_path(REPOSITORY / "src/native/build.py")["link_options"]
    (listed := folder / "listed").mkdir()
    for name in NAMES:
        (listed / name).touch()

    @cache
    def compiled(kind, *arguments):
        if not shutil.which(COMPILERS[kind][0]) or (kind == "old glibc" and not SYSROOT):
            pytest.skip(f"there is no {kind} here")
        output = folder / f"{kind.split()[0]}-{len(arguments)}"
        options = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-o", output]
        subprocess.run([*COMPILERS[kind], *options, *arguments], check=True)
        return output

    def run(index, *, built_on, program_on=None):
        program_on = program_on or built_on
        library = compiled(built_on, *link_options(is_glibc=built_on != "musl"))
        program = compiled(program_on, Path(__file__).with_name("waits.c"))
        (folder / native.STATE_FILE).write_bytes(
            native_state_for(World(1, index), 10**18, is_online=False)
        )
        variables = {"MREGTEST_WORKER_DIR": str(folder), "ASAN_OPTIONS": "detect_leaks=0"}
        variables |= native.preload_variables(variables, str(library))
        command = [*OLD_LOADER * (program_on == "old glibc"), program, listed]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, b"")
        seconds, entropy, *names = done.stdout.decode().split()
        return int(seconds), entropy, names

    return run


@pytest.mark.parametrize("kind", ["sanitized", "musl", "old glibc"])
def test_each_world_repeats_and_differs_from_the_others(run_in, kind):
    runs = [run_in(index, built_on=kind) for index in range(9)]
    assert runs[0][::2] == (PLAIN_START, [".", "..", *NAMES])
    assert runs == [run_in(index, built_on=kind) for index in range(9)]
    assert all(len(set(map(str, values))) == len(runs) for values in zip(*runs, strict=True))
    assert all(sorted(names) == runs[0][2] for _, _, names in runs)


@pytest.mark.parametrize(("one", "other"), [("usual", "old glibc"), ("old glibc", "usual")])
def test_a_program_on_another_glibc_gets_the_world(run_in, one, other):
    assert run_in(3, built_on=one, program_on=other) == run_in(3, built_on=one)


@pytest.mark.parametrize(
    ("one", "other"), [("usual", "musl"), ("old glibc", "musl"), ("musl", "usual")]
)
def test_a_program_on_the_other_c_library_runs_on_the_real_machine(run_in, one, other):
    before = int(time.time()) - 1
    seconds, _, names = run_in(0, built_on=one, program_on=other)
    assert before <= seconds <= time.time()
    assert sorted(names) == [".", "..", *NAMES]
