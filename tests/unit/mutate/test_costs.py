from collections import defaultdict
from types import SimpleNamespace

from mregtest.mutate.costs import costs


def test_the_costliest_tests_and_fixtures_are_named_with_the_option_that_leaves_them_out():
    seconds = defaultdict(float, {"t.py::slow[1]": 20, "t.py::slow[2]": 20, "t.py::quick": 1})
    fixtures = [{"name": "database", "seconds": 4}, {"name": "clock", "seconds": 0.2}]
    suite = SimpleNamespace(is_tests=True, results=list(seconds), fixtures=fixtures)
    baseline = SimpleNamespace(suites=[suite], runner=SimpleNamespace(seconds=seconds))
    assert costs(baseline, 3) == [
        "t.py::slow took 40 s over all its runs.",
        "The fixture database takes 4 s to set up.",
        "To leave those tests out, set PYTEST_ADDOPTS='--deselect t.py::slow'.",
    ]
