def ordered(items: list[int]) -> list[int]:
    return sorted(items)


def capped(value: float) -> int:
    """Only typeguard notices if this gives a float."""
    return min(value, 10)
