"""Writes the tests that catch misses, and proves them."""
