import dataclasses
import functools
import json
import subprocess
import sys
from pathlib import Path

import pytest

from mregtest.worlds.environment import scratch_name, world_variables
from support import environment

PROJECTS = Path(__file__).parent / "projects"


@pytest.fixture(scope="session")
def in_world(tmp_path_factory):
    """Calls each function of a file under projects/ in one process that lives in a world."""

    @functools.cache
    def run(file, world, *names, role="scenario", lineage="", attempt=0):
        scratch = tmp_path_factory.mktemp("world") / scratch_name(world)
        for folder in ("tmp", "home"):
            (scratch / folder).mkdir(parents=True)
        variables = environment(**world_variables(world, str(scratch), command=role != "scenario"))
        request = [dataclasses.asdict(world), role, lineage, Path(file).stem, names]
        done = subprocess.run(
            [sys.executable, PROJECTS / "in_a_world.py", json.dumps(request)],
            cwd=scratch,
            env={name: value for name, value in variables.items() if value is not None},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads((scratch / "results.json").read_bytes())

    return run
