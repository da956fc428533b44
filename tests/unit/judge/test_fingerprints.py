from types import SimpleNamespace

from mregtest.judge.fingerprints import files_digest


def test_a_copied_file_counts_by_its_content_and_a_linked_one_by_its_size_and_time(tmp_path):
    def digest_of(content, time, *, linked=(), apart_from=()):
        (tmp_path / "data.csv").write_bytes(content)
        copy = SimpleNamespace(
            versions={"data.csv": (1, time)}, linked_files=linked, at_start=tmp_path.joinpath
        )
        return files_digest(copy, apart_from)

    assert digest_of(b"a", 1) == digest_of(b"a", 2) != digest_of(b"b", 1)
    linked = {"linked": ["data.csv"]}
    assert digest_of(b"a", 1, **linked) == digest_of(b"b", 1, **linked)
    assert digest_of(b"a", 1, **linked) != digest_of(b"a", 2, **linked)
    apart = {"apart_from": ["data.csv"]}
    assert digest_of(b"a", 1, **apart) == digest_of(b"b", 2, **apart)
