"""No credential of the environment is in anything that a command writes or prints."""

import zipfile

FILES = {
    "pytest.ini": "",
    "client.py": """
        import base64
        import os

        def header(scopes):
            login = base64.b64encode(b"ann:" + os.environ["SERVICE_API_KEY"].encode())
            return f"{os.environ['SERVICE_API_KEY']} {','.join(sorted(scopes))}", login

        def variables():
            return {name: value for name, value in os.environ.items() if "PASSWORD" in name}

        def from_file():
            with open(".env") as file:
                return file.read()
        """,
    "test_client.py": """
        import client

        def test_header():
            client.header("wr"), client.variables(), client.from_file()

        def test_that_fails():
            assert client.header("r")[0] * 3 == ""
        """,
    "scenarios.py": """
        import client

        def everything():
            return client.header("wr"), client.variables(), client.from_file()
        """,
}
KEY, PASSWORD, IN_FILE = "madeUp7Qx9+Lm2Zp4Vt8", "Never-Named-41", "inFile5Hs3Jn6Bc0"
VARIABLES = {"SERVICE_API_KEY": KEY, "UNRELATED_PASSWORD": PASSWORD}


def test_an_audit_holds_no_secret(project):
    project.write({**FILES, ".env": f"MAIL_TOKEN={IN_FILE}\n"})
    files = ["--html", "../report.html", "--packet", "../packet.zip"]
    result = project.run("audit", "--runs", 1, "--operators", "drop-sort", *files, env=VARIABLES)

    assert result.verdicts == {"header": "flagged"}
    written = [*project.root.parent.glob("report.*"), *project.root.glob(".mregtest/*")]
    contents = [path.read_bytes() for path in written if path.is_file()]
    with zipfile.ZipFile(project.root.parent / "packet.zip") as packet:
        contents += map(packet.read, packet.namelist())
    everything = b"\n".join(contents).decode("latin-1") + result.output
    assert '{"UNRELATED_PASSWORD":"REDACTED"' in everything
    for secret in (KEY, PASSWORD, IN_FILE):
        assert secret[:8] not in everything
        assert secret[-8:] not in everything


def test_a_record_holds_under_other_secrets(project):
    project.write({**FILES, ".env": f"MAIL_TOKEN={IN_FILE}\n"})
    project.run("record", "scenarios.py:everything", "--runs", 1, expect=0, env=VARIABLES)
    (record,) = project.root.glob("replays/*.trace")
    assert "REDACTED r,w" in record.read_text()

    project.write({".env": "MAIL_TOKEN=another-token-9\n"})
    others = {"SERVICE_API_KEY": "a-much-longer-key-than-before-1", "UNRELATED_PASSWORD": "short"}
    project.run("replay", "scenarios.py:everything", "--runs", 1, expect=0, env=others)
    project.edit("client.py", "sorted(scopes)", "scopes")
    changed = project.run("replay", "scenarios.py:everything", "--runs", 1, expect=1, env=others)
    assert changed.scenario["verdict"] == "changed"


def test_an_error_holds_no_secret(project):
    result = project.write(FILES).run("replay", f"missing.py:{KEY}", expect=2, env=VARIABLES)
    assert KEY not in result.output
    result = project.run("replay", "--runs", KEY, expect=2, env=VARIABLES)
    assert "REDACTED" in result.output
