"""`row-order` through psycopg 2 and 3, against a server that is started for these tests."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
pytestmark = pytest.mark.skipif(
    not PROGRAMS and "CI" not in os.environ, reason="PostgreSQL is not installed"
)

PACKAGE = """
    import asyncio

    import psycopg
    import psycopg2

    SET_UP = '''
        CREATE TEMPORARY TABLE t (n int, kind text, note json);
        INSERT INTO t VALUES (1, 'a', '{}'), (2, 'a', '{}'), (3, 'b', '{}')
    '''

    def rows(driver, query, parameters):
        if driver == "async":
            return asyncio.run(_awaited(query, parameters))
        with {"2": psycopg2, "3": psycopg}[driver].connect("") as connection:
            cursor = connection.cursor()
            cursor.execute(SET_UP)
            cursor.execute(query, parameters)
            return cursor.fetchall()

    async def _awaited(query, parameters):
        async with await psycopg.AsyncConnection.connect("", autocommit=True) as connection:
            await connection.execute(SET_UP)
            return await (await connection.execute(query, parameters)).fetchall()
    """
TESTS = """
    import pytest

    import lib

    QUERIES = {
        "unsorted": "SELECT * FROM t WHERE n > %s",
        "tied": "SELECT n FROM t WHERE n > %s ORDER BY kind LIMIT 1 FOR UPDATE",
        "sorted": "SELECT *, '100%%' FROM t WHERE n > %s ORDER BY n OFFSET 1;",
        "series": "SELECT * FROM generate_series(%s::int, 3)",
        "refused": "SELECT DISTINCT ON (kind) 1, kind FROM t WHERE n > %s + 2",
    }

    @pytest.mark.parametrize("driver", ["2", "3", "async"])
    @pytest.mark.parametrize("query", QUERIES)
    def test(query, driver):
        assert lib.rows(driver, QUERIES[query], [0])
    """


@pytest.fixture
def server():
    """The variables that lead to a new server, which listens on a socket in its own folder."""
    user = "postgres" if os.getuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [PROGRAMS / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--auth=trust", "--username=postgres")
        run("pg_ctl", "start", "-o", f"-h '' -p 5432 -k {folder}")
        yield {"PGHOST": folder, "PGPORT": "5432", "PGUSER": "postgres"}
        run("pg_ctl", "stop", "--mode=immediate")


def test_open_orders_vary_and_a_refusal_is_named(project, server):
    project.write({"lib.py": PACKAGE, "test_lib.py": TESTS})
    found = project.run("replay", "--runs", 2, expect=1, env=server).scenarios
    expected = {
        "unsorted": ("unstable", ["row-order"], False),
        "tied": ("unstable", ["row-order"], False),
        "sorted": ("stable", [], False),
        "series": ("stable", [], False),
        "refused": ("stable", [], True),
    }
    assert {
        name: (entry["verdict"], entry["causes"], "row-order" in entry["unvaried"])
        for name, entry in found.items()
    } == {
        f"test[{query}-{driver}]": result
        for query, result in expected.items()
        for driver in ("2", "3", "async")
    }
