"""How the commands find an adapter, draw its actions and report on it."""

import pytest

TANK = """
    from hypothesis import strategies as st

    NOTE = 1234567

    class Tank:
        def __init__(self, actions):
            self.actions, self.level, self.spilt = actions, 0, False

        def apply(self, amount):
            self.level += len(amount) if isinstance(amount, str) else amount
            self.spilt |= self.level > 100
            return self.level

        def snapshot(self):
            return self.level, self.spilt

        def reset(self):
            self.level = 0

    def numbers():
        return Tank(st.integers(0, 60))

    def mixed():
        return Tank(st.integers() | st.sampled_from(list({"a", "bb", "ccc", "dddd"})))
"""


def test_a_factory_gets_a_shortest_sequence_and_null_for_what_never_ran(project):
    project.write({"tank.py": TANK})
    result = project.run("conform", "tank.py:numbers", "--runs", 1, expect=1)
    checks = {check["name"]: check for check in result.report["checks"]}
    assert {name: check["passed"] for name, check in checks.items()} == {
        "snapshot-isolation": True,
        "reset-idempotent": False,
        "determinism": None,
        "atomicity": None,
        "result-contract": True,
        "model-alignment": None,
    }
    amounts = [int(action) for action in checks["reset-idempotent"]["actions"]]
    assert len(amounts) == 2
    assert sum(amounts) > 100


@pytest.mark.thorough
def test_the_sequences_move_with_neither_the_hash_seed_nor_the_literals(project):
    project.write({"tank.py": TANK})
    before = project.run("replay", "tank.py:mixed", "--runs", 2, expect=0).scenario
    project.edit("tank.py", "1234567", "7654321, 99999, 31337")
    after = project.run("replay", "tank.py:mixed", "--runs", 1, expect=0).scenario
    assert before["kind"] == "adapter"
    assert before["hashes"] == after["hashes"] * 2


def test_what_is_no_adapter_is_told_why(project):
    project.write({"other.py": "class Half:\n    def apply(self, action): ...\n"})
    assert "no actions, snapshot, reset" in project.run("conform", "other.py:Half", expect=2).output


def test_an_adapter_that_accepts_nothing_shows_what_it_raises(project):
    project.write({"tank.py": TANK.replace("self.spilt |=", "self.split |=")})
    checks = project.run("conform", "tank.py:numbers", "--runs", 1).report["checks"]
    (contract,) = (check for check in checks if check["name"] == "result-contract")
    assert contract["passed"] is None
    assert "AttributeError: 'Tank' object has no attribute 'split'" in contract["reason"]
