"""The commands `mutate`, `show` and `accept`: which mutants to take, and what to report."""
