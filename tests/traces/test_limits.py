"""What a trace cannot hold is named in the report."""

# Since this plugin has a hook for encoding, each worker loads it before the tests.
LOW_LIMIT = """
    import mregtest
    from mregtest.runtime.tracing import test_trace

    test_trace.MOST_EVENTS = 100

    @mregtest.hookimpl
    def mregtest_encode(value):
        return None
    """
LIBRARY = """
    import hashlib, sqlite3, time

    def stamp():
        return time.time()

    def hashed(tags):
        return hashlib.sha256(" ".join(sorted(tags)).encode())

    def today():
        return len(sqlite3.connect(":memory:").execute("select date('now')").fetchone())

    def device():
        with open("/dev/urandom", "rb") as file:
            return len(file.read(4))
    """
TESTS = """
    import library

    def test_many():
        for _ in range(200):
            library.stamp()

    def test_unseen():
        library.hashed(["b", "a"])

    def test_database():
        library.today()

    def test_device():
        library.device()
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
    assert result.scenarios["test_device"]["unvaried"] == ["entropy"]
    assert result.scenarios["test_database"]["unvaried"] == ["clock"]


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
