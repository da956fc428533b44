"""A test that plain pytest passes also passes in the plain world, and says what that took."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs the preloaded library")

TESTS = """
    import asyncio
    import datetime
    import os
    import ssl
    import subprocess
    import time

    import uvloop
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    import lib

    def test_fresh_certificate(tmp_path):
        key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=a")
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        pem = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        (tmp_path / "a").write_bytes(pem + key.private_bytes(*form, serialization.NoEncryption()))
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.load_cert_chain(tmp_path / "a")
        client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        client.load_verify_locations(cadata=pem.decode())
        client.check_hostname, up, down = False, ssl.MemoryBIO(), ssl.MemoryBIO()
        ends = client.wrap_bio(down, up), server.wrap_bio(up, down, server_side=True)
        for end in ends * 3:
            try:
                end.do_handshake()
            except ssl.SSLWantReadError:
                pass
        assert ends[0].version()

    def test_another_loop():
        start = time.monotonic()
        uvloop.run(asyncio.sleep(0.02))
        assert time.monotonic() - start > 0.01 and lib.capped(50)

    def test_find(tmp_path):
        (tmp_path / "new").touch()
        assert not subprocess.check_output(["find", tmp_path, "-mtime", "+7"])

    def test_written_by_a_child(tmp_path):
        (tmp_path / "source").touch()
        subprocess.run(["cp", "source", "target"], cwd=tmp_path)
        assert os.path.getmtime(tmp_path / "source") <= os.path.getmtime(tmp_path / "target")
        time.sleep(0.1)
        (tmp_path / "source").write_text("edited")
        assert os.path.getmtime(tmp_path / "source") > os.path.getmtime(tmp_path / "target")

    def test_affinity():
        cpus = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {max(cpus)})
        assert os.sched_getaffinity(0) == {max(cpus)}
        os.sched_setaffinity(0, cpus)

    def test_own_entry_in_proc():
        assert os.path.exists(f"/proc/{os.getpid()}")

    def test_broken():
        assert time.time() < 0
    """
FILES = {"lib.py": "def capped(n):\n    return min(n, 40)\n", "test_lib.py": TESTS}


def test_a_test_gets_the_real_clock_or_host_only_where_it_needs_them(project):
    # Run 8 is the furthest in the future, where `find` takes each new file for an old one.
    found = project.write(FILES).run("replay", "--world", "1:8", expect=1).scenarios
    assert found.pop("test_broken")["verdict"] == "error"
    assert {entry["verdict"] for entry in found.values()} == {"stable"}
    assert "clock" in found.pop("test_find")["unvaried"]
    assert {name: entry["unvaried"] for name, entry in found.items()} == {
        "test_fresh_certificate": ["clock"],
        "test_another_loop": ["clock"],
        "test_written_by_a_child": [],
        "test_affinity": [],
        "test_own_entry_in_proc": ["host"],
    }


def test_such_a_test_catches_mutants_and_guards_them(project):
    project.write(FILES)
    options = ("--runs", 2, "--operators", "drop-clamp")
    env = {"PYTEST_ADDOPTS": "-k 'loop or affinity'"}
    (mutant,) = project.run("gate", "update", *options, expect=0, env=env).mutants
    assert (mutant["by"], mutant["guard"]) == ("test_lib.py::test_another_loop", "hash")
    project.run("gate", "check", expect=0)
    project.edit("lib.py", "min(n, 40)", "n")
    assert project.run("gate", "check", expect=1).scenario["verdict"] == "changed"
