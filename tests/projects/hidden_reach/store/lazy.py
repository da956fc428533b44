from store import RAW

ORDER = sorted(RAW)  # => flagged
