def first(scores):
    head, *_ = sorted(scores)  # => survived
    return bool(head)


def second(scores):
    head, *_ = sorted(scores)  # => survived
    return bool(head)


def third(scores):
    return sorted(scores)  # => flagged
