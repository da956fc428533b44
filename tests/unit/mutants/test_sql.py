import pytest

from mregtest_mutators.sql import order_by_clauses


@pytest.mark.parametrize(
    ("query", "without_order", "without_last_key"),
    [
        ("SELECT a FROM t ORDER BY a", "SELECT a FROM t", None),
        ("SELECT a FROM t ORDER BY a, b DESC;", "SELECT a FROM t;", "SELECT a FROM t ORDER BY a;"),
        ("(SELECT a ORDER BY f(a, b)) x", "(SELECT a) x", None),
        ("ORDER BY a, ',' LIMIT 1", " LIMIT 1", "ORDER BY a LIMIT 1"),
        ("OVER (ORDER BY a, b ROWS 2)", "OVER ( ROWS 2)", "OVER (ORDER BY a ROWS 2)"),
        (r"t ORDER BY a\n", r"t\n", None),
    ],
)
def test_a_clause_ends_where_its_keys_do(query, without_order, without_last_key):
    code = f'"{query}"'
    (clause,) = order_by_clauses(code)
    assert code[1 : clause.start] + code[clause.end : -1] == without_order
    shorter = clause.last_comma and code[1 : clause.last_comma] + code[clause.end : -1]
    assert shorter == without_last_key


@pytest.mark.parametrize(
    "query",
    [
        "t ORDER BY ",
        "t ORDER BY a, ",
        "t ORDER BY a = ?",
        "t ORDER BY f(",
        "WITHIN GROUP (ORDER BY a)",
    ],
)
def test_a_clause_that_cannot_go_is_left(query):
    assert list(order_by_clauses(f'"{query}"')) == []
