import sqlite3
from contextlib import closing

import pytest

STORE = ".mregtest/mregtest.sqlite"


@pytest.fixture
def shop(project):
    return project.write(
        {
            "pyproject.toml": "[tool.mregtest]\nruns = 1\noperators = 'drop-sort'\n",
            "shop/__init__.py": """
                import os

                def names(items):
                    return shown(sorted(items))

                def shown(items):
                    return items

                def prices(items):
                    return sorted(items)[: int(os.environ.get("PRICES_SHOWN", 9))]
                """,
            "shop/names.txt": "b a",
            "test_shop.py": """
                import pkgutil
                import shop

                def test_names():
                    assert shop.names(pkgutil.get_data("shop", "names.txt").decode().split())

                def test_prices():
                    assert shop.prices([2, 1]) is not None
                """,
        }
    )


def test_an_unchanged_rerun_runs_nothing_and_says_the_same(shop):
    first = shop.run("mutate", expect=0)
    shop.write({"notes.json": "{}"})
    again = shop.run("mutate", expect=0)
    assert again.report["work"] == {"run": 0, "cached": 2, "pruned": 0}
    assert "baseline" not in again.report["timings"]
    assert (again.mutants, again.report["scenarios"]) == (first.mutants, first.report["scenarios"])
    assert shop.run("mutate", "--no-cache").report["work"]["run"] == 2


def test_after_an_edit_only_what_ran_that_function_runs_again(shop):
    shop.run("mutate", expect=0)
    shop.edit(
        "shop/__init__.py", "    return items\n", "    count = len(items)\n    return count\n"
    )
    result = shop.run("mutate")
    assert result.verdicts == {"names": "survived", "prices": "flagged"}
    assert result.report["work"] == {"run": 1, "cached": 1, "pruned": 0}


def test_data_variables_and_new_tests_all_count(shop):
    shop.run("mutate", expect=0)
    hidden = shop.run("mutate", env={"PRICES_SHOWN": "0"})
    assert hidden.verdicts == {"names": "flagged", "prices": "survived"}
    shop.write({"shop/names.txt": "a b"})
    assert shop.run("mutate").verdicts["names"] == "inert"
    shop.write({"test_more.py": "import shop\ndef test_more(): assert shop.names('ba')"})
    assert shop.run("mutate").verdicts["names"] == "flagged"


def test_an_edit_to_code_that_only_the_mutant_ran_counts(project):
    source = """
        def first(items):
            return 1 if sorted(items)[0] == 1 else fallback()

        def fallback():
            return 1
        """
    test = "import shop\ndef test_first(): assert shop.first([2, 1])"
    project.write({"shop.py": source, "test_shop.py": test})
    arguments = ["mutate", "shop.py", "--runs", 1, "--operators", "drop-sort"]
    assert project.run(*arguments).verdicts == {"first": "survived"}
    project.edit("shop.py", "    return 1\n", "    return 2\n")
    assert project.run(*arguments).verdicts == {"first": "flagged"}


def test_a_damaged_cache_is_rebuilt_with_a_notice_and_kept(shop):
    shop.write({STORE: b"not a database" * 100})
    result = shop.run("mutate", expect=0)
    assert "was damaged" in result.output
    assert (shop.root / ".mregtest" / "damaged-1.sqlite").exists()
    assert shop.run("mutate").report["work"]["run"] == 0


def test_a_cache_that_cannot_be_written_costs_only_a_notice(shop):
    shop.write({".mregtest": "a file where the folder should be"})
    assert "without the cache" in shop.run("mutate", expect=0).output


def test_a_store_from_a_newer_release_says_so(shop):
    (shop.root / ".mregtest").mkdir()
    with closing(sqlite3.connect(shop.root / STORE)) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "newer mregtest" in shop.run("mutate", expect=2).output
