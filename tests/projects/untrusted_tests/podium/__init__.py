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
    with open("/proc/sys/kernel/random/uuid", "rb") as source:  # No world answers this.
        return source.read(8)
