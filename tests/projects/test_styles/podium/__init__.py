def documented(scores):
    """
    >>> len(documented([3, 1, 2]))
    3
    """
    return sorted(scores)  # => flagged


def by_class(scores):
    return sorted(scores)  # => flagged


def by_subtest(scores):
    return sorted(scores)  # => flagged


def by_parameter(scores):
    return sorted(scores)  # => flagged


def in_a_mess(scores):
    return sorted(scores)  # => flagged


def written(folder, scores):
    path = folder / "scores.txt"
    path.write_text(str(sorted(scores)))  # => flagged
    return path


def only_by_excused_tests(scores):
    return sorted(scores)  # => unreached
