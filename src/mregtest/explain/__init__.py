"""Finds the source lines behind a difference between runs, and a tested patch for them."""
