import json
import zipfile

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from mregtest._errors import UsageError
from mregtest.audit.history import stored_points
from mregtest.audit.merge import merge
from mregtest.packets.archive import MANIFEST, SEAL, digests_of, manifest_of
from mregtest.packets.keys import generate_keys
from mregtest.packets.shards import merge_into, read_shard
from mregtest.packets.writing import Packet
from mregtest.project.settings import Settings
from support import Project


def merge_files(settings, files):
    return merge(settings, [*map(read_shard, files)], [])[0]


def run_shards(folder, files, command, count, *options):
    """Run each shard in a checkout of its own, as on separate machines, and return the reports."""
    reports = []
    for index in range(1, count + 1):
        project = Project(folder / f"machine-{index}" / "checkout").write(files)
        project.run(command, "--shard", f"{index}/{count}", *options)
        reports.append(project.root.parent / "report.json")
    return reports


@pytest.fixture(scope="module")
def weak_files(limits_files):
    weakened = limits_files["scenarios.py"].replace("floor(0)", "floor(5)")
    return {**limits_files, "scenarios.py": weakened}


@pytest.fixture(scope="module")
def shards(tmp_path_factory, weak_files):
    return run_shards(tmp_path_factory.mktemp("shards"), weak_files, "mutate", 4)


def test_merged_shards_equal_one_run(project, weak_files, shards):
    whole = project.write(weak_files).run("mutate", expect=1).report
    merged = project.run("merge", *reversed(shards), expect=1).report
    for part in ("mutants", "scenarios", "summary", "sources", "warnings"):
        assert merged[part] == whole[part]
    assert [len(json.loads(shard.read_text())["mutants"]) for shard in shards] == [1, 1, 1, 0]
    assert merge_files(Settings(root=project.root, fail_under=60), shards)["exit_code"] == 0


def test_missing_and_repeated_shards_are_refused(project, shards):
    assert "missing: 4/4" in project.run("merge", *shards[:3], expect=2).output
    with pytest.raises(UsageError, match="shard 2/4 is repeated"):
        merge_files(Settings(root=project.root), [*shards, shards[1]])


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("limits/__init__.py", "2 * load", "3 * load"),
        pytest.param("scenarios.py", "100", "101", marks=pytest.mark.thorough),
    ],
)
def test_a_shard_of_another_run_is_refused(project, weak_files, shards, file, old, new):
    project.write(weak_files).edit(file, old, new)
    project.run("mutate", "--shard", "4/4", "--json", "other.json", expect=0)
    with pytest.raises(UsageError, match="differ in their code, scenarios"):
        merge_files(Settings(root=project.root), [*shards[:3], project.root / "other.json"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda report: report.pop("shard"), "not the report of a shard"),
        (lambda report: report["settings"].update(runs=2), "differ in --runs"),
        (lambda report: report["scenarios"].clear(), "differ in --list"),
        (lambda report: report.update(format=2), "newer mregtest"),
        (
            lambda report: report["mutants"][0].update(line="2"),
            r"got `str`.*mutants.0..line.*Restore",
        ),
        (lambda report: report["mutants"].clear(), "not those of its shard"),
        (lambda report: report["shard"].update(positions=[1]), "each mutant once"),
    ],
)
def test_a_damaged_shard_is_refused(project, shards, change, message):
    change(report := json.loads(shards[0].read_text()))
    project.write({"damaged.json": json.dumps(report)})
    with pytest.raises(UsageError, match=message):
        merge_files(Settings(root=project.root), [project.root / "damaged.json", *shards[1:]])


def test_a_package_may_be_installed_elsewhere_on_each_machine(project, shards):
    moved = {}
    for index, shard in enumerate(shards):
        installed = f"/env{index}/site-packages/limits/__init__.py"
        moved[f"{index}.json"] = shard.read_text().replace("limits/__init__.py", installed)
    project.write(moved)
    merged = merge_files(Settings(root=project.root), [project.root / name for name in moved])
    paths = {mutant["path"] for mutant in merged["mutants"]}
    assert paths == set(merged["sources"]) == {"/env0/site-packages/limits/__init__.py"}


