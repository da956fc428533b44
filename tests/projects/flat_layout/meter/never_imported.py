ORDER = sorted([2, 1])  # => unreached
