"""Keeps a run from leaving the user's files changed, and makes runs that share one take turns."""
