"""Runs unmutated scenarios: the stability check, its causes, and records."""
