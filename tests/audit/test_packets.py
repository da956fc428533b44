import base64
import hashlib
import json
import os
import random
import shutil
import subprocess
import warnings
import zipfile

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

from mregtest._errors import UsageError
from mregtest.packets.archive import MANIFEST, SEAL, Rejected, digests_of, manifest_of
from mregtest.packets.claims import claims_of
from mregtest.packets.envelope import seal
from mregtest.packets.keys import read_private_key, read_public_key
from mregtest.packets.verification import verify
from mregtest.reports.schema import summarise
from support import REPOSITORY, Project

SAMPLES = REPOSITORY / "tests/samples/evidence"


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    """The link example, with its sealed packet and its keys."""
    project = Project(tmp_path_factory.mktemp("sealed") / "link").copy("examples/link")
    project.commit()
    project.run("keygen", "team", expect=0)
    project.result = project.run("audit", "--packet", "p.zip", "--key", "team.key", expect=0)
    project.packet, project.key = project.root / "p.zip", read_public_key(project.root / "team.pub")
    return project


def members_of(packet):
    with zipfile.ZipFile(packet) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(path, members):
    with (
        warnings.catch_warnings(action="ignore"),  # About a name that is there twice.
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name, content in members:
            archive.writestr(name, content)
    return path


def test_the_link_example_seals_and_verifies(link):
    digest = hashlib.sha256(link.packet.read_bytes()).hexdigest()
    assert digest in link.result.output
    assert (link.root / "p.zip.sha256").read_text() == f"{digest}  p.zip\n"
    assert "Verified" in link.run("verify", "p.zip", "--key", "team.pub", expect=0).output
    members = members_of(link.packet)
    assert json.loads(members["report.json"]) == link.result.report
    provenance = json.loads(members["provenance.json"])
    assert provenance["commit"] == link.git("rev-parse", "HEAD").stdout.strip()
    assert provenance["dirty"] is False
    scenarios = hashlib.sha256((link.root / "scenarios.py").read_bytes()).hexdigest()
    assert provenance["sha256"]["scenarios"] == {"scenarios.py": scenarios}
    assert all(mutant["id"].encode() in members["index.html"] for mutant in link.result.mutants)


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="needs sha256sum")
def test_sha256sum_accepts_the_manifest_and_packing_again_does_no_harm(link, tmp_path):
    shutil.unpack_archive(link.packet, tmp_path / "unpacked")
    subprocess.run(["sha256sum", "-c", MANIFEST], cwd=tmp_path / "unpacked", check=True)
    shutil.make_archive(tmp_path / "again", "zip", tmp_path / "unpacked")
    assert verify(tmp_path / "again.zip", link.key).report == link.result.report


def test_securesystemslib_verifies_the_envelope(link):
    members = members_of(link.packet)
    envelope = Envelope.from_dict(json.loads(members.pop(SEAL)))
    assert envelope.verify([SSlibKey.from_crypto(link.key)], threshold=1)
    subjects = json.loads(envelope.payload)["subject"]
    signed = {subject["name"]: subject["digest"]["sha256"] for subject in subjects}
    assert signed == {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}


def test_each_changed_or_removed_member_fails(link, tmp_path):
    members = members_of(link.packet)
    for name in members.keys() - {SEAL}:
        changed = {**members, name: members[name][:-1] + b"?"}
        with pytest.raises(Rejected, match=f"{name}' was changed"):
            verify(packed(tmp_path / "p.zip", changed.items()), link.key)
        del changed[name]
        with pytest.raises(Rejected, match=f"{name}' is missing"):
            verify(packed(tmp_path / "p.zip", changed.items()), link.key)


@pytest.mark.parametrize(
    ("name", "size", "reason"),
    [
        ("notes.txt", 1, "'notes.txt' was added"),
        ("report.json", 1, "in it twice"),
        ("../outside", 1, "unsafe path"),
        ("/outside", 1, "unsafe path"),
        ("C:outside", 1, "unsafe path"),
        ("zeros", 8 << 20, "too large"),
    ],
)
def test_an_added_member_fails(link, tmp_path, name, size, reason):
    members = [*members_of(link.packet).items(), (name, bytes(size))]
    with pytest.raises(Rejected, match=reason):
        verify(packed(tmp_path / "p.zip", members), link.key)
    assert os.listdir(tmp_path) == ["p.zip"]


def test_another_key_or_a_changed_statement_fails(link, tmp_path):
    with pytest.raises(Rejected, match="another key"):
        verify(link.packet, Ed25519PrivateKey.generate().public_key())
    members = members_of(link.packet)
    envelope = json.loads(members[SEAL])
    envelope["payload"] = base64.b64encode(base64.b64decode(envelope["payload"]) + b" ").decode()
    with pytest.raises(Rejected, match="signature does not match"):
        verify(
            packed(tmp_path / "p.zip", {**members, SEAL: json.dumps(envelope)}.items()), link.key
        )


