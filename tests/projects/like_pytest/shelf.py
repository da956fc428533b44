in_a_lambda = lambda items: sorted(items)  # noqa: E731


def in_a_fork():
    return sorted([2, 1])


def after_a_skip():
    return sorted([2, 1])


def in_some_worlds():
    return sorted([2, 1])


def with_a_pin():
    return sorted([2, 1])
