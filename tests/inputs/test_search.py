import pytest


def add_advice(project, file, mutant):
    path = project.root / file
    path.write_text(path.read_text() + "\n" + mutant["reason"].partition(":\n")[2] + "\n")


@pytest.mark.thorough
def test_the_example_finds_the_input_that_makes_the_clamp_bind(project):
    project.copy("examples/search")
    (missed,) = project.run("mutate", "--search", "--runs", 1, expect=1).mutants
    assert missed["verdict"] == "inert"
    assert "inputs=st.just(7)" in missed["reason"]
    add_advice(project, "scenarios.py", missed)
    (flagged,) = project.run("mutate", "--runs", 1, expect=0).mutants
    assert flagged["by"].startswith("scenarios.py:outage_")


@pytest.mark.thorough
def test_seeds_are_searched_and_an_unstable_find_is_not_believed(project):
    package = """
    import time

    def rare(n):
        return min(n, 90)

    def never(n):
        return min(n, 1000)

    def leaky(n):
        return min(n, 95), time.time() if n > 95 else 0
    """
    scenario = """
    import mregtest
    from pkg import leaky, never, rare

    @mregtest.scenario
    def roll(run):
        n = run.rng.randrange(100)
        return rare(n), never(n), leaky(n)
    """
    project.write({"pkg/__init__.py": package, "s.py": scenario})
    arguments = ("mutate", "pkg", "--scenario", "s.py", "--operators", "drop-clamp", "--runs", 2)
    missed = {
        mutant["function"]: mutant
        for mutant in project.run(*arguments, "--search", expect=1).mutants
    }
    assert "found nothing among 100 seeds" in missed["never"]["reason"]
    assert "Add this" not in missed["leaky"]["reason"]
    add_advice(project, "s.py", missed["rare"])
    verdicts = project.run(*arguments, expect=1).verdicts
    assert verdicts == {"rare": "flagged", "never": "inert", "leaky": "inert"}
