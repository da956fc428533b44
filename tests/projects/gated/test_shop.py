import shop


def test_asserted():
    assert shop.asserted([2, 1]) == [1, 2]


def test_unique():
    assert len(shop.unique(["red", "green", "blue", "red"])) == 3


def test_hours_in_a_long_trace():
    for asked in range(500):
        shop.hours(asked)


def test_hours():
    shop.hours(50)


def test_remember():
    shop.remember([2, 1])


def test_recall():
    shop.recall()


def test_till():
    shop.till([2, 1])
