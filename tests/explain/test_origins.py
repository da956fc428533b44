"""Sites in code that has returned, the stack of the call that matters, and hidden causes."""

import pytest

from support import Project

FILES = {
    "orm/__init__.py": """
        import sqlite3

        class Query:
            def __init__(self, table):
                self.table = table

            def __iter__(self):
                return iter(send(f"SELECT * FROM {self.table}"))

        def send(sql):
            database = sqlite3.connect(":memory:")
            database.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1), (2), (3)")
            return database.execute(sql).fetchall()
        """,
    "shop.py": """
        import asyncio
        import itertools
        import os
        import orm

        WORDS = "ash beech cedar elm fir oak pine yew".split()
        SEEN, TABLE = set(), {}

        def articles():
            return orm.Query("t")  # lazy_query

        def folders():
            return os.walk("data")  # lazy_iterator

        def shelves():
            return [set(WORDS)]  # set_in_c

        def flat(groups):
            return list(itertools.chain.from_iterable(groups))  # iterated

        def listed():
            return list(set(WORDS))  # listed

        def start(handler):
            asyncio.ensure_future(handler())  # dropped_task

        class Label:
            def __init__(self):
                self.user = os.environ["USER"]  # value_in_object

        class Plugin:
            def __init__(self, name):
                self.name = name

        def put(name, value):
            TABLE[name] = value  # put

        def remember():
            SEEN.add(Plugin(f"plugin {len(SEEN)}"))  # hidden_state
            return len(SEEN)
        """,
    "scenarios.py": """
        import asyncio
        import weakref
        import shop

        def lazy_query():
            return list(shop.articles())

        def lazy_iterator():
            walk = shop.folders()
            return [files for _, _, files in walk]

        def set_in_c():
            return shop.flat(shop.shelves())

        def second_call():
            shop.listed()
            return shop.listed()  # second_call

        def second_write():
            shop.put("version", 1)
            shop.put("calls", shop.TABLE.get("calls", 0) + 1)  # second_write
            return shop.TABLE["calls"]

        def value_in_object():
            shop.Label()
            labels = {"first": [shop.Label()]}  # label
            return labels["first"][0].user.upper()

        def dropped_task():
            async def main():
                waiting = weakref.WeakSet()

                async def handler():
                    waiting.add(reply := asyncio.Future())
                    await reply

                shop.start(handler)
                await asyncio.sleep(0)
                rows = [[row] for row in range(200)]
                return len(waiting), len(rows)

            return asyncio.run(main())

        def hidden_state():
            return id(object()), shop.remember()

        def hidden_hash_order():
            return id(object()), shop.listed()
        """,
    **{f"data/{name}": "" for name in "abc"},
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("origins") / "project").write(FILES)


def explained(shop, name, runs=2):
    return shop.run("explain", f"scenarios.py:{name}", "--runs", runs, expect=1).scenario


def comments(shop, places):
    """Return the comment at the end of each of these lines, or "" where there is none."""
    texts = [(shop.root / place["path"]).read_text(encoding="utf-8") for place in places]
    lines = [text.split("\n")[place["line"] - 1] for text, place in zip(texts, places, strict=True)]
    return [line.partition("  # ")[2] for line in lines]


def test_a_lazy_query_is_shown_where_it_was_built(shop):
    assert comments(shop, explained(shop, "lazy_query")["sites"])[0] == "lazy_query"


def test_a_lazy_iterator_is_shown_where_it_was_built(shop):
    assert comments(shop, explained(shop, "lazy_iterator")["sites"])[1] == "lazy_iterator"


def test_a_set_that_c_iterates_is_shown_where_it_was_made(shop):
    assert comments(shop, explained(shop, "set_in_c")["sites"]) == ["iterated", "set_in_c"]


@pytest.mark.parametrize(("name", "line"), [("second_call", "listed"), ("second_write", "put")])
def test_a_site_has_the_stack_of_the_call_that_reaches_the_output(shop, name, line):
    assert comments(shop, explained(shop, name)["sites"][0]["stack"]) == [line, name]


@pytest.mark.thorough
def test_a_value_in_an_object_is_followed_to_the_call_that_made_it(shop):
    stack = explained(shop, "value_in_object")["sites"][0]["stack"]
    assert comments(shop, stack) == ["value_in_object", "label"]


def test_a_collected_task_is_shown_where_it_was_started(shop):
    entry = explained(shop, "dropped_task", runs=4)
    assert (entry["causes"], comments(shop, entry["sites"])[0]) == (["gc"], "dropped_task")


def test_address_does_not_hide_state(shop):
    entry = explained(shop, "hidden_state")
    assert entry["causes"] == ["address", "state"]
    assert "hidden_state" in comments(shop, entry["sites"])[:2]


@pytest.mark.thorough
def test_address_does_not_hide_hash_order(shop):
    entry = explained(shop, "hidden_hash_order", runs=3)
    assert entry["causes"] == ["address", "hash-order"]
    assert "listed" in comments(shop, entry["sites"])[:2]
