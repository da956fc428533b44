"""Stability, records and explanation."""
