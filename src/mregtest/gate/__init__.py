"""The gate: a small set of scenarios and worlds, chosen so that each mutant makes it fail."""
