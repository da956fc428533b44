"""What is kept of an existing test, how it is varied, and how a new one is written."""

import textwrap
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from mregtest.suggest import literals, writing
from mregtest.suggest.drafts import drafts_of, with_setup
from mregtest.suggest.formatting import laid_out
from mregtest.suggest.in_worker import literal
from mregtest.suggest.races import race_variants
from mregtest.suggest.source_tests import Origins
from mregtest.suggest.variants import edits_of


@pytest.fixture
def drafts(tmp_path):
    def read(source, test="test_a", case=0):
        (tmp_path / "test_it.py").write_text(textwrap.dedent(source), encoding="utf-8")
        return list(drafts_of(Origins(tmp_path, Path).of(f"test_it.py::{test}"), case))

    return read


def test_assertions_that_share_no_variable_give_a_draft_each(drafts):
    source = """
        def test_a(cache):
            '''Says what it does.'''
            seed(1)
            expected = [1]
            cache.add(1)
            assert cache.keys()[0] == expected and not cache._hidden
            assert sorted(other("x")) == ["x"]
        """
    assert [draft.statements for draft in drafts(source)] == [
        ("seed(1)", "cache.add(1)", "cache.keys()"),
        ("seed(1)", "other('x')"),
    ]


def test_parameters_and_constants_become_variables(drafts):
    source = """
        ROWS = [1, 2]

        @pytest.mark.parametrize("a", [1, pytest.param(2, id="two")])
        @pytest.mark.parametrize("b, c", [(3, 4), (5, 6)])
        def test_a(a, b, c, fixture):
            check(f(ROWS, a, b))
        """
    (draft,) = drafts(source, case=1)
    assert draft.statements == ("ROWS = [1, 2]", "a = 2", "b = 3", "check(f(ROWS, a, b))")
    assert draft.origin.fixtures == ["fixture"]
    assert drafts(source.replace("[(3, 4), (5, 6)]", "cases()")) == []


@pytest.mark.parametrize(
    ("statement", "edit", "first"),
    [
        ("f('é', [1, 2])", literals.reordered, "f('é', [2, 1])"),
        ("f(a=1, b=2)", literals.reordered, "f(b=2, a=1)"),
        ("f({'k': 1})", literals.extended, "f({'zk': 1, 'k': 1, 'Ak': 1})"),
        ("f(True, 3)", literals.numbers([]), "f(True, 3000)"),
        (
            "f('http://a', folder / 'b', 'c')",
            literals.other_value,
            "f('http://a', folder / 'b', 'zc')",
        ),
    ],
)
def test_one_literal_is_changed_at_a_time(statement, edit, first):
    assert next(edits_of(statement, edit)) == first


def test_a_method_goes_into_its_class_with_its_imports(drafts):
    source = '''\
        """About."""
        import json

        import shop

        class Base:
            def test_a(self):
                with shop.opened() as till:
                    self.assertTrue(till.total())

        class TestTill(Base):
            kind = "till"'''
    (draft,) = drafts(source, "TestTill::test_a")
    imports = frozenset({"import io", "import json", "import os"})
    statements = (draft.statements[0], "result = till.total(io, json)")
    draft = replace(draft, statements=statements, checks="result", imports=imports)
    text = writing.test_text(draft, writing.name_of(draft, set()), "'a'")
    ((_, patched),) = writing.adding([(draft, text)]).overlay
    assert patched.startswith('"""About."""\nimport json\nimport io\n\nimport shop\n')
    assert patched.endswith(
        '    kind = "till"\n\n'
        "    def test_total_gives_the_expected_value(self):\n"
        "        with shop.opened() as till:\n"
        '            assert till.total(io, json) == "a"\n'
    )


def test_a_new_test_has_the_tabs_of_its_origin_and_follows_its_last_comment(drafts):
    source = "def test_a():\n\tassert f(1)\n\t# More to come.\n"
    (draft,) = drafts(source)
    text = writing.test_text(replace(draft, statements=("x = f(2)",), checks="x"), "test_b", "2")
    ((_, patched),) = writing.adding([(draft, text)]).overlay
    assert patched == source + "\n\ndef test_b():\n\tassert f(2) == 2\n"


def test_a_long_statement_gets_a_line_for_each_item():
    assert laid_out("x = f(['it', \"it's\"], name='value')", 60, '"') == (
        'x = f(\n    ["it", "it\'s"],\n    name="value",\n)'
    )


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"b": (1,), "a": {2, 1}}, "{'a': {1, 2}, 'b': (1,)}"),
        ([set(), {}, None], "[set(), {}, None]"),
        (float("nan"), None),
        ([object()], None),
        ("x" * 999, None),
    ],
)
def test_equal_plain_values_have_one_literal_and_others_have_none(value, text):
    assert literal(value) == text


def test_a_copy_of_a_fixture_takes_its_place_once_it_is_varied(drafts):
    source = """
        @pytest.fixture
        def table():
            rows = [1, 2]
            return Table(rows)

        @pytest.fixture
        def server():
            yield start()

        def test_a(table, server):
            assert table.dump(server)
        """
    (draft,) = drafts(source)
    whole = with_setup(draft)
    assert whole.statements == ("rows = [1, 2]", "table = Table(rows)", "table.dump(server)")
    assert writing.function_text(whole, "test_b", []) == "def test_b(server):"
    assert with_setup(whole) == whole


def test_only_the_part_of_setup_that_a_test_reads_is_copied(drafts):
    source = """
        class Base:
            def setUp(self):
                self.rows = [1, 2]
                self.other = 3
                self.table = Table(self.rows)

        class TestIt(Base):
            def test_a(self):
                assert self.table.dump()
        """
    (draft,) = drafts(source, "TestIt::test_a")
    assert with_setup(draft).statements[:-1] == (
        "self.rows = [1, 2]",
        "self.table = Table(self.rows)",
    )


@pytest.mark.parametrize(
    ("method", "set_up", "partners"),
    [
        ("get", "cache.set('b', 1)", ["cache.set, 'b', 1", "cache.clear"]),
        ("pop", "cache.set('a', 1)", ["cache.pop, 'b'", "cache.set, 'b', 1", "cache.clear"]),
    ],
)
def test_a_call_races_with_itself_a_write_of_its_key_and_a_removal(
    drafts, method, set_up, partners
):
    own = drafts(f"def test_a(cache):\n    cache.set('a', 1)\n    assert cache.{method}('b')")
    others = [
        replace(own[0], statements=("cache.size()", "cache.delete(unknown)", "cache.clear()"))
    ]
    mutant = SimpleNamespace(mutant=SimpleNamespace(function=f"Cache.{method}"))
    variants = list(race_variants(own, mutant, others))
    assert {variant.statements[-3] for variant in variants} == {set_up}
    assert [variant.statements[-2].partition("futures = ")[2] for variant in variants] == [
        f"[pool.submit(cache.{method}, 'b'), pool.submit({partner})]" for partner in partners
    ]