def test_damage_anywhere_is_rejected_or_harmless(link, tmp_path):
    whole, rng, rejected = link.packet.read_bytes(), random.Random(1), 0
    for _ in range(80):
        at = rng.choice([rng.randrange(len(whole)), len(whole) - 1 - rng.randrange(1200)])
        (tmp_path / "p.zip").write_bytes(whole[:at] + rng.randbytes(1) + whole[at + 1 :])
        try:
            assert verify(tmp_path / "p.zip", link.key).report == link.result.report
        except Rejected:
            rejected += 1
    assert rejected > 40


def with_a_miss(report):
    report["mutants"][0]["verdict"] = "survived"
    report["summary"] = summarise(report["mutants"])


def first_mutant(**fields):
    return lambda report: report["mutants"][0].update(
        {name: value(report["mutants"]) for name, value in fields.items()}
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (with_a_miss, "not accepted"),
        (first_mutant(hash=lambda mutants: mutants[0]["baseline_hash"]), "traces do not differ"),
        (first_mutant(hash=lambda mutants: "0" * 64), "evidence lacks"),
        (first_mutant(diff=lambda mutants: mutants[1]["diff"]), "the diff of mutant"),
        (lambda report: report["scenarios"][0]["hashes"].__setitem__(3, "0"), "hashes differ"),
        (lambda report: report["summary"].update(caught=99), "summary"),
    ],
)
def test_a_signature_does_not_make_a_claim_true(link, tmp_path, change, reason):
    members = members_of(link.packet)
    change(report := json.loads(members["report.json"]))
    members["report.json"] = json.dumps(report).encode()
    digests = {name: digests_of([data]) for name, data in members.items() if name != SEAL}
    members[MANIFEST] = manifest_of(digests)
    digests[MANIFEST] = digests_of([members[MANIFEST]])
    members[SEAL] = seal(digests, claims_of(report), read_private_key(link.root / "team.key"))
    with pytest.raises(Rejected, match=reason):
        verify(packed(tmp_path / "p.zip", members.items()), link.key)


@pytest.mark.thorough
def test_rerun_executes_the_claims_of_the_link_example_in_another_checkout(link, project):
    def rerun(expect):
        key = link.root / "team.pub"
        return project.run("verify", link.packet, "--key", key, "--rerun", expect=expect).output

    project.copy("examples/link")
    for file in project.root.rglob("*.py"):  # As git checks them out on Windows.
        file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert "each caught mutant is caught" in rerun(0)
    project.edit("pyproject.toml", "packages", 'ignore = ["ack.at"]\npackages')
    output = rerun(1)
    assert "acks now has the hash" in output
    assert "was caught, and is now survived" in output
    project.edit("link/__init__.py", "MAX_WINDOW = 8", "MAX_WINDOW = 9")
    assert "link/__init__.py differs" in rerun(1)


def test_a_failed_audit_writes_its_packet_unsealed(link, limits):
    limits.edit("scenarios.py", "cap(100)", "cap(10)")
    limits.edit("limits/__init__.py", "max(load, 2)", "max(load, 2 + 0 * len('<script>'))")
    key = link.root / "team.key"
    result = limits.run("audit", "--packet", "p.zip", "--key", key, "--pin", "clock", expect=1)
    assert "needs at least 10 runs" in result.output
    assert "misses that are not accepted (1)" in result.output
    members = members_of(limits.root / "p.zip")
    assert b"Pinned axes were not varied (clock)" in members["index.html"]
    assert b"&lt;script&gt;" in members["index.html"]
    assert b"<script" not in members["index.html"]
    output = limits.run("verify", "p.zip", "--key", link.root / "team.pub", expect=1).output
    assert "unsealed" in output


def test_keys_are_private_and_never_replaced(link):
    before = (link.root / "team.key").read_bytes()
    assert os.name == "nt" or (link.root / "team.key").stat().st_mode & 0o777 == 0o600
    assert "never replaced" in link.run("keygen", "team", expect=2).output
    result = link.run("audit", "--packet", "team.key", "--key", "team.key", expect=2)
    assert "would be lost" in result.output
    assert (link.root / "team.key").read_bytes() == before
    with pytest.raises(UsageError, match="not a public key"):
        read_public_key(link.root / "team.key")
    with pytest.raises(UsageError, match="not a private key"):
        read_private_key(link.root / "team.pub")


def test_the_sample_verifies_and_a_newer_packet_says_so(link, tmp_path, monkeypatch):
    sample = verify(SAMPLES / "packet-1.zip", read_public_key(SAMPLES / "packet-1.pub"))
    assert [claim["scenario"] for claim in sample.claims["stable"]] == ["scenarios.py:acks"]
    with monkeypatch.context() as patch:
        patch.setattr("mregtest.packets.envelope.PACKET_FORMAT", 2)
        newer = seal({}, {}, read_private_key(link.root / "team.key"))
    with pytest.raises(UsageError, match="newer mregtest"):
        verify(packed(tmp_path / "p.zip", [(SEAL, newer)]), link.key)
