"""Audit history and evidence packets."""
