"""`--scheduler`, against a real scheduler and real workers on the loopback interface."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest

from support import MREGTEST, Project, environment

pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs named pipes")

# The package and the plugin lie outside the project, so that they must be shipped as well.
FILES = {
    "library/shop/__init__.py": """
        import gate

        class Tag:
            __slots__ = ()
            def __reduce__(self):
                raise TypeError

        def names(items):
            return sorted(items)

        def in_order(items):
            return sorted(items)

        def unused(items):
            return sorted(items)

        def count(items):
            return tally(sorted(items))

        def tally(items):
            return len(items)

        def first(items):
            return sorted(items)

        def excused(items):
            return sorted(items)  # mregtest: ignore[drop-sort] any order will do

        def prices(items):
            return sorted(items)

        def last(items):
            return gate.through(sorted(items), __file__)

        def tested(items):
            return sorted(items)

        def located(items):
            # Under its mutant the trace holds a path, which is another one on each machine.
            return sorted(items)[0] == "a" or __file__
        """,
    "tags.py": """
        import mregtest

        @mregtest.hookimpl
        def mregtest_encode(value):
            return "tag" if type(value).__name__ == "Tag" else None
        """,
    "project/pyproject.toml": "",
    "project/prices.json": "[3, 1, 2]",
    "project/gate.py": """
        import os

        def through(items, file):
            # Holds the mutant of `last`, on a worker that has a gate, until the test lets go.
            if items != sorted(items) and (gate := os.environ.get("GATE")):
                # The code must be the copy that was shipped to that worker.
                assert file.startswith(os.path.join(os.path.dirname(gate), "doomed")), file
                with open(gate) as pipe:
                    pipe.read()
            return items
        """,
    "project/scenarios.py": """
        import json, os
        import mregtest
        import shop

        @mregtest.scenario()
        def listing():
            with open("prices.json") as prices:
                cheap = shop.prices(json.load(prices))
            rest = shop.names("ba"), shop.first("ba"), shop.count("ba"), shop.last("ba")
            return cheap, rest, shop.located("ba"), shop.Tag(), os.environ.get("SHOP_REGION")
        """,
    "project/test_shop.py": """
        import shop

        def test_shop():
            assert shop.in_order("ab") == ["a", "b"]
            shop.tested("ba")
        """,
}
ARGUMENTS = [
    *("../library/shop", "--scenario", "scenarios.py"),
    *("--plugin", "../tags.py", "--operators", "drop-sort", "--runs", "1", "--time-limit", "200"),
]
TESTS = ["--scenario", "test_shop.py"]


def eventually(condition):
    deadline = time.monotonic() + 200
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


class Dask:
    """The processes of a test's cluster, each with a name, a folder and a log."""

    def __init__(self, folder, address=None):
        self.folder = folder
        self.processes = {}
        self.address = address

    def start(self, name, command, cwd=None, **variables):
        (home := self.folder / name / "tmp").mkdir(parents=True)
        with (self.folder / name / "log").open("wb") as log:
            self.processes[name] = subprocess.Popen(
                command,
                cwd=cwd or home.parent,
                env=environment(**{"TMPDIR": str(home), **variables}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _dask(self, name, *arguments, **variables):
        private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.start(name, [sys.executable, "-m", "dask", *arguments, *private], **variables)

    def scheduler(self):
        file = self.folder / "scheduler.json"
        self._dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        eventually(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def worker(self, name, **variables):
        options = ["--name", name, "--nthreads", "1", "--no-nanny"]
        self._dask(name, "worker", self.address, *options, **variables)
        eventually(lambda: "Registered to" in self.log(name))

    def client(self, name, project, *more):
        report = ["--json", self.folder / f"{name}.json", "--scheduler", self.address]
        command = [*MREGTEST, "mutate", *ARGUMENTS, *more, *report]
        self.start(name, command, cwd=project.root, TMPDIR=str(self.folder))

    def log(self, name):
        return (self.folder / name / "log").read_text()

    def leftovers(self, name):
        return list((self.folder / name / "tmp").glob("mregtest-*/*"))

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def close(self):
        for name in self.processes:
            self.kill(name)

    def held_at(self, gate, client):
        """Wait until a mutant reads the named pipe `gate`, and return its other end."""

        def reader():
            assert self.processes[client].poll() is None, self.log(client)
            with suppress(OSError):
                return os.fdopen(os.open(gate, os.O_WRONLY | os.O_NONBLOCK), "w")

        return eventually(reader)


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with closing(Dask(tmp_path_factory.mktemp("scheduler"))) as cluster:
        cluster.scheduler()
        yield cluster.address


@pytest.fixture
def dask(tmp_path_factory, scheduler):
    with closing(Dask(tmp_path_factory.mktemp("dask"), scheduler)) as cluster:
        yield cluster


@pytest.fixture
def shop(tmp_path, project):
    Project(tmp_path).write(FILES)
    return project


def test_verdicts_survive_a_killed_client_and_a_killed_worker(dask, shop):
    local = shop.run("mutate", *ARGUMENTS, *TESTS, "--no-cache", expect=1)
    assert set(local.verdicts.values()) == {"flagged", "inert", "unreached", "survived", "ignored"}
    os.mkfifo(gate := dask.folder / "gate")
    dask.worker("doomed", GATE=str(gate))

    dask.client("killed", shop)
    with dask.held_at(gate, "killed"):
        assert dask.leftovers("doomed")
        dask.kill("killed")
    eventually(lambda: not dask.leftovers("doomed"))

    dask.client("resumed", shop, *TESTS)
    with dask.held_at(gate, "resumed"):
        dask.worker("spare")
        dask.kill("doomed")
        assert dask.processes["resumed"].wait(200) == 1, dask.log("resumed")
    report = json.loads((dask.folder / "resumed.json").read_text())
    assert report["mutants"] == local.mutants
    assert "Lost worker doomed" in dask.log("resumed")
    assert not dask.leftovers("spare")
    eventually(lambda: not dask.leftovers("doomed"))


@pytest.mark.thorough
def test_an_audit_on_a_cluster_seals_its_packet_and_fills_the_local_cache(dask, project):
    project.copy("examples/link").run("keygen", "../team", expect=0)
    dask.worker("only")
    sealing = ["--packet", "../p.zip", "--key", "../team.key"]
    remote = project.run("audit", *sealing, "--scheduler", dask.address, expect=0)
    project.run("verify", "../p.zip", "--key", "../team.pub", expect=0)
    seed = remote.report["audit"]["fresh_world_seed"]
    local = project.run("audit", "--fresh-world-seed", seed, expect=0)
    assert local.mutants == remote.mutants
    assert local.report["work"]["run"] == 0 < remote.report["work"]["run"]


@pytest.mark.thorough
def test_unlike_workers_are_refused_by_name(dask, shop, tmp_path):
    Project(tmp_path).write(
        {"extra/left_pad-1.0.dist-info/METADATA": "Name: left-pad\nVersion: 1.0"}
    )
    dask.worker("padded", PYTHONPATH=os.pathsep.join([str(tmp_path / "extra"), *sys.path]))
    dask.worker("abroad", SHOP_REGION="south")
    output = shop.run("mutate", *ARGUMENTS, "--scheduler", dask.address, expect=2).output
    refusals = {line.split()[2]: line for line in output.splitlines() if line.startswith("Refused")}
    assert "left-pad is 1.0 there and missing here" in refusals["padded"]
    assert "scenarios.py:listing differs there" in refusals["abroad"]
    assert "under `ship`" in refusals["abroad"]
    assert "no usable worker" in output
    assert not dask.leftovers("abroad")