@pytest.mark.thorough
def test_sharded_audits_keep_one_history(project, tmp_path, weak_files, packets):
    settings = Settings(root=project.root)
    weak = run_shards(tmp_path, weak_files, "audit", 1)
    with pytest.raises(UsageError, match="no audits yet"):
        stored_points(Settings(root=weak[0].with_name("checkout")))
    monday = merge_files(settings, weak)
    assert monday["exit_code"] == 1
    assert merge_files(settings, weak)["audit"] == monday["audit"]

    tuesday = merge_files(settings, [packet.with_name("report.json") for packet in packets])
    assert tuesday["exit_code"] == 0
    assert tuesday["audit"]["fixed"] == monday["audit"]["new"] != []
    assert [point["caught"] for point in tuesday["audit"]["trend"]] == [2, 3]
    assert len(tuesday["scenarios"][0]["worlds"]) == 10 + 2 * 4


@pytest.fixture(scope="module")
def packets(tmp_path_factory, limits_files):
    reports = run_shards(
        tmp_path_factory.mktemp("packets"),
        limits_files,
        "audit",
        2,
        "--runs",
        10,
        "--packet",
        "../s.zip",
    )
    return [report.with_name("s.zip") for report in reports]


@pytest.mark.thorough
def test_the_packets_of_shards_merge_into_one_that_verifies_and_reruns(limits, packets):
    def verify_with_rerun(expect):
        return limits.run("verify", "p.zip", "--key", "../team.pub", "--rerun", expect=expect)

    generate_keys(str(limits.root.parent / "team"))
    merged = limits.run("merge", *packets, "--packet", "p.zip", "--key", "../team.key", expect=0)
    assert "p.zip, sealed" in merged.output
    for file in limits.root.rglob("*.py"):  # Git checks them out so on Windows.
        file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    verified = verify_with_rerun(0)
    assert "3 flagged mutants" in verified.output
    assert "Only shard" not in verified.output
    provenance = json.loads(zipfile.Path(limits.root / "p.zip", "provenance.json").read_bytes())
    assert [line.split()[1] for line in provenance["reproduce"]] == ["audit", "audit", "merge"]
    assert "overwrite the shard" in limits.run("merge", *packets, "--packet", packets[0]).output

    limits.edit("pyproject.toml", "packages", 'ignore = ["cap"]\npackages')
    output = verify_with_rerun(1).output
    assert "loads now has the hash" in output
    assert "was caught, and is now survived" in output
    limits.edit("limits/__init__.py", "40", "41")
    assert "limits/__init__.py differs" in verify_with_rerun(1).output


def repacked(packet, target, change, *, manifest):
    """Copy a packet with `change` applied to its report, and perhaps with a manifest to match."""
    with zipfile.ZipFile(packet) as old, zipfile.ZipFile(target, "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        change(report := json.loads(members["report.json"]))
        members["report.json"] = json.dumps(report).encode()
        if manifest:
            digests = {name: digests_of([content]) for name, content in members.items()}
            members[MANIFEST] = manifest_of(digests)
        for name, content in members.items():
            new.writestr(name, content)
    return target


def test_shards_that_disagree_on_a_hash_are_not_sealed(project, packets):
    def another_hash(report):
        (scenario,) = report["scenarios"]
        scenario["hashes"] = [report["mutants"][0]["hash"]] * len(scenario["hashes"])

    other = repacked(packets[1], project.root / "other.zip", another_hash, manifest=True)
    request = Packet(project.root / "p.zip", Ed25519PrivateKey.generate(), ())
    done = merge_into(
        request, Settings(root=project.root), [*map(read_shard, [packets[0], other])], []
    )
    assert (", not sealed." in done.packet_line, done.report["exit_code"]) == (True, 1)
    with zipfile.ZipFile(request.path) as written:
        assert SEAL not in written.namelist()
    assert "not sealed: scenarios.py:loads has another hash" in done.report["warnings"][-1]


def test_a_packet_needs_whole_packets(project, shards, packets):
    settings, request = Settings(root=project.root), Packet(project.root / "p.zip", None, ())
    with pytest.raises(UsageError, match="needs traces"):
        merge_into(request, settings, [*map(read_shard, shards)], [])
    changed = repacked(packets[1], project.root / "changed.zip", dict.clear, manifest=False)
    project.write({"short.zip": packets[1].read_bytes()[:-100]})
    for damaged in (changed, project.root / "short.zip"):
        with pytest.raises(UsageError, match="not a whole packet"):
            read_shard(damaged)
