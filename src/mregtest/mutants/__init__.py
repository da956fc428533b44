"""Mutants: how they are found, where they lie, and how a worker probes and swaps them."""
