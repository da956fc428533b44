"""Which mutants can change nothing but a log line."""

from types import SimpleNamespace

import pytest

from mregtest.model.mutation.log_lines import affects_only_logs
from mregtest.model.mutation.source_map import SourceMap


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("log.info('%s', sorted(tags))", True),
        ("self._logger.debug(f'{sorted(tags)}')", True),
        ("logging.getLogger(__name__).warning(sorted(tags))", True),
        ("names = sorted(tags); text = str(names); LOG.error(text)", True),
        ("names = sorted(tags); log.info(names); return names", False),
        ("names = sorted(tags); text = str(names); log.info(names); return text", False),
        ("names = sorted(tags)", False),
        ("self.names = sorted(tags); log.info(self.names)", False),
        ("catalog.info(sorted(tags))", False),
        ("return math.log(sorted(tags)[0])", False),
    ],
)
def test_a_value_that_only_a_logger_gets(body, expected):
    source_map = SourceMap("a.py", f"def f(self, tags):\n    {body}\n")
    span = SimpleNamespace(line=2, column=4 + body.index("sorted"))
    mutant = SimpleNamespace(span=span, original="", replacement="")
    assert affects_only_logs(mutant, source_map.location_of(mutant), source_map) is expected
