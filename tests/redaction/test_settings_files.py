"""Secrets that the user's code reads from its own files stay out of locks, records and reports."""

FILES = {
    "pytest.ini": "",
    "app.py": """
        import tomllib
        from dotenv import dotenv_values

        def settings():
            with open("secrets.toml", "rb") as file:
                found = tomllib.load(file)
            return [*sorted(found.items(), reverse=True), *dotenv_values(".env.local").values()]
        """,
    "test_app.py": """
        import app

        def test_settings():
            assert app.settings()
        """,
    "secrets.toml": f'db_password = "madeUp1"\ngithub = "ghp_{"madeUp2" * 5}"\n',
    ".env.local": 'PART=middle\nPAYMENTS_API_KEY="madeUp3\\"${PART}madeUp4"\n',
}


def test_the_lock_and_the_report_hold_no_secret(project):
    project.write({**FILES, "secrets.toml": FILES["secrets.toml"] + 'zone = "unnamed"\n'})
    result = project.run("gate", "update", "--runs", 1, "--operators", "drop-sort", expect=0)
    lock = (project.root / "replays/gate.lock").read_text(encoding="utf-8")
    assert [mutant["guard"] for mutant in result.mutants] == ["hash"]
    assert "unnamed" not in lock
    assert "madeUp" not in lock + result.output + repr(result.report)


def test_a_record_holds_no_secret_and_still_notices_that_one_changed(project):
    project.write(FILES).run("record", "test_app.py", "--runs", 1, expect=0)
    (record,) = project.root.glob("replays/*.trace")
    assert "madeUp" not in record.read_text(encoding="utf-8")
    project.run("replay", "test_app.py", "--runs", 1, expect=0)

    project.edit("secrets.toml", "madeUp1", "madeUp5")
    result = project.run("replay", "test_app.py", "--runs", 1, expect=1)
    assert result.scenario["verdict"] == "changed"
    assert "holds as REDACTED" in result.scenario["reason"]
    assert "madeUp" not in result.output + repr(result.report)
