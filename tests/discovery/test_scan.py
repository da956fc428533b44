import json
import re

from mregtest_mutators.hazards import RULES
from support import REPOSITORY

# A line that ends in the name of a rule must be found by it, and no other line may be.
SOURCE = """
    import glob, gzip, os, random, time, uuid
    import numpy as np
    from datetime import datetime as moment

    open("ran", "w").close()

    def sets(names, known: set[str]):
        unique = set(names)
        for name in unique:  # set-order
            print(name)
        print(", ".join(known - unique))  # set-order
        print([name for name in {"a", "b"}])  # set-order
        print(unique.pop())  # set-order
        first, *rest = unique  # set-order
        print("%s" % unique)  # set-order
        print(max(unique, key=len))  # set-order
        print(sorted(unique), len(list(unique)), "a" in unique, len({n for n in unique}))
        ordered = list(unique)
        ordered.sort()
        for name in unique:
            known.add(name)

    def listings(folder):
        print(os.listdir(folder))  # unsorted-listing
        print([path.name for path in folder.iterdir()])  # unsorted-listing
        print(sorted(glob.glob("*")), len(os.listdir(folder)))
        for _, folders, files in os.walk(folder):  # unsorted-listing
            print(sorted(files))

    def sorted_walk(folder):
        for _, folders, files in os.walk(folder):
            folders.sort()
            print(sorted(files))

    def clocks(data, clock):
        print(moment.now())  # wall-clock
        print(gzip.compress(data))  # wall-clock
        print(field(default_factory=moment.now))  # wall-clock
        print(gzip.compress(data, mtime=0), clock.time(), time.monotonic(), time.gmtime(0))
        print(time.time())  # mregtest: ignore[wall-clock] only for the log

    def build_time():
        return os.environ.get("SOURCE_DATE_EPOCH", time.time())

    def draws(seed):
        print(np.random.normal())  # global-rng
        print(random.Random().random())  # unseeded-rng
        print(uuid.uuid4())  # fresh-entropy
        print(random.Random(seed).random(), np.random.default_rng(seed))

    def shadowed(random, time, id):
        return random.random(), time.time(), id(1)

    class Node:
        def __hash__(self):
            return hash(self.name)

        def show(self, seen, nodes):
            print(hash(self.name) % 8)  # builtin-hash
            print(f"node-{id(self)}")  # leak-address
            print(sorted(nodes, key=id))  # leak-address
            key = id(self)
            if key not in seen:
                seen[key] = self

    def wait(seconds, sleep=time.sleep): ...

    def retry(sleep):
        wait(1)  # not-passed-on
        wait(1, sleep)

    class Log:
        lines = []  # shared-state
        own = []

        def add(self, line):
            self.lines.append(line)
            self.own = []
            self.own.append(line)

    def tables(frame, database):
        import polars

        print(np.argsort(frame))  # unstable-sort
        print(frame.sort_values("a"))  # unstable-sort
        print(np.argsort(frame, kind="stable"), frame.sort_values(["a", "b"]))
        print(frame.group_by("a").len())  # unordered-rows
        print(frame.group_by("a").len().sort("a"), frame.unique(maintain_order=True))
        print(database.execute("select a from t").fetchall())  # unordered-rows
        print(database.execute("SELECT a FROM t ORDER BY a").fetchall())
        print(database.execute("SELECT count(*) FROM t").fetchall())

    async def service(jobs, client, out):
        print([await job for job in asyncio.as_completed(jobs)])  # completion-order
        done, _ = await asyncio.wait(jobs)
        for job in done:  # completion-order
            out.append(job.result())
        for job in done:
            out[job] = job.result()
        asyncio.create_task(client.flush())  # unawaited-task
        client.messages.create(model="m")  # model-sampling
        client.messages.create(model="m", temperature=0)

    def pack(path):
        with tarfile.open(path, "w") as archive:
            archive.add("a")  # machine-default
            archive.add("a", filter=print)
    """


def test_hazards_are_found_and_safe_uses_are_not(project):
    project.write(
        {"shop/__init__.py": SOURCE, "shop/broken.py": "def (", "tests/test_a.py": SOURCE}
    )
    result = project.run("scan", "--json", "scan.json", expect=1)
    lines = (project.root / "shop/__init__.py").read_text().splitlines()
    marked = [
        (number, found[1])
        for number, line in enumerate(lines, 1)
        if (found := re.search(r"# ([a-z-]+)$", line))
    ]
    hazards = json.loads((project.root / "scan.json").read_text())["hazards"]
    assert [(h["line"], h["rule"]) for h in hazards if not h["ignored"]] == marked
    assert {rule for _, rule in marked} == {rule.name for rule in RULES}
    assert "shop/__init__.py:9:17: set-order" in result.output
    assert "broken.py is left out" in result.output and "1 ignored" in result.output
    assert not (project.root / "ran").exists()


def test_the_hook_passes_clean_files(project):
    hook = (REPOSITORY / ".pre-commit-hooks.yaml").read_text()
    command = re.search(r"entry: mregtest (.*)", hook)[1]
    project.write({"tools/a b.py": "print(sorted({1, 2}))"})
    assert "0 hazards in 1 file" in project.run(command, "tools/a b.py", expect=0).output


def test_the_hook_fails_a_file_that_it_cannot_parse(project):
    project.write({"clean.py": "x = 1", "newer.py": "lazier import os"})
    result = project.run("scan", "clean.py", "newer.py", expect=2)
    assert "could not scan newer.py" in result.output
    assert "language_version" in result.output


def test_nothing_to_scan_is_a_usage_error(project):
    assert "no Python source" in project.run("scan", expect=2).output
    assert "missing.py" in project.run("scan", "missing.py", expect=2).output


def test_every_rule_is_documented():
    page = (REPOSITORY / "docs/scan.md").read_text()
    assert re.findall(r"^\| `([a-z-]+)`", page, re.MULTILINE) == [rule.name for rule in RULES]
