def asserted(tags):
    return sorted(tags)


def unique(tags):
    return sorted(set(tags))


def hours(asked):
    return min(asked, 40)


def unused(tags):
    return sorted(tags)


class Till:
    def __init__(self, prices):
        self._prices = sorted(prices)


def till(prices):
    return Till(prices)


SEEN = []


def remember(numbers):
    SEEN[:] = sorted(numbers)


def recall():
    return SEEN[:1]
