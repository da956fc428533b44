import json

import pytest


@pytest.fixture
def shop(project):
    """The sort in `names` is caught by the second test. That in `cheapest` survives."""
    return project.write(
        {
            "pyproject.toml": "[tool.mregtest]\nruns = 1\noperators = 'drop-sort'\n",
            "shop/__init__.py": """
                def shown(items):
                    return items

                def names(items):
                    return shown(sorted(items))

                def cheapest(items):
                    return sorted(items)[0]
                """,
            "test_shop.py": """
                import shop

                def test_names_in_order():
                    assert shop.names("ab")

                def test_names_out_of_order():
                    assert shop.names("ba")

                def test_cheapest():
                    assert shop.cheapest([1, 3, 2]) == 1
                """,
        }
    )


def test_a_rerun_uses_the_cache_and_an_edit_reopens_every_mutant(shop):
    first = shop.run("mutate", "--json", "report.json", expect=1)
    first_report = json.loads((shop.root / "report.json").read_text())
    again = shop.run("mutate", "--json", "report.json", expect=1)
    report = json.loads((shop.root / "report.json").read_text())
    assert report["work"] == {"run": 0, "cached": 2, "pruned": 0}, first.output + again.output
    assert report["mutants"] == first_report["mutants"]

    (shop.root / "report.json").unlink()
    shop.edit("shop/__init__.py", "    return items\n", "    size = len(items)\n    return size\n")
    edited = shop.run("mutate")
    assert edited.verdicts == {"names": "survived", "cheapest": "survived"}
    assert edited.report["work"] == {"run": 2, "cached": 0, "pruned": 0}


def test_no_verdict_is_believed_although_no_input_seems_to_have_changed(shop, tmp_path):
    prices = tmp_path / "prices.json"
    shop.edit("test_shop.py", "[1, 3, 2]", f"eval(open({str(prices)!r}).read())")
    prices.write_text("[2, 1, 3]")
    assert shop.run("mutate").verdicts["cheapest"] == "flagged"
    prices.write_text("[1, 3, 2]")
    assert shop.run("mutate", expect=1).verdicts["cheapest"] == "survived"
    prices.write_text("[3, 1, 2]")
    assert shop.run("mutate").verdicts["cheapest"] == "flagged"


def test_a_file_saved_during_the_run_is_named_and_spoils_no_later_run(shop, tmp_path):
    """Each run is about the file as it was at its own start."""
    gate = tmp_path / "gate"
    gate.write_text("")
    shop.write({"prices.json": "[2, 1, 3]"})
    shop.edit("test_shop.py", "[1, 3, 2]", "eval(open('prices.json').read())")
    plugin = f"""
        import pathlib
        import mregtest

        @mregtest.hookimpl
        def mregtest_filter_mutant(mutant):
            if pathlib.Path({str(gate)!r}).exists():
                pathlib.Path("prices.json").write_text("[1, 3, 2]")
        """
    shop.write({"editor.py": plugin})
    during = shop.run("mutate", "--plugin", "editor.py")
    assert during.verdicts["cheapest"] == "flagged"
    assert "prices.json changed during the run" in during.output
    gate.unlink()
    assert shop.run("mutate", "--plugin", "editor.py").verdicts["cheapest"] == "survived"


def test_a_cache_that_cannot_be_written_costs_only_a_notice(shop):
    shop.write({".mregtest": "a file where the folder should be"})
    assert "without the cache" in shop.run("mutate", expect=1).output
