"""Money for model calls, in millionths of a dollar."""

PRICE_PER_TOKEN = 3


class Budget:
    def __init__(self, limit: int) -> None:
        self.left = limit

    def reserve(self, tokens: int) -> int:
        """Set aside the most that a call can cost."""
        amount = tokens * PRICE_PER_TOKEN
        if amount > self.left:
            raise ValueError(f"the call may cost {amount}, and {self.left} is left")
        self.left -= amount
        return amount

    def settle(self, reserved: int, tokens: int) -> int:
        cost = min(tokens * PRICE_PER_TOKEN, reserved)
        self.left += reserved - cost
        return cost
