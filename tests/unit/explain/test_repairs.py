"""The text of each mechanical fix. In a case, « and » stand around the faulty expression."""

import ast
import shutil
import subprocess

import pytest

from mregtest._errors import UsageError
from mregtest.explain.repairs import repair
from mregtest.explain.sites import FaultySite, SourceLine

BY_NAME = "key=lambda entry: entry.name"


def position(before):
    return before.count("\n") + 1, len(before.rpartition("\n")[2].encode())


def patch_for(folder, marked, axis, use="call", **facts):
    before, _, rest = marked.partition("«")
    inside, _, after = rest.partition("»")
    path = folder / "code.py"
    path.write_bytes((before + inside + after).encode())
    span = (*position(before), *position(before + inside))
    return repair([FaultySite(axis, (SourceLine(str(path), span[0]),), span, use, **facts)])


def repaired(*arguments, **facts):
    text = next(iter(dict(patch_for(*arguments, **facts).overlay).values()), None)
    assert text is None or ast.parse(text)
    return text


@pytest.mark.parametrize(
    ("marked", "use", "key", "expected"),
    [
        ("'é'.join(«a | b»)", "iterate", "", "'é'.join(sorted(a | b))"),
        ("list(«s»)", "iterate", "repr", "sorted(s, key=repr)"),
        ("f'{«s»}'", "show", "", "f'{sorted(s)}'"),
        ("f'{«nested»}'", "show", None, None),
        ("if s:\n\tx = «s».pop()\n", "pop", "", "if s:\n\tx = min(s)\n\ts.remove(x)\n"),
        ("f(«set(a)».pop())", "pop", "", "f(min(set(a)))"),
        ("f(«s».pop())", "pop", "", None),
    ],
)
def test_sets(tmp_path, marked, use, key, expected):
    assert repaired(tmp_path, marked, "hash-order", use, sort_key=key) == expected


def test_what_is_not_always_a_set_keeps_its_own_order(tmp_path):
    text = repaired(tmp_path, "r = [*«x»]", "hash-order", "iterate", sort_key="", mixed=True)
    for given, expected in [([2, 1], [2, 1]), ({8, 1}, [1, 8])]:
        names = {"x": given}
        exec(text, names)
        assert names["r"] == expected


@pytest.mark.parametrize(
    ("marked", "axis", "expected"),
    [
        ("«os.listdir(d)»", "dir-order", "sorted(os.listdir(d))"),
        ("«next(d.glob(p))»", "dir-order", "next(iter(sorted(d.glob(p))))"),
        (
            "found = d.rglob(p)\nfor f in «found»: pass",
            "dir-order",
            "found = sorted(d.rglob(p))\nfor f in found: pass",
        ),
        (
            "with «os.scandir(d)» as it:\n    f(it)",
            "dir-order",
            f"with os.scandir(d) as it:\n    f(sorted(it, {BY_NAME}))",
        ),
        ("«shutil.make_archive(a, b)»", "dir-order", None),
        ("«open(p)».read()", "locale", 'open(p, encoding="utf-8").read()'),
        ("«p.read_text()»", "locale", 'p.read_text(encoding="utf-8")'),
        ("«open(\n  (p),  # )\n)»", "locale", 'open(\n  (p), encoding="utf-8",  # )\n)'),
        ("«open(p, encoding=None)»", "locale", 'open(p, encoding="utf-8")'),
        ("«open(p, encoding=e)»", "locale", 'open(p, encoding=e or "utf-8")'),
        ("«gzip.compress(b)»", "clock", "gzip.compress(b, mtime=0)"),
        ("«gzip.open(p, 'wb')»", "clock", "gzip.GzipFile(p, 'wb', mtime=0)"),
        ("«time.time()»", "clock", None),
    ],
)
def test_calls(tmp_path, marked, axis, expected):
    assert repaired(tmp_path, marked, axis) == expected


def test_a_byte_order_mark_and_a_missing_last_line_end_survive(tmp_path):
    path = tmp_path / "code.py"
    path.write_bytes(b"\xef\xbb\xbfopen(p)\r\nx = 1")
    patch = repair([FaultySite("locale", (SourceLine(str(path), 1),), (1, 0, 1, 7), "call")])
    assert patch.diff(tmp_path).endswith(" x = 1\n\\ No newline at end of file\n")
    patch.write()
    assert path.read_bytes() == b'\xef\xbb\xbfopen(p, encoding="utf-8")\r\nx = 1'


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_the_diff_makes_the_same_file_as_writing_the_patch(tmp_path, ending):
    path, before = tmp_path / 'a "b".py', ending.join([b"x = 1", b"open(p)", b""])
    path.write_bytes(before)
    patch = repair([FaultySite("locale", (SourceLine(str(path), 2),), (2, 0, 2, 7), "call")])
    patch.write()
    assert path.read_bytes() == before.replace(b"(p)", b'(p, encoding="utf-8")')
    undo = ["patch", "-p1", "--binary", "--reverse"]
    subprocess.run(undo, cwd=tmp_path, input=patch.diff(tmp_path).encode(), check=True)
    assert path.read_bytes() == before


def test_a_file_that_was_edited_meanwhile_is_not_overwritten(tmp_path):
    patch = patch_for(tmp_path, "«open(p)»", "locale")
    (tmp_path / "code.py").write_bytes(b"newer = True")
    with pytest.raises(UsageError, match="was edited during the run"):
        patch.write()
    assert (tmp_path / "code.py").read_bytes() == b"newer = True"
