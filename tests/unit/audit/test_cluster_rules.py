"""Which workers are refused."""

from mregtest.cluster.worker_checks import Installation, installation_difference


def test_what_counts_as_another_installation():
    ours = Installation("CPython 3.12.1", {"pytest": "9.0", "shop": "1.0", "pip": "24"})

    def difference(python, packages):
        return installation_difference(ours, Installation(python, packages), frozenset({"shop"}))

    assert difference(ours.python, {"pytest": "9.0"}) is None
    assert difference(ours.python, {"pytest": "8.2"}) == "pytest is 8.2 there and 9.0 here"
    assert difference(ours.python, dict.fromkeys("abcdef", "1")).endswith("here; and 2 more")
    assert difference("CPython 3.13.0", ours.packages) == (
        "it runs CPython 3.13.0, not CPython 3.12.1"
    )
