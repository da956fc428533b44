import time


class Token:
    pass


def harmless(scores):
    first, *_ = sorted(scores)  # => survived
    return bool(first)


def stamped(scores):
    return time.time(), sorted(scores)  # => flagged


def address():
    return id(Token())


def noise():
    with open("/dev/urandom", "rb") as source:
        return source.read(8)
