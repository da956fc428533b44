"""The commands `audit` and `merge`, with the history and the budget."""
