"""Probes, which report the code that a run has reached and the values that it changed."""
