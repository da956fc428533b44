LIMIT = 40


def seen_by_trace(names):
    return sorted(names)  # => flagged


def never_binds(load):
    return min(load, LIMIT)  # => inert


def guard_never_binds(load):
    if load < 0:  # => inert
        load = 0
    return load


def already_in_order(names):
    return sorted(names)  # => inert


def thrown_away(names):
    first, *_ = sorted(names)  # => survived
    return bool(first)


def never_called(load):
    return min(load, LIMIT)  # => unreached


def excused(names):
    return sorted(names)  # mregtest: ignore[drop-sort] order is cosmetic  # => ignored


def refuses_text(load):
    return min(load, LIMIT)  # => flagged
