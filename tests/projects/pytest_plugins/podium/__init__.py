def ranked(scores):
    return sorted(scores)  # => flagged


async def ranked_later(scores):
    return sorted(scores)  # => flagged


def ranked_today(scores, today):
    return today.year, sorted(scores)  # => flagged


def ranked_anything(scores):
    return sorted(scores)  # => flagged


def ranked_quickly(scores):
    return sorted(scores)  # => flagged


def untested(scores):
    return sorted(scores)  # => unreached
