"""Loads the code under audit, with a mutant if there is one, and records what it does."""
