"""Runs pytest tests in a worker. Every private name of pytest is used in this folder alone."""
