"""Further sort keys go only where they cannot change what a query asks for."""

import pytest

from mregtest.worlds.axes.row_order.order_by import postgresql_query, sqlite_query


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT a FROM t ORDER BY b", "SELECT a FROM t ORDER BY b , 1"),
        (
            "select a from t order by b limit :limit;",
            "select a from t order by b , 1 limit :limit;",
        ),
        ("SELECT a FROM t GROUP BY a;", "SELECT a FROM t GROUP BY a ORDER BY 1 ;"),
        ("SELECT 'limit' FROM t ORDER BY \"(\"", "SELECT 'limit' FROM t ORDER BY \"(\" , 1"),
        (
            "WITH u AS (SELECT a FROM t LIMIT 2) SELECT a FROM u ORDER BY a",
            "WITH u AS (SELECT a FROM t LIMIT 2) SELECT a FROM u ORDER BY a , 1",
        ),
    ],
)
def test_keys_follow_those_of_the_query(query, expected):
    assert sqlite_query(query).with_keys(["1"]).split() == expected.split()


def test_a_comment_does_not_swallow_the_keys():
    assert sqlite_query("SELECT a FROM t ORDER BY b -- why").with_keys(["1"]).endswith("\n, 1 ")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT a FROM t",
        "SELECT a FROM (SELECT a FROM t ORDER BY b)",
        "SELECT rank() OVER (ORDER BY b) FROM t -- order by a",
        "INSERT INTO u SELECT a FROM t ORDER BY b",
        "EXPLAIN SELECT a FROM t ORDER BY b",
        "",
    ],
)
def test_other_statements_stay_as_they_are(query):
    assert sqlite_query(query) is None


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT a FROM t;", "SELECT a FROM t ORDER BY 1"),
        ("SELECT a FROM t OFFSET 1 LIMIT 2", "SELECT a FROM t ORDER BY 1 OFFSET 1 LIMIT 2"),
        ("SELECT a FROM t ORDER BY b FOR UPDATE", "SELECT a FROM t ORDER BY b , 1 FOR UPDATE"),
        ("SELECT nextval('s')", None),
        ("SELECT * FROM unnest(%s)", None),
        ("SELECT a FROM (SELECT a FROM t ORDER BY b) u", None),
        ("SELECT a FROM t; DELETE FROM t", None),
    ],
)
def test_postgresql_gets_keys_wherever_the_order_is_open(query, expected):
    found = postgresql_query(query)
    assert (found and " ".join(found.with_keys(["1"]).split())) == expected
