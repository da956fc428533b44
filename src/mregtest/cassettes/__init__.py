"""Cassettes, which answer HTTP requests from a file, and the commands that keep them."""
