"""Judges mutants. `rules` has the steps, and `observer` runs all the code that they ask for."""
