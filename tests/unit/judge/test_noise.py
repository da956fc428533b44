"""Which mutants are seldom worth acting on."""

from types import SimpleNamespace

import pytest

from mregtest.judge.noise import noise_kind
from mregtest.mutants.source_map import SourceMap

LOG, ERROR = "a log line", "the wording of an error"


def kind_of(body, function="f", at="sorted", operator="drop-sort", replacement=""):
    source_map = SourceMap("a.py", f"def {function}(self, tags, **options):\n    {body}\n")
    span = SimpleNamespace(line=2, column=4 + body.index(at))
    mutant = SimpleNamespace(
        span=span, original=at, replacement=replacement, function=function, operator=operator
    )
    return noise_kind(mutant, source_map.location_of(mutant), source_map)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("log.info('%s', sorted(tags))", LOG),
        ("self._logger.debug(f'{sorted(tags)}')", LOG),
        ("logging.getLogger(__name__).warning(sorted(tags))", LOG),
        ("names = sorted(tags); text = str(names); LOG.error(text)", LOG),
        ("names = sorted(tags); log.info(names); return names", None),
        ("names = sorted(tags); text = str(names); log.info(names); return text", None),
        ("names = sorted(tags)", None),
        ("self.names = sorted(tags); log.info(self.names)", None),
        ("catalog.info(sorted(tags))", None),
        ("return math.log(sorted(tags)[0])", None),
        ("raise ValueError(f'unknown: {sorted(tags)}')", ERROR),
        ("names = sorted(tags); warnings.warn(f'{names}')", ERROR),
        ("raise Unknown('tags', choices=sorted(tags))", None),
        ("assert sorted(tags) == tags, 'not in order'", None),
        ("self.__doc__ = ' '.join(sorted(tags))", "documentation"),
    ],
)
def test_a_value_that_ends_only_as_text(body, expected):
    assert kind_of(body) == expected


def test_a_repr_is_noise_and_a_str_is_not():
    assert kind_of("return sorted(tags)", "__repr__") == "how an object is shown"
    assert kind_of("return sorted(tags)", "__str__") is None


@pytest.mark.parametrize(
    ("inside", "is_noise"),
    [
        ("self.is_on = True", True),
        ("return self.size", True),
        ("return len(self.items)", True),
        ("self.size += 1", False),
        ("self.size = self.size + 1", False),
        ("return self.items.pop()", False),
        ("self.a = 1; self.b = 2", False),
    ],
)
def test_a_lock_around_one_access(inside, is_noise):
    assert bool(kind_of(f"with self.lock: {inside}", at="self", operator="drop-lock")) == is_noise


@pytest.mark.parametrize(
    ("body", "source", "is_noise"),
    [
        ("return self.table.copy().get(1)", "self.table", True),
        ("return self.table.copy().items()", "self.table", False),
        ("return options.copy()", "options", True),
        ("new = []; new.append(1); return new.copy()", "new", True),
        ("new = []; old = new.copy(); new.append(1); return old", "new", False),
        ("new = []; self.kept = new; return new.copy()", "new", False),
        ("new = load(); return new.copy()", "new", False),
        ("return tags.copy()", "tags", False),
    ],
)
def test_a_copy_that_protects_nothing(body, source, is_noise):
    found = kind_of(body, at=f"{source}.copy()", operator="drop-copy", replacement=source)
    assert bool(found) == is_noise


@pytest.mark.parametrize(("end", "expected"), [("log.info(v40)", LOG), ("return v40", None)])
def test_a_value_is_followed_along_many_branching_assignments(end, expected):
    chain = "".join(f"a{n} = v{n}; b{n} = v{n}; v{n + 1} = a{n} + b{n}; " for n in range(40))
    assert kind_of(f"v0 = sorted(tags); {chain}{end}") == expected
