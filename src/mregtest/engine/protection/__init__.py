"""Keeps each run from changing the user's files, and from disturbing another run."""
