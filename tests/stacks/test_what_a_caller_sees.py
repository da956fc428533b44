"""A test is unstable only if a caller could see the difference."""

import sys

PACKAGE = """
    import asyncio
    import os
    import socket
    import time
    import types

    async def _fetch(name):
        await asyncio.sleep(0.01)
        return name.upper()

    async def fetch(name):
        return await _fetch(name)

    async def fetch_all(names):
        return await asyncio.gather(*(asyncio.wait_for(_fetch(name), 5) for name in names))

    async def as_they_come(names):
        return [await one for one in asyncio.as_completed([_fetch(name) for name in names])]

    class Client:
        def __init__(self, address):
            self.url = "http://%s:%d/" % address

        def own_port(self, address):
            with socket.create_connection(address) as link:
                return link.getsockname()[1]

    class Options:
        def __init__(self, names):
            for name in names:
                setattr(self, name, name)
                setattr(self, "_" + name, name)

    def options(names):
        return Options(names), types.SimpleNamespace(**dict.fromkeys(names))

    def unique(numbers):
        return sorted(set(numbers))
    """
TESTS = """
    import asyncio
    import socket

    import pytest
    import uvloop
    from hypothesis import given, settings, strategies as st

    import lib

    @pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
    def test_gather(run):
        assert run(lib.fetch_all("abc")) == list("ABC")

    def test_own_gather():
        async def main():
            return await asyncio.gather(*map(lib.fetch, "abc"))

        assert asyncio.run(main()) == list("ABC")

    def test_completion_order():
        assert asyncio.run(lib.as_they_come("abc"))

    def test_ports():
        with socket.create_server(("127.0.0.1", 0)) as server:
            assert lib.Client(server.getsockname()).own_port(server.getsockname())

    def test_attribute_order():
        assert lib.Options(set("abcdef")) and lib.options(set("abcdef"))

    def test_first_to_import():
        import routes

        assert routes.TABLE

    class TestExamples:
        @settings(max_examples=10)
        @given(st.lists(st.integers()))
        def test_examples(self, numbers):
            assert set(lib.unique(numbers)) == set(numbers)

    @settings(max_examples=3, derandomize=True)
    @given(st.lists(st.integers()))
    def test_own_seed(numbers):
        assert set(lib.unique(numbers)) == set(numbers)

    @pytest.mark.timeout(0.001)
    def test_timeout_marker():
        assert sum(range(3_000_000))
    """
PYTEST_INI = (
    "[pytest]\naddopts = -p timeout -p hypothesispytest\nfilterwarnings = error::UserWarning\n"
)


def test_only_the_order_of_completion_shows(project):
    project.write({"lib.py": PACKAGE, "test_lib.py": TESTS, "pytest.ini": PYTEST_INI})
    if sys.platform == "win32":  # It has no uvloop.
        project.edit("test_lib.py", "import uvloop", "import asyncio as uvloop")
    project.write({"routes.py": "import lib\nTABLE = lib.unique([1])"})
    project.write({"pyproject.toml": '[tool.mregtest]\npackages = ["lib.py"]'})
    found = project.run("replay", "--runs", 3, expect=1).scenarios
    assert found.pop("test_completion_order")["causes"] == ["schedule"]
    assert [entry["verdict"] for entry in found.values()] == ["stable"] * 9
    assert not any(entry["reason"] for entry in found.values())


def test_the_steady_fields_of_a_test_that_varies_still_catch_a_mutant(project):
    package = """
        class Loader:
            def __init__(self, names):
                self.module = f"templates_{id(self):x}"
                self.names = sorted(names)
                self.seen = sorted([10**20, id(self)])[:1]
        """
    tests = "import lib\ndef test_it():\n    assert lib.Loader(['b', 'a'])"

    project.write({"lib.py": package, "test_lib.py": tests})
    result = project.run("mutate", "--operators", "drop-sort", "--runs", 3, expect=1)
    by_line = {mutant["line"]: mutant for mutant in result.mutants}
    assert result.scenario["trust"] == "outcome"
    assert by_line[4]["divergence"]["field"] == 'return["Loader.__init__"].names[0]'
    assert by_line[5]["verdict"] == "survived"  # It changes only a field that varies anyway.
