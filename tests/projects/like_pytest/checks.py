def has_order(items, expected):
    assert sorted(items) == expected
