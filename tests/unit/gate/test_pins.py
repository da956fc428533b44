"""Which field a guard pins, what the lock holds of it, and when the pin holds."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from mregtest.gate.fields import TraceFields, salt_for
from mregtest.gate.holding import Observation, failures_of
from mregtest.gate.lock import GateEntry, GuardedMutant
from mregtest.gate.mutated_lines import has_lines, mutated_lines
from mregtest.gate.pins import PinRules
from mregtest.trace.encoding import LenientEncoder
from mregtest.worlds.world import World

DIGEST_ONLY = "<another value, of which the lock holds only a digest>"
RULES = PinRules(machine_paths=["/home/ann"], versions=["4.1"])


@dataclass
class Order:
    _cents: int
    total: float


class Decoder:
    """Stands for a class of a library, since the rules do not know it."""

    def __init__(self, strict):
        self.strict = strict


def trace(*values, name="return", function="run"):
    return TraceFields((LenientEncoder().event(name, {function: one}) for one in values), "test")


def pin_for(was, now, salt="salt"):
    return RULES.changes(was, now, "run")[0].pin(salt)


def failures(pin, *traces):
    """Check a pin against one trace for each world."""
    guard = GuardedMutant(path="a.py", function="run", operator="o", id="1", world="1:0", pin=pin)
    entry = GateEntry(worlds=("1:0",), guards=(guard,))
    seen = [Observation(World(1, index), (str(index),)) for index in range(len(traces))]
    return list(failures_of(entry, seen, lambda digest: traces[int(digest)], "salt"))


def test_a_public_field_is_pinned_before_a_private_one_and_a_number_stays_as_it_is():
    pin = pin_for(trace([Order(150, 1.5)]), trace([Order(250, 2.5)]))
    assert (pin.field, pin.value, pin.becomes) == ("return.run[0].total", 1.5, 2.5)
    assert not pin.internal


def test_the_result_of_the_mutated_function_is_pinned_before_another():
    def both(value):
        return TraceFields([*trace(value, function="other").lines, *trace(value).lines], "test")

    assert pin_for(both(1), both(2)).field == "return.run"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (Order(1, 0), Order(2, 0)),
        ("tool 4.1", "other"),
        ("1.2.3", "other"),
        ("0a" * 16, "other"),
        (ValueError("a"), ValueError("b")),
        (1.0, 1.0 + 1e-12),
        (Decoder(strict=True), Decoder(strict=False)),
    ],
)
def test_what_may_change_for_no_fault_is_internal(old, new):
    assert pin_for(trace(old), trace(new)).internal


def test_a_path_of_this_machine_is_never_pinned():
    assert RULES.changes(trace("/home/ann/a"), trace("/home/ann/b"), "run") == []


@pytest.mark.parametrize(
    "traced",
    [
        trace("hunter"),
        trace(b"hunter"),
        trace({"hunter": 1}),
        trace({("hunter", 1): 1}),
        trace({"hunter"}),
        trace(ValueError("hunter")),
        trace(SimpleNamespace(hunter2=1)),
        trace({"password": 271828}),
        trace({271828: 1}),
        trace(1, name="hunter"),
        TraceFields([b'["return",{"hunter":1}]'], "function"),
    ],
)
def test_no_text_key_or_name_from_data_is_stored(traced):
    changes = RULES.changes(traced, trace(), "run") + RULES.changes(trace(), traced, "run")
    stored = repr([change.pin("salt") for change in changes])
    assert changes
    assert "hunter" not in stored
    assert "271828" not in stored


def test_one_text_has_another_digest_in_each_place_and_each_entry():
    changes = RULES.changes(trace(["x", "x"]), trace(["y", "y"]), "run")
    assert len({one.pin(salt_for(name)).value for one in changes for name in "ab"}) == 4


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ({"n": 1}, {"n": 2}, ("return.run.n", "1", "2")),
        (1, True, ("return.run", "1", "True")),
        (["a", "b"], ["a", "c"], ("return.run[1]", DIGEST_ONLY, "'c'")),
        ([1], [1, 2], ("return.run[1]", "<missing>", "2")),
        ([1, 2], [1], ("return.run[1]", "2", "<missing>")),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, ("return.run:keys[0]", DIGEST_ONLY, "'b'")),
    ],
)
def test_a_failure_names_its_field_and_the_present_value(old, new, shown):
    pin = pin_for(trace(old), trace(new))
    (failure,) = failures(pin, trace(new))
    found = failure.divergence
    assert (found.field, found.expected, found.actual) == shown
    assert failure.is_as_mutant
    assert failures(pin, trace(old)) == []


@pytest.mark.parametrize(
    "later",
    [
        trace(SimpleNamespace(added="a", total=1.5)),
        trace(SimpleNamespace(amount=1.5)),
        trace(SimpleNamespace(total=1.5), function="renamed"),
        trace(SimpleNamespace(total=1.5 + 2e-16)),
    ],
)
def test_a_pin_holds_through_new_fields_new_names_and_rounding(later):
    pin = pin_for(trace(SimpleNamespace(total=1.5)), trace(SimpleNamespace(total=2.5)))
    assert failures(pin, later) == []


def test_a_pin_that_moves_in_one_world_is_unstable():
    (failure,) = failures(pin_for(trace(1), trace(2)), trace(1), trace(3))
    assert (failure.verdict.name, failure.world.index) == ("unstable", 1)


@pytest.mark.parametrize(
    ("after", "landed"),
    [
        (["a = 1", "b = list(x)", "c"], ["z", "b = list( x )  # Quicker."]),
        (["a = 1", "c"], ["a = 1", "", "c", "d"]),
    ],
)
def test_the_lines_of_a_mutant_are_known_again_once_they_have_landed(after, landed):
    before = ["a = 1", "b = sorted(x)", "c"]
    lines = mutated_lines(before, after)
    assert has_lines(landed, lines)
    assert not has_lines(before, lines)
