import pytest

from mregtest.mutation.audited_code import AuditedCode

SOURCE = '''\
LIMIT = 3

def first(items=()):
    """Doc."""
    return items

def second(items):
    return sorted(items)
'''


@pytest.fixture
def code_of(tmp_path):
    def read(source):
        (tmp_path / "lib.py").write_text(source)
        return AuditedCode({tmp_path / "lib.py": "lib.py"})

    return read


def test_an_edit_to_one_body_leaves_the_digests_of_the_rest(code_of):
    before = code_of(SOURCE)
    after = code_of(SOURCE.replace("    return items", "    pass\n    return items"))
    assert before.outline_digest() == after.outline_digest()
    assert before.functions_digest(["lib.py::second"]) == after.functions_digest(["lib.py::second"])
    assert before.functions_digest(["lib.py::first"]) != after.functions_digest(["lib.py::first"])
    assert before.functions_digest(None) != after.functions_digest(None)
    reach = before.reach_digest(["lib.py:8:4", "lib.py:8:11-8:24#0"])
    assert reach == after.reach_digest(["lib.py:9:4", "lib.py:9:11-9:24#0"])
    assert reach != after.reach_digest(["lib.py:9:4", "lib.py:9:11-9:24#seen"])
    assert reach != after.reach_digest(["lib.py:6:4", "lib.py:9:11-9:24#0"])


@pytest.mark.parametrize(
    ("old", "new"), [("3", "4"), ("=()", "=[]"), ("Doc", "Text"), ("return items", "yield items")]
)
def test_what_matters_without_a_call_is_in_the_outline(code_of, old, new):
    assert code_of(SOURCE).outline_digest() != code_of(SOURCE.replace(old, new)).outline_digest()
