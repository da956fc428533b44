from mregtest.judge.audited_code import AuditedCode


def test_the_digest_goes_by_names_and_contents_and_not_by_the_order_of_files(tmp_path):
    files = {tmp_path / name: name for name in ("a.py", "b.py")}
    for file in files:
        file.write_bytes(b"x = 1\n")
    digest = AuditedCode(files).digest()
    assert AuditedCode(dict(reversed(files.items()))).digest() == digest
    (tmp_path / "b.py").write_bytes(b"x = 2\n")
    assert AuditedCode(files).digest() != digest
