"""The preloaded library by itself: it compiles cleanly, and works under the sanitizers."""

import os
import subprocess
from pathlib import Path

import pytest

from mregtest.engine.worker_spec import native_state_for
from mregtest.model.world import World
from mregtest.runtime import native
from support import REPOSITORY

pytestmark = pytest.mark.skipif(not native.IS_BUILT, reason="the library was not compiled")

SOURCES = sorted((REPOSITORY / "src/native").glob("*.c"))
NAMES = [*"abcdefghi", "z" * 255]
PLAIN_START = 1_577_836_800


@pytest.fixture(scope="module")
def run_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    options = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-pthread"]
    options += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    library, program, listed = folder / "world.so", folder / "waits", folder / "listed"
    shared = ["-shared", "-fPIC", "-o", library, *SOURCES, "-ldl"]
    subprocess.run(["cc", *options, *shared], check=True)
    subprocess.run(["cc", *options, "-o", program, Path(__file__).with_name("waits.c")], check=True)
    listed.mkdir()
    for name in NAMES:
        (listed / name).touch()

    def run(index):
        (folder / native.STATE_FILE).write_bytes(
            native_state_for(World(1, index), 10**18, is_online=False)
        )
        variables = {"MREGTEST_WORKER_DIR": str(folder), "ASAN_OPTIONS": "detect_leaks=0"}
        variables |= native.preload_variables(variables, str(library))
        output = subprocess.check_output([program, listed], env=os.environ | variables, timeout=60)
        seconds, entropy, *names = output.decode().split()
        return int(seconds), entropy, names

    return run


def test_the_plain_world_starts_in_2020_and_sorts_its_listings(run_in):
    seconds, _, names = run_in(0)
    assert (seconds, names) == (PLAIN_START, [".", "..", *NAMES])


def test_each_world_repeats_and_differs_from_the_others(run_in):
    runs = [run_in(index) for index in range(9)]
    assert runs == [run_in(index) for index in range(9)]
    assert all(len(set(map(str, values))) == len(runs) for values in zip(*runs, strict=True))
    assert all(sorted(names) == runs[0][2] for _, _, names in runs)
