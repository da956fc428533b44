"""What a trace cannot hold is named in the report."""

import re

# Since this plugin has a hook for encoding, each worker loads it before the tests.
LOW_LIMIT = """
    import mregtest
    from mregtest.trace.recording import test_trace

    test_trace.MOST_EVENTS = 100

    @mregtest.hookimpl
    def mregtest_encode(value):
        return None
    """
LIBRARY = """
    import hashlib, ssl, time

    def stamp():
        return time.time()

    def hashed(tags):
        return hashlib.sha256(" ".join(sorted(tags)).encode())

    def key():
        return len(ssl.RAND_bytes(4))
    """
TESTS = """
    import library

    def test_many():
        for _ in range(200):
            library.stamp()

    def test_unseen():
        library.hashed(["b", "a"])

    def test_key():
        library.key()
    """


def test_limits_unseen_values_and_unvaried_axes_are_named(project):
    project.write(
        {"pytest.ini": "", "low.py": LOW_LIMIT, "library.py": LIBRARY, "test_it.py": TESTS}
    )
    options = ["--operators", "drop-sort", "--runs", 2, "--plugin", "low.py", "--full-baseline"]
    result = project.run("mutate", "library.py", *options)
    many, unseen = result.scenarios["test_many"], result.scenarios["test_unseen"]
    assert (many["verdict"], many["trust"]) == ("stable", "outcome")
    assert "only its outcome" in many["reason"]
    for reason in (unseen["reason"], result.mutants[0]["reason"]):
        assert "_hashlib.HASH" in reason and "mregtest_encode" in reason
    assert result.scenarios["test_key"]["unvaried"] == ["entropy"]
    assert re.search(r"\n +unvaried +entropy", result.output)


def test_a_time_that_is_read_at_import_is_the_same_in_the_baseline_and_in_a_trial(project):
    test = """
        import time
        import shop
        STARTED = time.time()
        def test_it():
            shop.ordered([STARTED])
        """
    shop = "def ordered(xs):\n    return list(sorted(xs)) + sorted({1})\n"
    result = project.write({"shop.py": shop, "test_it.py": test}).run("mutate", "--runs", 2)
    assert not any("not believed" in warning for warning in result.report["warnings"])
    assert {mutant["verdict"] for mutant in result.mutants} <= {"inert", "survived"}
