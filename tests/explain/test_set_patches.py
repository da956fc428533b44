"""Where a set is sorted, by which key, and which files a patch may be written to."""

import pytest

from support import Project, files_of

SHOP = {
    "shop/__init__.py": "",
    "shop/helpers.py": """
        def in_turn(items):
            yield from numbered(items)

        def numbered(items):
            items = list(items)
            yield from enumerate(items)

        def joined(words):
            return ",".join(words)

        def without_oak(names):
            names.discard("oak")
            return list(names)

        class Menu:
            def __init__(self, dishes):
                self.dishes = dishes

            def render(self):
                return "/".join(self.dishes)
        """,
    "shop/orders.py": """
        import itertools
        from shop import helpers

        TREES = "ash beech cedar elm fir oak pine yew".split()
        numbers = itertools.count()

        class Task:
            def __init__(self, tree):
                self.number = next(numbers)
                self.name = f"Task-{self.number}"
                self.work = lambda: tree
                self.hash = hash(tree)

            def __hash__(self):
                return self.hash

            def __repr__(self):
                return self.name

        def options():
            helpers.joined({1: "a", 2: "b"}.values())
            [*helpers.in_turn({1, 2})]
            chosen = set(TREES) - {"elm"}
            return [pair for pair in helpers.in_turn(chosen)]

        def menu():
            return helpers.Menu(dishes=set(TREES)).render()

        def trees():
            return helpers.without_oak(set(TREES))

        def work():
            tasks = {Task(tree) for tree in TREES}
            return [task.work() for task in tasks]
        """,
    "vendor/tally.py": "def tally(text):\n    return list(set(text))\n",
    "vendor/tally-1.dist-info/RECORD": "tally.py,,\n",
    "scenarios.py": """
        import sys
        import mregtest
        from shop import helpers, orders

        sys.path.append("vendor")
        from tally import tally

        @mregtest.scenario
        def forwarded():
            return orders.options()

        @mregtest.scenario
        def stored():
            return orders.menu()

        @mregtest.scenario
        def needs_a_set():
            return orders.trees()

        @mregtest.scenario
        def made_by_the_scenario():
            return helpers.joined(set(orders.TREES))

        @mregtest.scenario
        def counted():
            return orders.work()

        @mregtest.scenario
        def installed():
            return tally("abcdefgh")
        """,
    "tests/test_shop.py": """
        from shop import helpers

        def test_a_list_keeps_its_order():
            assert helpers.joined(["b", "a"]) == "b,a"
            assert len([*helpers.in_turn([object(), object()])]) == 2
        """,
}


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("shop") / "project").write(SHOP)
    before = files_of(project.root)
    result = project.run("explain", "scenarios.py", "--runs", 2, "--apply", expect=1)
    after = files_of(project.root)
    return result.scenarios, {name for name in before if before[name] != after[name]}


def added_lines(entry):
    assert entry["patch"], entry["reason"]
    return [line[1:].strip() for line in entry["patch"].splitlines() if line.startswith("+ ")]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("forwarded", "return [pair for pair in helpers.in_turn(sorted(chosen))]"),
        ("stored", "return helpers.Menu(dishes=sorted(set(TREES))).render()"),
        ("needs_a_set", "return sorted(names)"),
        (
            "made_by_the_scenario",
            'return ",".join((sorted(words) if isinstance(words, (set, frozenset)) else words))',
        ),
    ],
)
def test_a_set_is_sorted_by_the_code_that_knows_it_is_one(applied, name, line):
    scenarios, _ = applied
    assert added_lines(scenarios[name]) == [line]
    assert "1 passed" in scenarios[name]["reason"]


def test_the_caller_is_the_first_site_and_the_helper_the_second(applied):
    scenarios, _ = applied
    sites = [(site["path"], site["line"]) for site in scenarios["forwarded"]["sites"]]
    assert sites == [("shop/orders.py", 24), ("shop/helpers.py", 5)]


def test_members_that_only_a_counter_tells_apart_get_no_patch(applied):
    scenarios, _ = applied
    assert scenarios["counted"]["patch"] is None
    assert "No stable property" in scenarios["counted"]["reason"]


def test_an_installed_package_is_not_written_to(applied):
    scenarios, changed = applied
    assert added_lines(scenarios["installed"]) == ["return sorted(set(text))"]
    assert "not written, since vendor/tally.py is installed" in scenarios["installed"]["reason"]
    assert changed == {"shop/helpers.py", "shop/orders.py"}
