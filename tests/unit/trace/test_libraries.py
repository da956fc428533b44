import datetime as dt
import functools

import numpy as np
import pandas as pd
import pydantic

from mregtest.trace.comparison.divergence import event_divergence
from mregtest.trace.encoding import Encoder, LenientEncoder, plain


def line(value, **options):
    return Encoder(**options).event("result", value)


class Order(pydantic.BaseModel, extra="allow"):
    id: int
    at: dt.datetime | None = None
    link: pydantic.HttpUrl | None = None

    @functools.cached_property
    def doubled(self):
        return self.id * 2


def test_a_model_is_its_fields_and_extras():
    order = Order(id=1, at="2020-01-01T00:00:00Z", link="http://example.invalid/", note="a")
    assert order.doubled == 2
    assert plain(order) == {
        "$model": "Order",
        "id": 1,
        "at": {"$datetime": "2020-01-01T00:00:00+00:00[TzInfo]"},
        "link": {"$url": "http://example.invalid/"},
        "note": "a",
    }


def test_values_that_differ_are_told_apart():
    stamps = pd.to_datetime(["2020-01-01"])
    values = [
        *(np.zeros(shape, kind) for shape in (2, (1, 2), (0, 2), (0, 3)) for kind in "fdi?GU"),
        *(np.array([1], kind) for kind in ("M8[s]", "M8[ns]", "m8[s]", "O", "S", [("a", "i")])),
        *(np.array([number]) for number in (0.0, -0.0, np.nan)),
        *(np.ma.array([1, 2], mask=mask) for mask in ([0, 1], [1, 0])),
        *(1.0, np.float64(1), np.float32(1), np.longdouble(1), "1", np.str_("1")),
        *(pd.Series([1], index=[0]), pd.Series([1], index=[1]), pd.Series([1], name="a")),
        *(pd.Series([value], dtype="Int64") for value in (1, None)),
        *(pd.Categorical(["a"], categories) for categories in (["a", "b"], ["b", "a"])),
        *(pd.DataFrame([[1, 2]], columns=list(names)) for names in ("ab", "ba", "aa")),
        *(stamps, stamps.tz_localize("UTC"), pd.MultiIndex.from_tuples([(1, 2)])),
        *(pd.Timestamp(0), pd.Timestamp(1), pd.Timedelta(1), pd.Timedelta(2), pd.NaT, pd.NA),
        *(pd.Period("2020"), pd.Interval(0, 1), pd.Interval(0, 1, "left")),
    ]
    assert len(set(map(line, values))) == len(values)


def test_the_layout_in_memory_does_not_count():
    for side, encoder in ((3, Encoder()), (50, LenientEncoder())):
        array = np.arange(side * side, dtype=float).reshape(side, side)
        twins = (array, np.asfortranarray(array), array.astype(">f8"))
        assert len({encoder.event("result", twin) for twin in twins}) == 1


def test_every_element_of_a_huge_array_counts():
    array = np.zeros(2_000_000, "int8")
    before = line(array)
    array[-1] = 1
    assert line(array) != before
    assert len(before) < 200


def test_a_column_can_be_named_and_ignored():
    frames = [pd.DataFrame({"id": [1, 2], "took": [0.5, took]}) for took in (1.0, 2.0)]
    assert event_divergence(*map(line, frames), run=1, event=0).field == "result.took[1]"
    assert line(frames[0], ignore=["took"]) == line(frames[1], ignore=["took"])


def test_an_interval_is_its_two_ends_and_then_its_closed_side():
    assert line(pd.Interval(0, 1)).endswith(b'{"$interval":[0,1,"right"]}]\n')
