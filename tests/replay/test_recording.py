"""What `record` stores, and what `replay` makes of it."""

import platform

ONCE = ("--runs", 1)


def test_a_record_shows_a_clamp_removed_by_hand_and_what_replaces_it(project):
    link = project.copy("examples/link")
    link.run("record", "--runs", 2, expect=0)
    link.edit("link/__init__.py", "min(self.window + packets, MAX_WINDOW)", "self.window + packets")
    changed = link.run("replay", *ONCE, expect=1).scenario
    assert (changed["verdict"], changed["divergence"]["field"]) == ("changed", "ack.window")
    assert "ack.window was 8 and is now" in link.run("record", *ONCE, expect=0).output
    link.run("replay", *ONCE, expect=0)


RECORDED = {
    "s.py": """
        import os
        from mregtest import scenario

        @scenario(constants=lambda: {"model": os.environ["MODEL"], "prompt": "p"})
        def drifts():
            return 1

        @scenario(same_platform=True)
        def native():
            return 1

        @scenario
        def seeded(run):
            return run.rng.random()
        """,
    "naps/__init__.py": "",
    "naps/day.py": """
        import asyncio

        async def nap(run):
            await asyncio.sleep(86400)
            return run.clock.now().day
        """,
}


def test_a_record_holds_its_constants_its_architecture_and_its_seed(project):
    project.write(RECORDED)
    options = (*ONCE, "--seed", 5)
    project.run("record", "s.py", "naps.day:nap", *options, env={"MODEL": "small"}, expect=0)
    (nap,) = project.root.glob("replays/naps-day-nap-*")
    assert '["result",2]' in nap.read_text()
    (native,) = project.root.glob("replays/*-native-*")
    project.edit(native, platform.machine(), "sparc")

    found = project.run("replay", "s.py", *ONCE, env={"MODEL": "large"}, expect=1).scenarios
    assert found["drifts"]["verdict"] == "changed"
    assert "constant 'model' drifted" in found["drifts"]["reason"]
    assert found["native"]["verdict"] == "skipped"
    assert "sparc" in found["native"]["reason"]
    assert (found["seeded"]["verdict"], found["seeded"]["seed"]) == ("stable", 5)

    other = project.run("replay", "s.py:seeded", *ONCE, "--seed", 6, expect=0).scenario
    assert "not compared" in other["reason"]


def test_a_test_keeps_the_seed_of_its_record_and_an_empty_file_is_not_passed_over(project):
    test = "def test_it(mregtest_run):\n    print(mregtest_run.seed)\n"
    project.write({"story.py": "def tell(): return 1", "test_it.py": test})
    result = project.run("record", "story.py", "test_it.py", *ONCE, "--seed", 5, expect=1)
    assert result.scenario["verdict"] == "stable"
    assert "story.py holds no tests" in " ".join(result.report["warnings"])
    project.edit("test_it.py", "seed)", "seed + 1)")
    entry = project.run("replay", *ONCE, expect=1).scenario
    assert (entry["verdict"], entry["seed"]) == ("changed", 5)
